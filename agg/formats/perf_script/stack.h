// Collects the frames of one sample of `perf script`, whose lines may span several blocks.
#pragma once

#include "agg/formats/perf_script/syntax.h"
#include "base/arena.h"

struct perf_script_entry {
    run_address address;
    const char *symbol, *object, *file; // Each may be nullptr.
    uint32_t line;
    bool is_inlined;
};

// The zero value is empty.
struct perf_script_stack {
    struct perf_script_entry *entries; // stb_ds arrays, leaf first.
    struct frame *frames;
    struct arena strings;
    bool has_overflowed; // The last frame was beyond STACK_DEPTH_MAX + 1, and was dropped.
};

void perf_script_stack_deinit(struct perf_script_stack *stack);
void perf_script_stack_clear(struct perf_script_stack *stack);
void perf_script_stack_push(struct perf_script_stack *stack, const struct perf_script_frame *frame);

// Applies a line of `-F +srcline` to the last frame. Returns false if there is none.
bool perf_script_stack_set_source(struct perf_script_stack *stack, struct text_span source);

// Fills `stack->frames`, with at least one.
void perf_script_stack_resolve(struct perf_script_stack *stack, struct import *import);
