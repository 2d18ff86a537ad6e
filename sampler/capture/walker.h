// Applies a binding to one thread. The BPF program and user space compile this same source, so its
// loops have constant bounds and its indexes are masked, as the kernel's verifier requires.
#pragma once

#include "sampler/capture/binding.h"

// A read costs about the same for a word as for a block, and frames are next to one another, as
// are the fields of a function. So loads go through a direct-mapped cache, which lasts for one
// walk.
constexpr uint64_t CAPTURE_BLOCK_BYTES = 512; // Divides the page size.
constexpr unsigned CAPTURE_BLOCK_COUNT = 64;
constexpr uint64_t CAPTURE_NO_BLOCK = UINT64_MAX;

constexpr uint64_t CAPTURE_VALUE_INDEX_LIMIT = 8192; // A power of two, for masking.
static_assert(CAPTURE_VALUES_MAX < CAPTURE_VALUE_INDEX_LIMIT);

// The caller sets `binding`, calls capture_walk_begin, and then capture_walk_step until that
// returns false. The capture is then the capture_walk_get_size bytes from `header` on.
struct capture_walk {
    struct capture_binding binding;
    uint64_t frame, array_end;
    uint64_t value_count;
    uint64_t values[CAPTURE_THREAD_VALUES_MAX];  // Of the thread or frame being read.
    uint64_t block_numbers[CAPTURE_BLOCK_COUNT]; // Addresses divided by the block size.
    uint8_t blocks[CAPTURE_BLOCK_COUNT][CAPTURE_BLOCK_BYTES];
    struct capture_header header;
    uint64_t frame_values[CAPTURE_VALUE_INDEX_LIMIT + CAPTURE_FRAME_VALUES_MAX];
};

// Reads `size` bytes of the thread's memory, or returns false. BPF has no indirect calls, so the
// functions that take one are inlined.
typedef bool capture_reader(struct capture_walk *walk, uint64_t address, void *out, uint32_t size);

// Calls capture_follow_list out of line, or is nullptr. Inlined, its loop would multiply the paths
// that the verifier follows.
typedef uint64_t capture_follower(const struct capture_load *load, uint64_t node);

#define CAPTURE_INLINE [[gnu::always_inline]] static inline

// Keeps the compiler from removing a mask or a loop bound that the verifier needs.
CAPTURE_INLINE uint64_t capture_hide_value(uint64_t value)
{
    __asm__ volatile("" : "+r"(value));
    return value;
}

CAPTURE_INLINE uint64_t capture_read_word(struct capture_walk *walk, capture_reader *read,
                                          uint64_t base, int64_t offset)
{
    uint64_t word;
    return base && read(walk, base + (uint64_t)offset, &word, sizeof word) ? word : 0;
}

// Returns false if the memory cannot be read.
CAPTURE_INLINE bool capture_load_cached(struct capture_walk *walk, capture_reader *read,
                                        uint64_t address, uint64_t *word)
{
    uint64_t number = address / CAPTURE_BLOCK_BYTES;
    // Adjacent blocks never have one index, so a word that spans two is always a miss.
    uint64_t index = (number + number / CAPTURE_BLOCK_COUNT * 5) % CAPTURE_BLOCK_COUNT;
    uint64_t last_number = (address + sizeof *word - 1) / CAPTURE_BLOCK_BYTES;
    if (__builtin_expect(walk->block_numbers[index] != last_number, 0)) {
        if (last_number != number) {
            uint64_t copy; // So that `word` can be a register.
            bool is_read = read(walk, address, &copy, sizeof copy);
            *word = is_read ? copy : 0;
            return is_read;
        }
        walk->block_numbers[index] = CAPTURE_NO_BLOCK;
        if (!read(walk, number * CAPTURE_BLOCK_BYTES, walk->blocks[index], CAPTURE_BLOCK_BYTES))
            return false;
        walk->block_numbers[index] = number;
    }
    __builtin_memcpy(word, walk->blocks[index] + address % CAPTURE_BLOCK_BYTES, sizeof *word);
    return true;
}

