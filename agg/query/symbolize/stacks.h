// The symbolized form of a store's stack trie. Stacks that differ only in their offsets within
// functions become one path, so queries traverse far fewer nodes than the store has.
#pragma once

#include "agg/query/symbolize/function.h"

typedef uint32_t function_id;
typedef uint32_t location_id;
typedef uint32_t path_id; // ID_NONE is the empty path.

// A function, and a line in it if the scope asks for lines.
struct source_location {
    const char *file; // Clean text, or nullptr.
    function_id function;
    uint32_t line : 30;
    uint32_t is_named : 1;   // As its function, which is far larger to fetch.
    uint32_t is_inlined : 1; // It is in the same frame as its caller.
};

struct stack_path {
    path_id callers; // A lower id.
    location_id location;
};

// The tables only grow, so a view of them is their lengths and a reference to each block.
struct symbolized_stacks {
    const struct function *functions;
    const struct source_location *locations;
    const struct stack_path *paths;
    uint32_t function_count, location_count, path_count;
};

static inline const struct function *
symbolized_stacks_get_function(const struct symbolized_stacks *stacks, location_id location)
{
    return &stacks->functions[stacks->locations[location].function];
}

static inline const struct function *
symbolized_stacks_get_leaf(const struct symbolized_stacks *stacks, path_id path)
{
    return symbolized_stacks_get_function(stacks, stacks->paths[path].location);
}
