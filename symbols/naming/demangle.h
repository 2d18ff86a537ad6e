#pragma once

#include "base/arena.h"

static inline bool demangle_is_mangled(const char *name)
{
    return name[0] == '_' && (name[1] == 'Z' || name[1] == 'R');
}

// The readable form of a symbol's name, allocated in `strings`. C++ and Rust names lose their
// parameters and hashes, and any name its ".llvm.N". An "@plt" suffix is preserved.
const char *demangle_name(const char *name, struct arena *strings);

// The same, but a C++ name has its parameters and its cv-qualifiers and ref-qualifier. A clone,
// such as "_Z3fooi.cold", has the name of its function.
const char *demangle_signature(const char *name, struct arena *strings);
