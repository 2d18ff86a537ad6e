// An LRU cache of open descriptors. They keep a file readable after its process has exited, but
// there can be more files than RLIMIT_NOFILE allows. Thread-safe.
#pragma once

// The zero value is empty.
struct cached_descriptor {
    struct cached_descriptor *prev, *next; // A utlist node. `prev` is nullptr unless it is open.
    int descriptor;
};

// Takes ownership of `descriptor`, and closes the previous one. A negative one empties `entry`.
void descriptor_cache_put(struct cached_descriptor *entry, int descriptor);

// A descriptor for the caller to close, or -1 if `entry` is empty or was evicted.
int descriptor_cache_duplicate(struct cached_descriptor *entry);
