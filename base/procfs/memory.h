// The address space of a process: its mappings and their content.
#pragma once

#include "base/procfs/file.h"

struct procfs_mapping {
    run_address start, end;
    file_offset offset;
    dev_t device;
    ino_t inode;
    const char *path; // Points into the parsed line. "" for anonymous memory.
    bool is_executable, is_shared;
};

// Parses one line of a maps file, without its newline.
[[nodiscard]] bool procfs_parse_mapping(const char *line, struct procfs_mapping *mapping);

static inline struct procfs_lines procfs_open_maps(pid_t pid)
{
    return procfs_lines_open(procfs_open(pid, PROCFS_PROCESS, "maps", O_RDONLY));
}

// Parses the next valid line of `maps`. False at the end.
[[nodiscard]] bool procfs_next_mapping(struct procfs_lines *maps, struct procfs_mapping *mapping);

// A descriptor for procfs_read_memory, or -1. Unlike process_vm_readv, a read from it does not wait
// for a page that the target itself serves through userfaultfd.
[[nodiscard]] int procfs_open_memory(pid_t pid, pid_t tid);

// Reads up to `size` bytes, stopping at the first unmapped page, and returns their count.
// `memory` may be -1.
size_t procfs_read_memory(int memory, run_address address, void *out, size_t size);

// Whether `memory` is -1, or its process has since exited or called exec.
bool procfs_is_memory_gone(int memory);
