// The state of the registry and of an object, shared by the kinds of object. Private to symbols/.
#pragma once

#include "base/lock.h"
#include "symbols/lookup.h"
#include "symbols/object.h"
#include "symbols/objects.h"

#include <stdatomic.h>

// How a kind of object implements lookup.h. These are called with the object locked. A result's
// strings are in `strings` or valid while it stays locked, and are not yet demangled. `symbol` and
// `source` are initialized to the result for unknown code.
struct object_ops {
    // `position` is a sample's offset if `is_sampled`, and otherwise an operand's address.
    enum lookup_state (*find_symbol)(struct object *object, uint64_t position, bool is_sampled,
                                     struct lookup_symbol *symbol, struct arena *strings);
    enum lookup_state (*find_source)(struct object *object, file_offset offset,
                                     struct lookup_source *source, struct arena *strings);
    bool (*read_code)(struct object *object, file_offset start, size_t size, uint8_t *out,
                      struct error *error);
    struct object_status (*get_status)(struct object *object);
    int (*open_source)(struct object *object, const char *path); // Optional.

    // These are called without the lock.
    void (*poll)(struct object *object);    // Optional. Runs before the version is read.
    void (*destroy)(struct object *object); // Frees the kind's state.
};

struct object {
    struct object_info info;
    const struct object_ops *ops;
    struct objects *registry;
    atomic_uint references;
    atomic_uint version;
    atomic_size_t table_size;
    pthread_mutex_t lock; // Protects the tables. Never held while they are loaded from a file.
    union {
        struct file_object *file;
        struct kernel_object *kernel;
        struct jit_object *jit;
        struct defined_object *defined;
    };
    char path[];
};

struct objects {
    const struct objects_options *options;
    struct notices *notices;
    struct loader *loader;
    struct user_listing *listings; // An stb_ds array, from --syms.
    struct file_cache *files;
    struct downloads *downloads; // nullptr without --debuginfod.
    struct kernels *kernels;
    atomic_size_t table_bytes;
    atomic_uint fault_count;
    atomic_uint_fast64_t serial;
};

// Copies `info.path`, and derives `info.name` from it.
struct object *object_create(struct objects *objects, const struct object_ops *ops,
                             struct object_info info);

// Sets how many bytes of the memory limit the object's tables use.
void object_set_table_size(struct object *object, size_t size);

static inline bool objects_is_over_limit(const struct objects *objects)
{
    return objects->table_bytes > objects->options->memory_limit;
}

// Posts "PATH FAULT; CONSEQUENCE". After the first few, faults share one notice.
void objects_report_fault(struct objects *objects, const char *path, const char *fault,
                          const char *consequence);
