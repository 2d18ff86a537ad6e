// Runs code whose mapping changes. The library is tests/workloads/named.c with -DLIBRARY.
//
//     remapping move LIBRARY MILLISECONDS
//
// copies its own text and the library's to anonymous memory at the same addresses, and spins in the
// library for that much CPU time (0: for ever). It creates the file $READY when it starts to spin.
//
//     remapping reload LIBRARY REPLACEMENT
//
// spins in LIBRARY until 250 ms after the file "replace" exists, unloads it, overwrites it in place
// with REPLACEMENT, and spins in that. It appends the CPU time of each to the file "times".
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <time.h>
#include <unistd.h>

typedef unsigned entry_function(unsigned value);

void run_moved(char *path, long limit);

// The mremap itself generates no record, but the mprotect does.
static int move_text(struct dl_phdr_info *module, size_t size, void *library)
{
    (void)size;
    if (*module->dlpi_name && strcmp(module->dlpi_name, library) != 0)
        return 0;
    uintptr_t page = getpagesize();
    for (int i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
            continue;
        uintptr_t address = module->dlpi_addr + segment->p_vaddr;
        char *start = (char *)(address & -page);
        size_t length = (address % page + segment->p_memsz + page - 1) & -page;
        char *copy = mmap(NULL, length, PROT_READ | PROT_WRITE | PROT_EXEC,
                          MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        memcpy(copy, start, length);
        __builtin___clear_cache(copy, copy + length);
        if (mremap(copy, length, length, MREMAP_MAYMOVE | MREMAP_FIXED, start) != start ||
            mprotect(start, length, PROT_READ | PROT_EXEC) != 0)
            exit(1);
    }
    return 0;
}

__attribute__((noinline)) void run_moved(char *path, long limit)
{
    entry_function *entry = dlsym(dlopen(path, RTLD_NOW), "named_entry");
    dl_iterate_phdr(move_text, path);
    const char *ready = getenv("READY");
    if (ready)
        close(open(ready, O_WRONLY | O_CREAT, 0600));
    while (!limit || clock() < limit)
        entry(0);
}

static void run_library(const char *path)
{
    void *library = dlopen(path, RTLD_NOW);
    entry_function *entry = dlsym(library, "named_entry");
    clock_t start = clock();
    while (access("replace", F_OK) != 0)
        entry(0);
    for (clock_t end = clock() + CLOCKS_PER_SEC / 4; clock() < end;)
        entry(0);
    dprintf(open("times", O_WRONLY | O_CREAT | O_APPEND, 0600), "%ld\n", (long)(clock() - start));
    dlclose(library);
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    if (strcmp(argv[1], "move") == 0) {
        run_moved(argv[2], strtol(argv[3], NULL, 10) * (CLOCKS_PER_SEC / 1000));
        return 0;
    }
    run_library(argv[2]);
    int output = open(argv[2], O_WRONLY | O_TRUNC), input = open(argv[3], O_RDONLY);
    if (sendfile(output, input, NULL, 1 << 30) <= 0 || close(output) != 0)
        return 1;
    run_library(argv[2]);
    return 0;
}
