// A PHP function, and its name. Functions and closures are freed at the latest when their request
// ends, so they are identified by the hashes that PHP keeps in their strings, not by address.
#pragma once

#include "base/id_table.h"
#include "base/string_pool.h"
#include "sampler/runtime/ops.h"

struct php_string {
    run_address address; // 0 if there is none.
    uint64_t hash;       // As it was in the sample. 0 if PHP had not computed it.
};

struct php_function {
    struct php_string name, class_name;
    struct php_string file; // This and the lines are 0 for an internal function.
    uint32_t first_line, last_line;
};

// A function's bytecode.
struct php_oplines {
    run_address start;
    uint32_t count;
};

// The names of functions that last only for a request, so that each needs only one successful read.
// The zero value is empty.
struct php_names {
    struct identity_table functions;
    struct runtime_symbol *symbols; // An stb_ds array, by function id.
    struct string_pool texts;
    char function[512], file[1024]; // The latest that were read.
};

void php_names_deinit(struct php_names *names);
size_t php_names_get_size(const struct php_names *names); // Beyond the structure itself.

identity php_function_get_identity(const struct php_function *function);

// Returns false if a string has been overwritten since the sample.
[[nodiscard]] bool php_function_symbolize(const struct php_function *function,
                                          struct runtime_target *target, struct php_names *names,
                                          struct runtime_symbol *symbol);

static inline bool php_function_has_line(const struct php_function *function, uint32_t line)
{
    return line >= function->first_line && line <= function->last_line;
}

bool php_oplines_contain(struct php_oplines oplines, run_address opline);