// As capture_read_word, through the cache.
CAPTURE_INLINE uint64_t capture_load_word(struct capture_walk *walk, capture_reader *read,
                                          uint64_t base, int64_t offset)
{
    uint64_t word;
    return base && capture_load_cached(walk, read, base + (uint64_t)offset, &word) ? word : 0;
}

// For the two TLS lookups. Returns 0 if the thread has no such variable.
CAPTURE_INLINE uint64_t capture_find_tls_variable(struct capture_walk *walk, capture_reader *read,
                                                  uint64_t thread_pointer)
{
    constexpr uint64_t GLIBC_UNALLOCATED = UINT64_MAX;
    const struct capture_binding *binding = &walk->binding;
    uint64_t base = thread_pointer;
    if (binding->lookup == CAPTURE_LOOKUP_DYNAMIC_TLS) {
        uint64_t vector = capture_read_word(walk, read, thread_pointer, binding->vector_offset);
        base = capture_read_word(walk, read, vector, binding->module_offset);
    }
    return base && base != GLIBC_UNALLOCATED ? base + (uint64_t)binding->tls_offset : 0;
}

// Returns false if the thread lacks the address that the lookup starts from.
CAPTURE_INLINE bool capture_find_state(struct capture_walk *walk, capture_reader *read,
                                       const struct capture_thread *thread, uint64_t *state)
{
    // glibc's struct pthread lists blocks of 32 (sequence number, value) pairs. The list has the
    // same distance from the robust list on all 64-bit architectures.
    constexpr int64_t GLIBC_BLOCKS_OFFSET = 0x230;
    constexpr uint32_t KEYS_MAX = 1024;
    const struct capture_binding *binding = &walk->binding;
    uint64_t root = binding->descriptor.root, array;
    int64_t key = binding->descriptor.root_kind == CAPTURE_ROOT_KEY
                      ? (uint32_t)capture_read_word(walk, read, root, 0) % KEYS_MAX
                      : 0;
    switch (binding->lookup) {
    case CAPTURE_LOOKUP_ADDRESS:
        *state = thread->is_main ? root : 0;
        return true;
    case CAPTURE_LOOKUP_GLIBC_KEY:
        array = capture_read_word(walk, read, thread->robust_list,
                                  GLIBC_BLOCKS_OFFSET + (key >> 5) * 8);
        *state = capture_read_word(walk, read, array, (key & 31) * 16 + 8);
        return thread->robust_list;
    case CAPTURE_LOOKUP_MUSL_KEY:
        array = capture_read_word(walk, read, thread->thread_pointer, binding->vector_offset);
        *state = capture_read_word(walk, read, array, key * 8);
        return thread->thread_pointer;
    default:
        *state = capture_read_word(
            walk, read, capture_find_tls_variable(walk, read, thread->thread_pointer), 0);
        return thread->thread_pointer;
    }
}

CAPTURE_INLINE uint64_t capture_follow_list(struct capture_walk *walk, capture_reader *read,
                                            const struct capture_load *load, uint64_t node)
{
    for (unsigned i = 0; i < CAPTURE_FOLLOW_STEPS_MAX && node; i++) {
        if ((capture_load_word(walk, read, node, 0) & load->test_mask) != load->test_value)
            return node;
        node = capture_load_word(walk, read, node, load->offset) & ~(uint64_t)load->tag_bits;
    }
    return 0;
}

CAPTURE_INLINE uint64_t capture_get_value(const struct capture_walk *walk, uint64_t index)
{
    return walk->values[capture_hide_value(index) % CAPTURE_THREAD_VALUES_MAX];
}

CAPTURE_INLINE uint64_t capture_evaluate_load(struct capture_walk *walk, capture_reader *read,
                                              capture_follower *follow,
                                              const struct capture_load *load)
{
    uint64_t base = capture_get_value(walk, load->base_index) & ~(uint64_t)load->tag_bits;
    if (__builtin_expect(load->kind == CAPTURE_LOAD_RELATIVE, 1))
        return capture_load_word(walk, read, base, load->offset);
    if (load->kind == CAPTURE_LOAD_ABSOLUTE)
        return capture_read_word(walk, read, (uint64_t)load->offset, 0);
    return follow ? follow(load, base) : capture_follow_list(walk, read, load, base);
}

