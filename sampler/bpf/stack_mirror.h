// The stack pages that the BPF program has written to one ring buffer. See stack_interface.h.
#pragma once

#include "base/bytes.h"
#include "sampler/bpf/stack_interface.h"
#include "sampler/unwind/types.h"

// The zero value is empty.
struct stack_mirror {
    uint8_t *pages;                      // Allocated at the first record.
    struct bpf_stack_range_record range; // For the next sample, unless `page_count` is 0.
    uint64_t *goroutine_callers;         // An stb_ds array, also for the next sample.
};

void stack_mirror_deinit(struct stack_mirror *mirror);

// Returns false if `record`, the raw data of a BPF output event, is not about stack pages.
[[nodiscard]] bool stack_mirror_apply_record(struct stack_mirror *mirror, struct bytes record);

// Consumes the latest range or goroutine. The result is valid until the next record, and may be
// empty.
struct unwind_stack_pages stack_mirror_take_pages(struct stack_mirror *mirror);
