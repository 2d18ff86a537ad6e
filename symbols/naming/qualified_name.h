// The form in which a file's symbol table stores a name that does not identify one function:
//
//     SYMBOL [(COLLISION | OVERLOAD) [FILE]] [(FOLDED | FOLDED_MANY) SYMBOL]
//
// Symbols stay mangled until they are looked up.
#pragma once

#include "base/arena.h"

enum qualifier_marker : char {
    QUALIFIER_COLLISION = 1, // Another function has the same name.
    QUALIFIER_OVERLOAD,      // The same, and the parameters are needed to distinguish them.
    QUALIFIER_FOLDED,        // The next symbol is another function with the same address.
    QUALIFIER_FOLDED_MANY,   // The same, and there are more.
};

// The length of the first symbol.
static inline size_t qualified_name_get_symbol_length(const char *stored)
{
    return strcspn(stored, "\1\2\3\4");
}

// Whether two stored names with one address belong to functions that were merged because their code
// is identical, rather than being aliases of one function. ELF does not record the difference, so
// this recognizes the naming conventions of aliases.
bool qualified_name_is_other_function(const char *first, const char *second);

struct display_name {
    const char *name;      // "over(int)", "helper (parse.c)", "sum_orders (or sum_users)".
    const char *base_name; // Without the qualifiers, or nullptr if `stored` has none.
};

// The results are allocated in `strings`.
struct display_name qualified_name_format(const char *stored, bool demangles,
                                          struct arena *strings);
