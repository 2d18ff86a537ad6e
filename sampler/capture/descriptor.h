// A descriptor says how to walk the frames that an interpreter keeps outside the native stack. The
// BPF program applies it at the instant of a sample, and user space applies it to a blocked thread.
// This header is also compiled for BPF.
#pragma once

#include <stdint.h>

constexpr unsigned CAPTURE_THREAD_VALUES_MAX = 16;
constexpr unsigned CAPTURE_FRAME_VALUES_MAX = 16;
constexpr unsigned CAPTURE_FOLLOW_STEPS_MAX = 8;

// How a thread's value 0, the address of its interpreter state, is found from `root`.
enum capture_root_kind : uint8_t {
    CAPTURE_ROOT_ADDRESS, // It is `root`, for the main thread. Other threads have no state.
    CAPTURE_ROOT_KEY,     // It is pthread_getspecific of the pthread_key_t at the address `root`.
    CAPTURE_ROOT_TLS,     // It is in a thread-local pointer. `root` is from find_symbol.
    CAPTURE_ROOT_THREAD_POINTER, // The same, with `root` its signed offset from the thread pointer.
};

enum capture_load_kind : uint8_t {
    CAPTURE_LOAD_RELATIVE, // The 8 bytes at base + offset.
    CAPTURE_LOAD_ABSOLUTE, // The 8 bytes at the address `offset`.
    // Follows links at `offset`, tagged with `tag_bits`, from the base for as long as
    // (the node's first word & `test_mask`) == `test_value`. Gives the node at which that is false.
    CAPTURE_LOAD_FOLLOW,
};

// Computes one value from an earlier one. The result is 0 if the base is 0 or the memory cannot be
// read. For a field of less than 8 bytes, the decoder truncates the value.
struct capture_load {
    int64_t offset;
    enum capture_load_kind kind;
    uint8_t base_index; // Of the value that is the base.
    uint8_t tag_bits;   // Are cleared from the base.
    uint8_t padding;
    uint16_t test_mask, test_value;
};

// Has no implicit padding, so that it can be hashed.
struct capture_descriptor {
    uint64_t root;
    enum capture_root_kind root_kind;
    uint8_t thread_value_count, frame_value_count; // Each includes value 0.
    uint8_t first_frame_index; // Of the thread value that is the innermost frame's address.
    // A list has the caller's address at `link_offset` in the frame, and ends with 0.
    uint8_t link_offset;
    // If this is not 0, frames are an array instead, with the caller `frame_stride` bytes higher.
    // It ends at the address: thread value `array_index` + 8 * thread value `array_length_index`.
    uint8_t frame_stride;
    uint8_t array_index, array_length_index;
    uint8_t padding[6];
    uint16_t omitted_frame_values; // Bit i: value i is only a base, and is left out of the capture.
    // Element i computes value i; element 0 is unused. A frame's value 0 is its address.
    struct capture_load thread_loads[CAPTURE_THREAD_VALUES_MAX];
    struct capture_load frame_loads[CAPTURE_FRAME_VALUES_MAX];
};

constexpr unsigned CAPTURE_FRAMES_MAX = 1024;
constexpr unsigned CAPTURE_VALUES_MAX = 7680; // Of all frames: a record has at most 64 KiB.

enum capture_status : uint8_t {
    CAPTURE_STATUS_ABSENT, // Nothing was captured, so nothing is known of the thread's frames.
    CAPTURE_STATUS_COMPLETE,
    CAPTURE_STATUS_TRUNCATED, // Outer frames are missing: there are too many, or one is unreadable.
};

// A capture is this, and then the values of each frame, innermost first. That of a thread without
// an interpreter state is complete, and all its thread values are 0.
struct capture_header {
    uint32_t descriptor_hash;
    uint16_t frame_count;
    uint8_t frame_value_count;
    enum capture_status status;
    uint64_t thread_values[CAPTURE_THREAD_VALUES_MAX];
};
