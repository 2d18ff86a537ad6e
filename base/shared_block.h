// Reference-counted memory. One thread appends to a block while others read the part that was
// complete when they took their reference, which is what makes a snapshot cheap.
#pragma once

#include "base/types.h"

void *shared_block_create(size_t size);
const void *shared_block_ref(const void *block); // Both take nullptr.
void shared_block_unref(const void *block);

// Moves the first `used` bytes to a block of `size`. Other holders keep the old one.
void *shared_block_grow(void *block, size_t used, size_t size);
