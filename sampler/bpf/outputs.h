// The events through which the BPF program writes captures to the ring buffers, and the pairing of
// each capture with the sample that follows it there. Not thread-safe.
#pragma once

#include "base/bytes.h"
#include "sampler/bpf/program.h"
#include "sampler/kernel/access.h"
#include "sampler/ring/ring_set.h"
#include "sampler/unwind/types.h"

// Set the first three members, and leave the rest zero.
struct bpf_outputs {
    const struct access *access;
    const struct ring_set *rings;
    const struct bpf_capture_program *program;
    struct bpf_output *outputs;            // An stb_ds array, by the index of the ring buffer.
    struct unwind_stack_pages stack_pages; // Of the sample that was paired last.
};

void bpf_outputs_deinit(struct bpf_outputs *outputs); // May be called twice.

// BPF_OUTPUT_COUNT if such ring buffers have no samples.
enum bpf_output_kind bpf_outputs_get_kind(enum ring_kind kind);

// Opens an event for each ring buffer that lacks one. With `replaces_all`, it also replaces the
// others, which stop working when their CPU goes offline.
[[nodiscard]] bool bpf_outputs_open(struct bpf_outputs *outputs, bool replaces_all,
                                    struct error *error);

// Call it for each sample record of `ring`. Returns false if the record is a capture. Otherwise it
// sets `capture` to that of the sample, which may be empty, until the next call.
[[nodiscard]] bool bpf_outputs_pair_sample(struct bpf_outputs *outputs, struct ring *ring,
                                           const struct perf_event_header *record,
                                           struct bytes *capture);

// Call it when `ring` reports `count` lost records. Returns how many of them were not captures.
uint64_t bpf_outputs_handle_loss(struct bpf_outputs *outputs, const struct ring *ring,
                                 uint64_t count);
