// Reads an instruction sequence: the compiled form of a method, block or file.
#pragma once

#include "sampler/runtime/ruby/heap.h"

constexpr size_t RUBY_ISEQ_BODY = 16; // In rb_iseq_t.
// In its body.
constexpr size_t RUBY_ISEQ_PATHS = 64;
constexpr size_t RUBY_ISEQ_LABEL = 80;

struct ruby_iseq {
    run_address instructions;
    uint32_t word_count;  // Of `instructions`.
    ruby_value real_path; // Not a string for code from eval.
    struct ruby_line_table {
        run_address entries;
        run_address positions; // Not used after compilation.
        uint32_t entry_count;
        run_address index; // Gives the number of entries that start at or before a word.
    } lines;
};

// False unless `address` is still an instruction sequence with the strings `label` and `path`.
[[nodiscard]] bool ruby_iseq_read(const struct ruby_heap *heap, ruby_value address,
                                  ruby_value label, ruby_value path, struct ruby_iseq *iseq);

// `pc` follows the instruction that is executing. Returns 0 if the line is unknown.
uint32_t ruby_iseq_find_line(const struct ruby_heap *heap, const struct ruby_iseq *iseq,
                             run_address pc);
