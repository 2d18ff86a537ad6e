// All that a runtime's decoder may know of a process: its memory, and the symbols of the file in
// which the runtime was found. Both are untrusted, and the memory changes between reads. Tests and
// fuzzers substitute a recorded image.
#pragma once

#include "base/notices.h"

#include <sys/types.h>

struct runtime_target;

struct runtime_range {
    run_address start; // 0 for a symbol that was not found.
    uint64_t size;
};

struct runtime_target_ops {
    // Reads up to `size` bytes, stopping at the first unmapped page, and returns their count.
    size_t (*read)(struct runtime_target *target, run_address address, void *out, size_t size);
    // In .dynsym or .symtab. `name` starts with one of the runtime's `symbol_prefixes`. The start
    // of a thread-local symbol is its offset in the file's TLS block, plus 1.
    struct runtime_range (*find_symbol)(struct runtime_target *target, const char *name);
};

struct runtime_target {
    const struct runtime_target_ops *ops;
    pid_t pid;
    enum machine machine;
    const char *path;          // Of the file, as the process sees it.
    struct runtime_range code; // That file's executable mapping.
    struct notices *notices;
    uint32_t drain_count; // Changes between batches of samples, when caches may need a check.
    // These two are nullptr in a recorded image.
    struct object *object; // The file.
    struct maps *maps;
};

static inline size_t runtime_target_read_some(struct runtime_target *target, run_address address,
                                              void *out, size_t size)
{
    return target->ops->read(target, address, out, size);
}

[[nodiscard]] static inline bool runtime_target_read(struct runtime_target *target,
                                                     run_address address, void *out, size_t size)
{
    return runtime_target_read_some(target, address, out, size) == size;
}

// These give 0 if the memory cannot be read.
static inline uint64_t runtime_target_read_u64(struct runtime_target *target, run_address address)
{
    uint64_t value;
    return runtime_target_read(target, address, &value, sizeof value) ? value : 0;
}

static inline uint32_t runtime_target_read_u32(struct runtime_target *target, run_address address)
{
    uint32_t value;
    return runtime_target_read(target, address, &value, sizeof value) ? value : 0;
}

static inline struct runtime_range runtime_target_find_symbol(struct runtime_target *target,
                                                              const char *name)
{
    return target->ops->find_symbol(target, name);
}

static inline bool runtime_range_contains(struct runtime_range range, run_address address)
{
    return address - range.start < range.size;
}
