// A runtime that spins in generated code, and puts new code at the same address.
//
//     toy_jit MODE MILLISECONDS NAME...
//
// runs each NAME for that much CPU time (0: for ever). MODE says how the code is described: "map",
// "dump", or "none". It writes the code's perf map line, less the name, to the file "ready".
// With $FORK set, it forks after describing the code, and only the child runs it.
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

// Counts its argument down to 0.
#ifdef __x86_64__
static const uint8_t loop[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};
#else
static const uint32_t loop[] = {0xf1000400, 0x54ffffe1, 0xd65f03c0};
#endif

static FILE *open_dump(void)
{
    char path[64];
    snprintf(path, sizeof path, "jit-%d.dump", getpid());
    FILE *dump = fopen(path, "w+");
    if (!dump)
        exit(1);
    const uint32_t header[10] = {0x4a695444, 1, sizeof header, 0, 0, getpid()};
    fwrite(header, sizeof header, 1, dump);
    fflush(dump);
    if (mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) == MAP_FAILED)
        exit(1);
    return dump;
}

static void describe_in_dump(FILE *dump, const void *code, const char *name)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    struct {
        uint32_t type, size;
        uint64_t time;
        uint32_t pid, tid;
        uint64_t mapping, start, code_size, index;
    } load = {
        .size = sizeof load + strlen(name) + 1 + sizeof loop,
        .time = now.tv_sec * 1000000000ULL + now.tv_nsec,
        .start = (uintptr_t)code,
        .code_size = sizeof loop,
    };
    fwrite(&load, sizeof load, 1, dump);
    fwrite(name, strlen(name) + 1, 1, dump);
    fwrite(loop, sizeof loop, 1, dump);
    fflush(dump);
}

static void write_line(const char *path, const void *code, const char *name)
{
    FILE *file = fopen(path, "a");
    if (!file)
        exit(1);
    fprintf(file, "%lx %zx %s\n", (unsigned long)code, sizeof loop, name);
    fclose(file);
}

int main(int argc, char **argv)
{
    char *code =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, loop, sizeof loop);
    __builtin___clear_cache(code, code + sizeof loop);
    long each = strtol(argv[2], NULL, 10) * (CLOCKS_PER_SEC / 1000);
    FILE *dump = strcmp(argv[1], "dump") == 0 ? open_dump() : NULL;
    char map[64];
    snprintf(map, sizeof map, "/tmp/perf-%d.map", getpid());
    for (int i = 3; i < argc; i++) {
        if (dump)
            describe_in_dump(dump, code, argv[i]);
        else if (strcmp(argv[1], "map") == 0)
            write_line(map, code, argv[i]);
        if (getenv("FORK")) {
            if (fork())
                return wait(NULL) < 0;
            prctl(PR_SET_PDEATHSIG, SIGKILL);
        }
        write_line("ready", code, "");
        for (long end = clock() + each; !each || clock() < end;)
            ((void (*)(long))code)(2000000);
    }
    return 0;
}
