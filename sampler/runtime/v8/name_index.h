// Finds names by tokenizing a script: the class of a method, which V8 never records, and the target
// to which a function expression is assigned, which it records only if it compiles lazily.
#pragma once

#include "sampler/runtime/v8/source.h"

// The zero value is empty.
struct v8_name_index {
    char *names; // An stb_ds array of NUL-terminated names.
    // A sorted stb_ds array. For each parameter list: its offset << 32 | an index in `names`.
    uint64_t *entries;
};

// Leaves `index` empty if the source cannot be read. So does a source whose brackets do not
// balance, which is not a failure: without a parser, a regular expression can look like a division.
[[nodiscard]] bool v8_name_index_init(struct v8_name_index *index, const struct v8_source *source);
void v8_name_index_deinit(struct v8_name_index *index);
size_t v8_name_index_get_size(const struct v8_name_index *index);

// For the parameter list at `offset`: `A.b` in `A.prototype.b = function (`, or else the name of
// the class whose body directly contains it, or else nullptr.
const char *v8_name_index_find(const struct v8_name_index *index, uint32_t offset);
