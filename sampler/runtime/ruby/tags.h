// Finds the calls of vm_exec on a native stack, without symbols. Each links an rb_vm_tag in its own
// frame, as do the other functions that catch exceptions.
#pragma once

#include "base/bytes.h"
#include "sampler/runtime/ruby/layout.h"

constexpr size_t RUBY_TAGS_MAX = 256;

struct ruby_tags {
    run_address addresses[RUBY_TAGS_MAX]; // Of the tags of vm_exec, innermost first.
    size_t count;
    bool is_truncated; // More tags are beyond the stack copy.
};

// `stack` is a copy from `stack_pointer` up, and `address` is that of the innermost tag, or 0.
void ruby_tags_find(const struct ruby_layout *layout, struct bytes stack, run_address stack_pointer,
                    run_address address, struct ruby_tags *tags);
