// Symbolizes a store's stacks on demand, and caches the result. It is valid for one version of the
// symbol cache. One thread at a time.
#pragma once

#include "agg/query/symbolize/symbol_cache.h"

TREE_TABLE(path_table, struct stack_path)

// Set `symbols`, which must outlive the trie, and `mode`, and leave the rest zero.
struct stack_trie {
    struct symbol_cache *symbols;
    enum frame_mode mode;
    struct path_table paths;
    bool *is_truncated;       // By path.
    uint32_t *path_by_stack;  // A path plus one, or 0.
    stack_id *pending_stacks; // Scratch for stack_trie_insert.
};

void stack_trie_deinit(struct stack_trie *trie);
path_id stack_trie_insert(struct stack_trie *trie, stack_id stack);

static inline path_id stack_trie_get_path(struct stack_trie *trie, stack_id stack)
{
    if (stack < arrlenu(trie->path_by_stack) && trie->path_by_stack[stack])
        return trie->path_by_stack[stack] - 1;
    return stack_trie_insert(trie, stack);
}

// Valid until another frame or stack is symbolized.
struct symbolized_stacks stack_trie_peek(const struct stack_trie *trie);

// Valid on any thread until symbolized_stacks_release, while the symbol cache exists.
struct symbolized_stacks stack_trie_share(const struct stack_trie *trie);
void symbolized_stacks_release(struct symbolized_stacks *stacks);
