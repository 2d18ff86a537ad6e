// stack_shapes SHAPE MILLISECONDS: spends that much CPU time under one kind of call stack.
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <ucontext.h>

// Keeps a function whole and under its name, and a call from becoming a jump.
#ifdef __clang__
#define KEPT __attribute__((noinline))
#else
#define KEPT __attribute__((noipa))
#endif
#define STAY(value) __asm__ volatile("" : : "g"(value) : "memory")

enum { TURNS = 2000000 };

static long end_milliseconds;

static long cpu_milliseconds(void)
{
    return clock() / (CLOCKS_PER_SEC / 1000);
}

KEPT static void leaf(void)
{
    for (int i = 0; i < TURNS; i++)
        STAY(i);
}

KEPT static void big(void)
{
    for (long end = cpu_milliseconds() + 150; cpu_milliseconds() < end;)
        leaf();
}

KEPT static void small(void)
{
    for (long end = cpu_milliseconds() + 50; cpu_milliseconds() < end;)
        leaf();
}

KEPT static void split(void)
{
    big();
    small();
    STAY(0);
}

KEPT static void recurse(int depth)
{
    if (depth)
        recurse(depth - 1);
    else
        leaf();
    STAY(depth);
}

KEPT static void deep(void)
{
    recurse(2000);
    STAY(0);
}

KEPT static void frame_12k(void)
{
    char room[12 << 10] = {0}; // The kernel's copy ends at a page that was never touched.
    leaf();
    STAY(room);
}

KEPT static void frame_128k(void)
{
    char room[128 << 10] = {0};
    leaf();
    STAY(room);
}

KEPT static void unwritten_frame(void)
{
    char buffer[24 << 10]; // The dynamic loader has touched the first pages.
    leaf();
    STAY(buffer);
}

// Its depth varies, and each level has one of two callers, so that stale pages would be noticed.
KEPT static void descend(int depth, unsigned long path);

KEPT static void left(int depth, unsigned long path)
{
    descend(depth, path);
    STAY(0);
}

KEPT static void right(int depth, unsigned long path)
{
    descend(depth, path);
    STAY(1);
}

KEPT static void descend(int depth, unsigned long path)
{
    char buffer[10 << 10] = {0};
    if (depth)
        (path ? left : right)(depth - 1, path);
    else
        leaf();
    STAY(buffer);
}

KEPT static void alternating(void)
{
    descend(10, 1);
    descend(40, 0);
    STAY(0);
}

KEPT static void *deep_thread_main(void *argument)
{
    while (cpu_milliseconds() < end_milliseconds)
        alternating();
    return argument;
}

KEPT static void in_deep_thread(void)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, deep_thread_main, NULL) == 0)
        pthread_join(thread, NULL);
}

KEPT static void handler(int number)
{
    leaf();
    STAY(number);
}

KEPT static void in_signal(void)
{
    signal(SIGUSR1, handler);
    raise(SIGUSR1);
    STAY(0);
}

KEPT static void on_signal_stack(void)
{
    static char stack[64 << 10];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR1);
    STAY(0);
}

KEPT static void in_libc(void)
{
    char text[64];
    for (int i = 0; i < 1000; i++)
        STAY(snprintf(text, sizeof text, "%d %s %lx", i, "row", strtol("12345", NULL, 10)));
}

#ifdef __GLIBC__
KEPT static void fiber_main(void)
{
    leaf();
    STAY(0);
}

KEPT static void in_fiber(void)
{
    static char stack[64 << 10];
    ucontext_t fiber, scheduler;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    fiber.uc_link = &scheduler;
    makecontext(&fiber, fiber_main, 0);
    swapcontext(&scheduler, &fiber);
}
#endif

KEPT static void in_vdso(void)
{
    struct timespec time;
    for (int i = 0; i < 10000; i++)
        clock_gettime(CLOCK_MONOTONIC, &time);
}

KEPT static void in_plt(void)
{
    static char text[64] = "x";
    for (int i = 0; i < 100000; i++)
        STAY(strlen(text));
}

KEPT static void aligned_frame(size_t size)
{
    _Alignas(256) char fixed[256];
    char *varying = __builtin_alloca(size);
    leaf();
    STAY(fixed);
    STAY(varying);
}

KEPT static void realigned(void)
{
    aligned_frame(100);
    STAY(0);
}

KEPT static void *thread_main(void *argument)
{
    big();
    STAY(0);
    return argument;
}

KEPT static void in_thread(void)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, thread_main, NULL) == 0)
        pthread_join(thread, NULL);
}

