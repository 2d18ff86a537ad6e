#include "sampler/runtime/ruby/tags.h"

// An rb_vm_tag, with the buffer of __builtin_setjmp.
struct vm_tag {
    uint64_t thrown_tag, result;
    run_address frame_pointer, resume_address;
    uint64_t remainder[3];
    run_address outer_tag;
};

// Only vm_exec sets its tag's result to nil, but other functions leave theirs uninitialized. So the
// resume address of vm_exec is taken to be the most frequent one among the tags that have nil.
void ruby_tags_find(const struct ruby_layout *layout, struct bytes stack, run_address stack_pointer,
                    run_address address, struct ruby_tags *tags)
{
    run_address resume_addresses[RUBY_TAGS_MAX], majority = 0;
    size_t count = 0, vote_count = 0;
    while (address && count < RUBY_TAGS_MAX) {
        struct bytes bytes = bytes_from(stack, address - stack_pointer);
        struct vm_tag tag;
        bytes_copy(&bytes, &tag, sizeof tag);
        if (bytes.failed || (tag.outer_tag && tag.outer_tag <= address))
            break;
        if (tag.result == layout->nil) {
            resume_addresses[count] = tag.resume_address;
            tags->addresses[count++] = address;
        }
        address = tag.outer_tag;
    }
    for (size_t i = 0; i < count && vote_count < count - i; i++) {
        size_t match_count = 0;
        for (size_t j = i; j < count; j++)
            match_count += resume_addresses[j] == resume_addresses[i];
        if (match_count > vote_count) {
            vote_count = match_count;
            majority = resume_addresses[i];
        }
    }
    tags->count = 0;
    tags->is_truncated = address;
    for (size_t i = 0; i < count; i++)
        if (resume_addresses[i] == majority)
            tags->addresses[tags->count++] = tags->addresses[i];
}
