#include "base/procfs/memory.h"

#include <sys/sysmacros.h>

// Consumes a number and the one separator after it.
static uint64_t take_number(const char **text, int base)
{
    char *end;
    uint64_t number = strtoull(*text, &end, base);
    *text = *end ? end + 1 : end;
    return number;
}

// "START-END rwxp OFFSET MAJOR:MINOR INODE PATH". sscanf is too slow for 50,000 mappings.
bool procfs_parse_mapping(const char *line, struct procfs_mapping *mapping)
{
    constexpr size_t PERMISSIONS_LENGTH = sizeof "rwxp " - 1;
    *mapping = (struct procfs_mapping){.start = take_number(&line, 16)};
    mapping->end = take_number(&line, 16);
    if (strnlen(line, PERMISSIONS_LENGTH) < PERMISSIONS_LENGTH)
        return false;
    mapping->is_executable = line[2] == 'x';
    mapping->is_shared = line[3] == 's';
    line += PERMISSIONS_LENGTH;
    mapping->offset = take_number(&line, 16);
    unsigned major_number = (unsigned)take_number(&line, 16);
    mapping->device = makedev(major_number, (unsigned)take_number(&line, 16));
    mapping->inode = take_number(&line, 10);
    mapping->path = line + strspn(line, " ");
    return true;
}

bool procfs_next_mapping(struct procfs_lines *maps, struct procfs_mapping *mapping)
{
    for (const char *line; (line = procfs_lines_next(maps));)
        if (procfs_parse_mapping(line, mapping))
            return true;
    return false;
}

int procfs_open_memory(pid_t pid, pid_t tid)
{
    return procfs_open(pid, tid, "mem", O_RDONLY);
}

size_t procfs_read_memory(int memory, run_address address, void *out, size_t size)
{
    ssize_t length = memory < 0 ? -1 : pread(memory, out, size, (off_t)address);
    return MAX(length, 0);
}

// Reading an unmapped address is otherwise an error.
bool procfs_is_memory_gone(int memory)
{
    return memory < 0 || pread(memory, &(char){0}, 1, 0) == 0;
}
