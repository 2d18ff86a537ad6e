// Stable radix sorts, for lists too long for qsort at interactive latency, and binary search.
#pragma once

#include "base/types.h"

#include <string.h>

struct sort_item {
    uint64_t key;
    uint32_t index; // The caller's.
};

void sort_by_key(struct sort_item *items, size_t count);

// In the order of strcmp on texts[index]. It overwrites the keys.
void sort_by_text(struct sort_item *items, size_t count, const char *const *texts);

// The number of items from the first on that have its key.
size_t sort_run_length(const struct sort_item *items, size_t count);

// A key that sorts numbers in descending order.
static inline uint32_t sort_get_descending_key(float number)
{
    uint32_t bits;
    number += 0.0F; // Makes -0 into 0.
    memcpy(&bits, &number, sizeof bits);
    return bits >> 31 ? bits : ~bits & INT32_MAX;
}

// The rest is for arrays of uint64_t, or of structures that begin with one, which is their key.

int sort_compare_keys(const void *left, const void *right); // For qsort and bsearch.

// The number of items of a sorted stb_ds array whose key is at most `key`.
size_t sort_find_upper_bound(const void *items, size_t count, size_t item_size, uint64_t key);
#define SORT_UPPER_BOUND(array, key)                                                               \
    sort_find_upper_bound(array, arrlenu(array), sizeof *(array), key)
