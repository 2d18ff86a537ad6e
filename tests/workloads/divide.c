// Spins in `divide`, whose loop is nearly all one division. With an argument it spins instead in
// the vdso ("clock"), in the kernel ("kernel") or in a function with AVX-512 code ("wide").
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static volatile unsigned long divisor = 7;

__attribute__((noinline)) static void rest(void)
{
    __asm__ volatile("");
}

__attribute__((noinline)) static unsigned long divide(unsigned long value)
{
    for (int i = 0; i < 1000000; i++)
        value = ~value / divisor;
    rest();
    return value;
}

// It needs no CPU that has AVX-512: that instruction is jumped over.
__attribute__((noinline)) static void wide(void)
{
    for (int i = 0; i < 1000000; i++) {
#ifdef __x86_64__
        __asm__ volatile("jmp 1f; vpcmpneqb (%rdi), %zmm16, %k1{%k2}; 1:");
#endif
        __asm__ volatile("");
    }
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    puts("ready");
    fflush(stdout);
    for (volatile unsigned long value = 1;;) {
        if (strcmp(mode, "clock") == 0)
            for (struct timespec now;;)
                clock_gettime(CLOCK_MONOTONIC, &now);
        else if (strcmp(mode, "kernel") == 0)
            getppid();
        else if (strcmp(mode, "wide") == 0)
            wide();
        else
            value = divide(value);
    }
}