// `trampoline` makes a frame record and calls its argument. `bare_leaf` spins without one.
// Neither has a table.
extern const char trampoline[], trampoline_end[], bare_leaf_end[];
void bare_leaf(int turns);
#if defined(__x86_64__)
__asm__(".text; trampoline: push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret; trampoline_end:\n"
        ".type bare_leaf, @function; bare_leaf: dec %edi; jnz bare_leaf; ret\n"
        ".size bare_leaf, . - bare_leaf; bare_leaf_end:");
#elif defined(__i386__)
__asm__(".text; trampoline: push %ebp; mov %esp, %ebp; call *8(%ebp); leave; ret; trampoline_end:\n"
        ".type bare_leaf, @function; bare_leaf: decl 4(%esp); jnz bare_leaf; ret\n"
        ".size bare_leaf, . - bare_leaf; bare_leaf_end:");
#else
__asm__(".text; trampoline: stp x29, x30, [sp, -16]!; mov x29, sp; blr x0; ldp x29, x30, [sp], 16\n"
        "ret; trampoline_end:\n"
        ".type bare_leaf, %function; bare_leaf: subs w0, w0, 1; b.ne bare_leaf; ret\n"
        ".size bare_leaf, . - bare_leaf; bare_leaf_end:");
#endif

KEPT static void no_table(void)
{
    bare_leaf(TURNS);
    STAY(0);
}

static char *generate(const char *start, const char *end)
{
    size_t size = (uintptr_t)end - (uintptr_t)start;
    char *code =
        mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, start, size);
    __builtin___clear_cache(code, code + size);
    return code;
}

KEPT static void in_bare_jit(void)
{
    static char *code;
    if (!code)
        code = generate((const char *)bare_leaf, bare_leaf_end);
    ((void (*)(int))code)(TURNS);
    STAY(0);
}

// Three functions, each of which calls the next. Only the second makes a frame record.
extern const char stubs[], stubs_end[];
#if defined(__aarch64__)
__asm__(".text; stubs: str x30, [sp, -16]!; bl 1f; ldr x30, [sp], 16; ret\n"
        "1: stp x29, x30, [sp, -16]!; mov x29, sp; bl 2f; ldp x29, x30, [sp], 16; ret\n"
        "2: mov w0, 0x200000; 3: subs w0, w0, 1; b.ne 3b; ret; stubs_end:");
#elif defined(__x86_64__)
__asm__(".text; stubs: sub $8, %rsp; call 1f; add $8, %rsp; ret\n"
        "1: push %rbp; mov %rsp, %rbp; call 2f; pop %rbp; ret\n"
        "2: mov $0x200000, %eax; 3: dec %eax; jnz 3b; ret; stubs_end:");
#else
__asm__(".text; stubs: ret; stubs_end:");
#endif

KEPT static void in_jit_stubs(void)
{
    static char *code;
    if (!code)
        code = generate(stubs, stubs_end);
    ((void (*)(void))code)();
    STAY(0);
}

KEPT static void call_through_jit(void (*function)(void))
{
    static char *code;
    if (!code)
        code = generate(trampoline, trampoline_end);
    ((void (*)(void (*)(void)))code)(function);
    STAY(0);
}

KEPT static void between_jits(void)
{
    call_through_jit(leaf);
    STAY(0);
}

KEPT static void in_jit(void)
{
    call_through_jit(between_jits);
    STAY(0);
}

static const struct {
    const char *name;
    void (*run)(void);
} shapes[] = {
#define SHAPE(name) {#name, name}
    SHAPE(leaf),           SHAPE(split),           SHAPE(deep),
    SHAPE(frame_12k),      SHAPE(frame_128k),      SHAPE(in_signal),
    SHAPE(in_vdso),        SHAPE(in_plt),          SHAPE(realigned),
    SHAPE(in_thread),      SHAPE(no_table),        SHAPE(in_jit),
    SHAPE(in_bare_jit),    SHAPE(unwritten_frame), SHAPE(alternating),
    SHAPE(in_deep_thread), SHAPE(on_signal_stack), SHAPE(in_libc),
    SHAPE(in_jit_stubs),
#ifdef __GLIBC__
    SHAPE(in_fiber),
#endif
};

int main(int argc, char **argv)
{
    for (size_t i = 0; argc == 3 && i < sizeof shapes / sizeof *shapes; i++) {
        if (strcmp(argv[1], shapes[i].name) != 0)
            continue;
        for (end_milliseconds = atol(argv[2]); cpu_milliseconds() < end_milliseconds;)
            shapes[i].run();
        return 0;
    }
    return 2;
}
