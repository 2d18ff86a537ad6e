// Hashes that say whether two symbols have the same demangled name. Most are computed from the
// mangled name, at a small fraction of the cost of demangling it.
#pragma once

#include "base/types.h"

constexpr size_t NAME_KEY_LENGTH_MAX = 4096; // Bytes of a name past this are ignored.

// Equal for symbols to which demangle_name gives the same result. Rust's symbols are the exception:
// only their hashes distinguish them, and those change with each build.
identity name_key_hash_name(const char *name, size_t length);

struct name_signature {
    identity id; // Equal for symbols to which demangle_signature gives the same result.
    bool
        may_be_static; // False if the mangling shows that all translation units share the function.
};

struct name_signature name_key_get_signature(const char *name, size_t length);
