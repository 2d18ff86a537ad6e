// Spins in BPF programs that a second thread loads. With only the main thread profiled, no record
// announces them. The programs are never attached to anything.
//
//     bpf_loop MILLISECONDS NAME...
//
// spins until the file "start" exists, and then runs a program of each NAME for that much CPU time.
// It creates the file $READY first, and exits with 77 if it cannot load a program.
#include <fcntl.h>
#include <linux/bpf.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { INSTRUCTION_COUNT = 500 };

static int load_program(const char *name)
{
    struct bpf_insn code[INSTRUCTION_COUNT] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = 1}};
    for (int i = 1; i < INSTRUCTION_COUNT - 1; i++)
        code[i] = (struct bpf_insn){.code = BPF_ALU64 | BPF_MUL | BPF_K, .imm = 3};
    code[INSTRUCTION_COUNT - 1] = (struct bpf_insn){.code = BPF_JMP | BPF_EXIT};
    union bpf_attr attr = {.prog_type = BPF_PROG_TYPE_SOCKET_FILTER,
                           .insn_cnt = INSTRUCTION_COUNT,
                           .insns = (uintptr_t)code,
                           .license = (uintptr_t)"MIT"};
    snprintf(attr.prog_name, sizeof attr.prog_name, "%s", name);
    return (int)syscall(SYS_bpf, BPF_PROG_LOAD, &attr, sizeof attr);
}

static void run_program(int program, long duration)
{
    char packet[64] = {0};
    for (long end = clock() + duration; clock() < end;) {
        union bpf_attr attr = {.test = {.prog_fd = program,
                                        .data_in = (uintptr_t)packet,
                                        .data_size_in = sizeof packet,
                                        .repeat = 10000}};
        if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &attr, sizeof attr) != 0)
            exit(1);
    }
}

static int requests[2], replies[2];

static void *serve_requests(void *arguments)
{
    for (int index; read(requests[0], &index, sizeof index) == sizeof index;) {
        int program = load_program(((char **)arguments)[index]);
        if (program < 0 || write(replies[1], &program, sizeof program) != sizeof program)
            exit(77);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t loader;
    if (argc < 2 || pipe(requests) || pipe(replies) ||
        pthread_create(&loader, NULL, serve_requests, (void *)argv))
        return 1;
    const char *ready = getenv("READY");
    if (ready)
        close(open(ready, O_WRONLY | O_CREAT, 0600));
    while (access("start", F_OK) != 0)
        continue;
    for (int i = 2, program; i < argc; i++) {
        if (write(requests[1], &i, sizeof i) != sizeof i ||
            read(replies[0], &program, sizeof program) != sizeof program)
            return 1;
        run_program(program, strtol(argv[1], NULL, 10) * (CLOCKS_PER_SEC / 1000));
    }
    // The programs stay loaded while the last samples are read.
    if (ready)
        pause();
    return 0;
}
