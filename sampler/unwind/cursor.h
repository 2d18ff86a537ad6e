// The registers of one frame, and the copy of the stack that its callers are read from.
#pragma once

#include "base/bytes.h"
#include "sampler/unwind/abi.h"

struct unwind_cursor {
    const struct unwind_abi *abi;
    struct bytes stack;
    run_address stack_start;
    unwind_register_set known;
    uint64_t registers[UNWIND_REGISTER_COUNT];
};

static inline bool cursor_has_register(const struct unwind_cursor *cursor, unwind_register index)
{
    return cursor->known & UNWIND_REGISTER_BIT(index);
}

static inline void cursor_set_register(struct unwind_cursor *cursor, unwind_register index,
                                       uint64_t value)
{
    cursor->registers[index] = value;
    cursor->known |= UNWIND_REGISTER_BIT(index);
}

// Reads one word of the task's size. False if `address` is outside the stack copy.
static inline bool cursor_read_word(const struct unwind_cursor *cursor, run_address address,
                                    uint64_t *value)
{
    struct bytes bytes = bytes_from(cursor->stack, address - cursor->stack_start);
    *value = cursor->abi->word_size == 8 ? bytes_u64(&bytes) : bytes_u32(&bytes);
    return !bytes.failed;
}

// What a frame pointer points at.
struct unwind_frame_record {
    run_address caller_fp, return_address;
};

static inline bool cursor_read_record(const struct unwind_cursor *cursor, run_address fp,
                                      struct unwind_frame_record *record)
{
    return cursor_read_word(cursor, fp, &record->caller_fp) &&
           cursor_read_word(cursor, fp + cursor->abi->word_size, &record->return_address);
}
