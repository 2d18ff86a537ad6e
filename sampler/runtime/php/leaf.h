// The innermost frame's position. The interpreter keeps its frame and its opline in two registers.
#pragma once

#include "sampler/runtime/php/capture.h"

// The zero value is empty.
struct php_leaf_cache {
    struct php_cached_line {
        uint32_t key, line;
    } lines[512];
    struct php_known_function *functions; // An stb_ds array, sorted by the address of the oplines.
};

void php_leaf_cache_deinit(struct php_leaf_cache *cache);
size_t php_leaf_cache_get_size(const struct php_leaf_cache *cache); // Beyond the structure itself.

// The line of the opline register, or 0 if that is not within `oplines`, those of `function`.
uint32_t php_leaf_find_line(struct php_leaf_cache *cache, struct runtime_target *target,
                            const struct unwind_input *input, const struct php_function *function,
                            struct php_oplines oplines);

// For a sample without a capture: sets `frame` if the opline register points into a function that
// cannot have been freed since.
[[nodiscard]] bool php_leaf_find_frame(struct php_leaf_cache *cache, struct runtime_target *target,
                                       const struct php_layout *layout,
                                       const struct unwind_input *input, struct php_frame *frame);
