// A memory image: what a runtime's decoder was given and read during a few samples. It is a
// sequence of records, each an image_header and its payload. A call's record follows those of its
// reads.
#pragma once

#include "base/alloc.h"
#include "sampler/runtime/ops.h"

enum image_record_kind : uint32_t {
    IMAGE_MEMORY, // A run_address, and the bytes there.
    IMAGE_SYMBOL, // A runtime_range, and its name.
    IMAGE_CREATE, // An image_target, and the file's path.
    IMAGE_STACK,  // The stack copy of the next calls.
    IMAGE_CAPTURE,
    IMAGE_UNWIND, // An image_call.
    IMAGE_LIST,   // An image_call, and an unwound_frame for each native frame.
};

struct image_header {
    enum image_record_kind kind;
    uint32_t size;
};

struct image_target {
    uint64_t language, machine;
    struct runtime_range code;
};

struct image_call {
    nanos time;
    uint64_t tid, is_blocked, is_interrupted;
    uint64_t register_mask, sampled_registers[64];
    uint64_t stack_start, known, registers[UNWIND_REGISTER_COUNT]; // Of the cursor.
};

// Takes the next record off `image`. False at its end.
static inline bool image_next_record(struct bytes *image, enum image_record_kind *kind,
                                     struct bytes *payload)
{
    *kind = bytes_u32(image);
    *payload = bytes_split(image, bytes_u32(image));
    return !image->failed;
}

// A decoder's state, and the sample that it is working on.
struct image_decoder {
    const struct runtime_ops *ops;
    struct runtime_state *state;
    struct bytes stack, capture;
};

// Runs an IMAGE_UNWIND or IMAGE_LIST record, and symbolizes the frames. Returns how many have
// names.
static inline size_t image_run_call(const struct image_decoder *decoder,
                                    enum image_record_kind kind, struct bytes payload)
{
    constexpr size_t CAPACITY = 256;
    struct image_call call = {};
    bytes_copy(&payload, &call, sizeof call);
    struct runtime_target *target = decoder->state->target;
    AUTO_FREE uint8_t *capture = // Aligned, as in a ring buffer.
        alloc_copy(decoder->capture.data, decoder->capture.size, decoder->capture.size);
    struct unwind_input input = {.time = call.time & INT64_MAX / 4,
                                 .pid = target->pid,
                                 .tid = (pid_t)call.tid,
                                 .machine = target->machine,
                                 .register_mask = call.register_mask,
                                 .registers = call.register_mask ? call.sampled_registers : nullptr,
                                 .stack = decoder->stack,
                                 .capture = bytes_of(capture, decoder->capture.size),
                                 .is_blocked = call.is_blocked};
    struct unwind_cursor cursor = {abi_find(target->machine, false), decoder->stack,
                                   call.stack_start, .known = call.known};
    memcpy(cursor.registers, call.registers, sizeof cursor.registers);

    struct runtime_frame frames[CAPACITY];
    struct runtime_frame_list list = {frames, .capacity = CAPACITY};
    struct unwound_frame native[CAPACITY] = {};
    size_t native_depth = MIN(payload.size / sizeof *native, CAPACITY);
    bytes_copy(&payload, native, native_depth * sizeof *native);
    for (size_t i = 0; i < native_depth; i++)
        native[i].frame = (struct frame){.offset = native[i].frame.offset};
    if (kind == IMAGE_UNWIND && decoder->ops->unwind)
        decoder->ops->unwind(decoder->state, &input, &cursor, call.is_interrupted, &list);
    else if (kind == IMAGE_LIST && decoder->ops->list_frames)
        decoder->ops->list_frames(decoder->state, &input, native, native_depth, &list);

    size_t named_count = 0;
    for (size_t i = 0; i < list.count; i++) {
        struct runtime_symbol symbol = {};
        if (decoder->ops->symbolize(decoder->state, frames[i], &symbol))
            named_count += strlen(symbol.function ?: "") + strlen(symbol.file ?: "") > 0;
    }
    return named_count;
}

// Returns false if the target has no such runtime.
static inline bool image_create_state(struct image_decoder *decoder, struct runtime_target *target)
{
    decoder->state = decoder->ops->create(target);
    if (decoder->state && decoder->ops->describe_capture)
        decoder->ops->describe_capture(decoder->state, &(struct capture_descriptor){});
    return decoder->state;
}
