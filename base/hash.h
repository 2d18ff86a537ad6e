// xxHash, inlined, and uthash set to use it.
#pragma once

#include "base/alloc.h"
#include "base/types.h"

#ifndef __clang_analyzer__
#define XXH_INLINE_ALL
#endif
#include <xxhash.h>

#define HASH_FUNCTION(key, size, hash) ((hash) = (unsigned)XXH3_64bits(key, size))
#define uthash_malloc(size) alloc_bytes(size)
#include <uthash.h>

static inline identity identity_of_text(const char *text)
{
    return XXH3_64bits(text, strlen(text));
}

// The order of the two matters.
static inline identity identity_join(identity first, identity second)
{
    return XXH3_64bits_withSeed(&second, sizeof second, first);
}
