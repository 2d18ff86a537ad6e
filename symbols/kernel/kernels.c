#include "symbols/kernel/kernels.h"

#include "base/clock.h"
#include "symbols/files/file_object.h"
#include "symbols/loader.h"

struct object *kernels_open_image(struct objects *objects, const char *path)
{
    AUTO_FREE char *real = path ? realpath(path, nullptr) : nullptr;
    struct stat status;
    if (!real || stat(real, &status) != 0)
        return nullptr;
    struct objects_mapping file = {.path = real, .device = status.st_dev, .inode = status.st_ino};
    struct object *image = objects_get_file(objects, &file);
    if (image->file->segments && !image->file->is_assembly)
        return image;
    object_unref(image);
    return nullptr;
}

bool kernels_init(struct objects *objects, struct error *error)
{
    const struct objects_options *options = objects->options;
    struct kernels *kernels = objects->kernels = ALLOC(struct kernels);
    kernels->load_time = options->kallsyms ? clock_now() : 0;
    if (options->kallsyms && !kallsyms_read(&kernels->symbols, options->kallsyms, error))
        return false;
    if (!options->vmlinux)
        return true;
    if (access(options->vmlinux, R_OK) != 0)
        return error_fail(error, "cannot open %s: %m", options->vmlinux);
    kernels->user_image = kernels_open_image(objects, options->vmlinux);
    return kernels->user_image ||
           error_fail(error, "%s is not an ELF file; -k takes an uncompressed vmlinux",
                      options->vmlinux);
}

void kernels_destroy(struct kernels *kernels)
{
    if (!kernels)
        return;
    for (size_t i = 0; i < arrlenu(kernels->objects); i++)
        object_unref(kernels->objects[i]);
    arrfree(kernels->objects);
    object_unref(kernels->user_image);
    kallsyms_deinit(&kernels->symbols);
    free(kernels);
}

static bool load_symbols(struct object *object)
{
    struct kernels *kernels = object->registry->kernels;
    [[gnu::cleanup(kallsyms_deinit)]] struct kallsyms symbols; // Freed after the lock is released.
    struct error failure = {0};
    nanos start_time = clock_now();
    bool was_read = kallsyms_read(&symbols, "/proc/kallsyms", &failure);

    LOCK_SCOPE(&kernels->lock);
    bool has_changed = false;
    if (was_read) { // A reload can fail for lack of descriptors, and must not lose any symbols.
        struct kallsyms older = kernels->symbols;
        has_changed = kallsyms_merge_older(&symbols, &older);
        kernels->symbols = symbols;
        symbols = older;
    }
    kernels->failure = failure;
    kernels->load_time = start_time;
    kernels->is_loading = false;
    for (size_t i = 0; i < arrlenu(kernels->objects); i++) {
        struct object *other = kernels->objects[i];
        other->version += has_changed && other->kernel->has_missed;
        other->kernel->has_missed = false;
    }
    return true;
}

void kernels_request_symbols(struct object *object)
{
    struct kernels *kernels = object->registry->kernels;
    if (!kernels->is_loading)
        loader_submit(object->registry->loader, LOADER_KERNEL, load_symbols, object);
    kernels->is_loading = true;
}

void kernels_reload_if_due(struct object *object)
{
    struct kernels *kernels = object->registry->kernels;
    struct kernel_object *kernel = object->kernel;
    if (!kernel->has_missed || kernels->is_loading ||
        (kernels->load_time > kernel->create_time &&
         clock_now() - kernels->load_time < kernel->reload_interval))
        return;
    kernel->reload_interval = MIN(2 * kernel->reload_interval, KERNELS_RELOAD_INTERVAL_MAX);
    kernels_request_symbols(object);
}

// Locks `struct kernels`. The first call requests the symbols.
static const struct kallsyms *lock_symbols(struct objects *objects)
{
    struct kernels *kernels = objects->kernels;
    if (!kernels->has_stack_query && !atomic_exchange(&kernels->has_stack_query, true))
        object_unref(objects_get_kernel(objects, nullptr));
    pthread_mutex_lock(&kernels->lock);
    return &kernels->symbols;
}

bool objects_is_interrupt_work(struct objects *objects, const run_address *stack, size_t depth)
{
    const struct kallsyms *symbols = lock_symbols(objects);
    bool is_work = false;
    for (size_t i = 0; i < depth && !is_work; i++)
        is_work = kallsyms_is_interrupt(symbols, stack[i] - (i > 0));
    pthread_mutex_unlock(&objects->kernels->lock);
    return is_work;
}

size_t objects_count_scheduler_frames(struct objects *objects, const run_address *stack,
                                      size_t depth)
{
    struct kallsyms_range scheduler = lock_symbols(objects)->scheduler;
    pthread_mutex_unlock(&objects->kernels->lock);
    size_t count = 0;
    while (count < depth && stack[count] >= scheduler.start && stack[count] < scheduler.end)
        count++;
    return count;
}
