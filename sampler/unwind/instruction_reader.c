#include "sampler/unwind/instruction_reader.h"

#include "base/procfs/memory.h"

void instruction_reader_init(struct instruction_reader *reader, int descriptor,
                             const struct unwind_abi *abi)
{
    reader->abi = abi;
    reader->descriptor = descriptor;
    for (size_t i = 0; i < INSTRUCTION_READER_BLOCK_COUNT; i++)
        reader->blocks[i].start = UINT64_MAX;
}

struct stack_effect instruction_reader_decode(struct instruction_reader *reader,
                                              code_position position)
{
    code_position start = position - position % INSTRUCTION_READER_BLOCK_SIZE;
    struct code_block *block =
        &reader->blocks[position / INSTRUCTION_READER_BLOCK_SIZE % INSTRUCTION_READER_BLOCK_COUNT];
    if (block->start != start) {
        block->start = start;
        block->size =
            procfs_read_memory(reader->descriptor, start, block->data, sizeof block->data);
    }
    struct bytes code = bytes_from(bytes_of(block->data, block->size), position - start);
    return reader->abi->machine == MACHINE_AARCH64
               ? stack_effect_decode_aarch64(code)
               : stack_effect_decode_x86(code, reader->abi->word_size);
}