CAPTURE_INLINE void capture_walk_begin(struct capture_walk *walk, capture_reader *read,
                                       capture_follower *follow,
                                       const struct capture_thread *thread)
{
    const struct capture_descriptor *descriptor = &walk->binding.descriptor;
    __builtin_memset(walk->values, 0, sizeof walk->values);
    __builtin_memset(walk->block_numbers, (uint8_t)CAPTURE_NO_BLOCK, sizeof walk->block_numbers);
    bool is_known = capture_find_state(walk, read, thread, &walk->values[0]);
    for (unsigned i = 1; i < CAPTURE_THREAD_VALUES_MAX && i < descriptor->thread_value_count; i++)
        if (walk->values[0])
            walk->values[i] =
                capture_evaluate_load(walk, read, follow, &descriptor->thread_loads[i]);
    walk->header.descriptor_hash = walk->binding.hash;
    walk->header.frame_count = 0;
    walk->header.frame_value_count =
        descriptor->frame_value_count - __builtin_popcount(descriptor->omitted_frame_values);
    walk->header.status = is_known ? CAPTURE_STATUS_COMPLETE : CAPTURE_STATUS_ABSENT;
    __builtin_memcpy(walk->header.thread_values, walk->values, sizeof walk->values);
    walk->value_count = 0;
    walk->frame = capture_get_value(walk, descriptor->first_frame_index);
    walk->array_end = descriptor->frame_stride
                          ? capture_get_value(walk, descriptor->array_index) +
                                8 * capture_get_value(walk, descriptor->array_length_index)
                          : UINT64_MAX;
}

CAPTURE_INLINE uint64_t capture_get_value_count(const struct capture_walk *walk)
{
    return walk->value_count % CAPTURE_VALUE_INDEX_LIMIT;
}

// Appends the frame's values that are not omitted.
CAPTURE_INLINE void capture_append_values(struct capture_walk *walk)
{
    uint64_t *out = &walk->frame_values[capture_get_value_count(walk)], length = 0;
    uint64_t recorded = ~(uint64_t)walk->binding.descriptor.omitted_frame_values;
    uint64_t count = walk->binding.descriptor.frame_value_count;
    for (uint64_t i = 0; i < CAPTURE_FRAME_VALUES_MAX && i < capture_hide_value(count);
         i++, recorded >>= 1) {
        out[length] = walk->values[i];
        length += recorded & 1;
    }
    walk->value_count += length;
}

// Appends one frame. Returns false if there is none, or if it cannot be appended.
CAPTURE_INLINE bool capture_walk_step(struct capture_walk *walk, capture_reader *read,
                                      capture_follower *follow)
{
    const struct capture_descriptor *descriptor = &walk->binding.descriptor;
    if (!walk->frame || walk->frame >= walk->array_end)
        return false;
    uint64_t caller; // In an array, it only shows that the frame can be read.
    if (walk->header.frame_count >= CAPTURE_FRAMES_MAX ||
        walk->value_count + walk->header.frame_value_count > CAPTURE_VALUES_MAX ||
        !capture_load_cached(walk, read, walk->frame + descriptor->link_offset, &caller)) {
        walk->header.status = CAPTURE_STATUS_TRUNCATED;
        return false;
    }
    walk->values[0] = walk->frame;
    for (uint64_t i = 1; i < CAPTURE_FRAME_VALUES_MAX && i < descriptor->frame_value_count; i++)
        walk->values[i] = capture_evaluate_load(walk, read, follow, &descriptor->frame_loads[i]);
    capture_append_values(walk);
    walk->header.frame_count++;
    walk->frame = descriptor->frame_stride ? walk->frame + descriptor->frame_stride : caller;
    return true;
}

CAPTURE_INLINE uint64_t capture_walk_get_size(const struct capture_walk *walk)
{
    return sizeof walk->header + capture_get_value_count(walk) * sizeof(uint64_t);
}
