// The state that the objects of the running kernel and of recorded ones share.
#pragma once

#include "symbols/kernel/kallsyms.h"
#include "symbols/object_impl.h"

// Loading a module produces no event, so an address without a name triggers a reload of kallsyms.
// That takes tens of milliseconds, and some code never has a name, so the interval doubles.
constexpr nanos KERNELS_RELOAD_INTERVAL_MIN = SECOND;
constexpr nanos KERNELS_RELOAD_INTERVAL_MAX = 64 * SECOND;

struct kernels {
    atomic_bool has_stack_query; // Such a query needs the symbols, but has no object.
    struct object *user_image;   // From -k. Immutable.
    pthread_mutex_t lock;
    struct kallsyms symbols;
    struct error failure; // Of reading /proc/kallsyms.
    bool is_loading;
    nanos load_time;         // 0 before the first load.
    struct object **objects; // Each with a reference.
};

struct kernel_object {
    char *module;     // nullptr for the kernel itself.
    bool is_live;     // Or recorded.
    bool has_symbols; // Whether `symbols` describe this kernel.
    run_address text; // A recorded kernel's `_text`, or 0.
    const struct symbol_table *listing;

    // Protected by the lock of `struct kernels`.
    char *retired_name; // Of its symbols in kallsyms, once another build has replaced the module.
    nanos create_time, reload_interval;
    bool has_missed;

    // Protected by the object's lock.
    struct object *image;   // Its vmlinux.
    elf_address image_text; // The image's `_text`, or 0 before it is looked up.
    bool is_image_searched;
};

// Sets `objects->kernels`, even on failure, and reads the files of --kallsyms and -k.
bool kernels_init(struct objects *objects, struct error *error);
void kernels_destroy(struct kernels *kernels); // Takes nullptr.

// A vmlinux, with a reference. nullptr unless `path` is an ELF file.
struct object *kernels_open_image(struct objects *objects, const char *path);

// With `struct kernels` locked. Each queues a load of kallsyms; the second only after a lookup
// has missed, and at most once in the object's reload interval.
void kernels_request_symbols(struct object *object);
void kernels_reload_if_due(struct object *object);
