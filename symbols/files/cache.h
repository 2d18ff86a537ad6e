// Implements objects_get_file: one object for each file's content, with limits on their number and
// on the size of their tables. Thread-safe.
#pragma once

struct file_cache;
struct object;

struct file_cache *file_cache_create(void);
void file_cache_destroy(struct file_cache *cache);

// Periodically queues a job that frees unused objects and tables. `object` is any cached file.
void file_cache_trim_if_due(struct object *object);
