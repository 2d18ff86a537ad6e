// Reads machine code from a file or from a process's memory, through a small cache of blocks.
#pragma once

#include "sampler/unwind/abi.h"
#include "symbols/disassembly/stack_effect.h"

// A file_offset, or a run_address if the descriptor is a process's memory.
typedef uint64_t code_position;

constexpr size_t INSTRUCTION_READER_BLOCK_SIZE = 2048;
constexpr size_t INSTRUCTION_READER_BLOCK_COUNT = 8;

struct instruction_reader {
    const struct unwind_abi *abi;
    int descriptor; // Borrowed. With -1 every read fails.
    struct code_block {
        code_position start;
        size_t size;
        uint8_t data[INSTRUCTION_READER_BLOCK_SIZE + STACK_EFFECT_INSTRUCTION_SIZE_MAX];
    } blocks[INSTRUCTION_READER_BLOCK_COUNT];
};

void instruction_reader_init(struct instruction_reader *reader, int descriptor,
                             const struct unwind_abi *abi);

// The instruction at `position`, which is invalid if it cannot be read.
struct stack_effect instruction_reader_decode(struct instruction_reader *reader,
                                              code_position position);
