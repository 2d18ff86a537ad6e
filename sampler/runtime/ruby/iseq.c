#include "sampler/runtime/ruby/iseq.h"

#include "base/alloc.h"

// The start of rb_iseq_constant_body.
struct iseq_body {
    uint32_t type, word_count;
    run_address instructions;
    uint64_t parameters[6];
    ruby_value paths, base_label, label;
    uint64_t remainder[8];
};

static_assert(offsetof(struct iseq_body, paths) == RUBY_ISEQ_PATHS);
static_assert(offsetof(struct iseq_body, label) == RUBY_ISEQ_LABEL);

bool ruby_iseq_read(const struct ruby_heap *heap, ruby_value address, ruby_value label,
                    ruby_value path, struct ruby_iseq *iseq)
{
    uint64_t header[RUBY_ISEQ_BODY / sizeof(uint64_t) + 1];
    struct iseq_body body;
    if (!runtime_target_read(heap->target, address, header, sizeof header) ||
        (header[0] & RUBY_INTERNAL_TYPE_MASK) != RUBY_TYPE_ISEQ ||
        !runtime_target_read(heap->target, header[countof(header) - 1], &body, sizeof body) ||
        body.label != label ||
        (body.paths != path && ruby_heap_read_element(heap, body.paths, 0) != path))
        return false;
    // `paths` is an array of the path and the real path, unless those are equal.
    ruby_value real_path = body.paths == path ? path : ruby_heap_read_element(heap, body.paths, 1);
    *iseq = (struct ruby_iseq){body.instructions, body.word_count, real_path, {}};
    memcpy(&iseq->lines, (const char *)&body + heap->layout->iseq_line_table, sizeof iseq->lines);
    return true;
}

// The index stores the ranks of the first 54 positions, nine to a word. The others are in a bit
// vector, whose blocks start with partial sums. Returns 0 if the index cannot be read.
static uint64_t read_rank(struct runtime_target *target, run_address index, uint64_t position)
{
    constexpr uint64_t DIRECT_COUNT = 54;
    constexpr uint64_t RANKS_PER_WORD = 9;
    constexpr uint64_t BLOCK_BITS = 512;
    if (position < DIRECT_COUNT) {
        uint64_t ranks =
            runtime_target_read_u64(target, index + position / RANKS_PER_WORD * sizeof ranks);
        return ranks >> position % RANKS_PER_WORD * 7 & 0x7f;
    }
    struct {
        uint32_t rank;
        uint64_t word_ranks;
        uint64_t words[BLOCK_BITS / 64];
    } block;
    position -= DIRECT_COUNT;
    run_address blocks = index + DIRECT_COUNT / RANKS_PER_WORD * sizeof(uint64_t);
    if (!runtime_target_read(target, blocks + position / BLOCK_BITS * sizeof block, &block,
                             sizeof block))
        return 0;
    uint64_t rank = block.rank;
    for (size_t i = 0; i < position % BLOCK_BITS / 64; i++)
        rank += __builtin_popcountll(block.words[i]);
    return rank +
           __builtin_popcountll(block.words[position % BLOCK_BITS / 64] << (63 - position % 64));
}

uint32_t ruby_iseq_find_line(const struct ruby_heap *heap, const struct ruby_iseq *iseq,
                             run_address pc)
{
    constexpr size_t ENTRY_SIZE = 12; // The line, a node id and event flags.
    const struct ruby_line_table *lines = &iseq->lines;
    uint64_t position = (pc - iseq->instructions) / sizeof(ruby_value);
    if (position > iseq->word_count)
        return 0;
    uint64_t rank = lines->entry_count == 1
                        ? 1
                        : read_rank(heap->target, lines->index, position ? position - 1 : 0);
    if (!rank || rank > lines->entry_count)
        return 0;
    uint32_t line = runtime_target_read_u32(heap->target, lines->entries + (rank - 1) * ENTRY_SIZE);
    return line <= INT32_MAX ? line : 0; // eval accepts a negative first line.
}
