// What was last found at an address that the JVM may reuse. Memory is read some time after the
// sample, so when the value has just changed, a sample may be of either the old or the new one.
#pragma once

#include "base/types.h"

struct jvm_cache_entry {
    uint32_t value;
    uint32_t generation; // Of the allocator, when `value` was read. 0 if it never was.
    uint32_t used_drain, ambiguous_until_drain;
};

static inline void jvm_cache_entry_update(struct jvm_cache_entry *entry, uint32_t value,
                                          uint32_t generation, uint32_t drain)
{
    // A sample is processed in the first or the second drain after it. If the old value has not
    // been sampled for longer, it is unlikely to have been sampled now.
    constexpr uint32_t SAMPLE_DELAY = 2;
    constexpr uint32_t RECENT_USE = 8;
    if (entry->generation && entry->value != value && drain - entry->used_drain <= RECENT_USE)
        entry->ambiguous_until_drain = drain + SAMPLE_DELAY;
    entry->value = value;
    entry->generation = generation;
}

// Returns false if the entry is ambiguous.
static inline bool jvm_cache_entry_use(struct jvm_cache_entry *entry, uint32_t drain)
{
    entry->used_drain = drain;
    return drain >= entry->ambiguous_until_drain;
}
