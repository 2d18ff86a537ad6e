// Creates and destroys the parts of the registry.
#include "base/clock.h"
#include "symbols/files/cache.h"
#include "symbols/files/confined.h"
#include "symbols/files/downloads.h"
#include "symbols/kernel/kernels.h"
#include "symbols/loader.h"
#include "symbols/table/user_listings.h"

// Checks and opens what the options name.
static bool apply_options(struct objects *objects, const struct wakeup *changed,
                          struct error *error)
{
    const struct objects_options *options = objects->options;
    AUTO_CLOSE int symfs = confined_open_root(options->symfs);
    if (options->symfs && symfs < 0)
        return error_fail(error, "cannot use %s for --symfs: %m", options->symfs);
    return user_listings_load(objects, error) &&
           (!options->debuginfod || downloads_start(objects, changed, error)) &&
           kernels_init(objects, error);
}

struct objects *objects_create(const struct objects_options *options, struct notices *notices,
                               const struct wakeup *changed, struct error *error)
{
    struct objects *objects = ALLOC(struct objects);
    objects->options = options;
    objects->notices = notices;
    objects->loader = loader_create(changed);
    objects->files = file_cache_create();
    if (apply_options(objects, changed, error))
        return objects;
    objects_destroy(objects);
    return nullptr;
}

void objects_destroy(struct objects *objects)
{
    if (!objects)
        return;
    loader_destroy(objects->loader);
    downloads_destroy(objects->downloads);
    kernels_destroy(objects->kernels);
    file_cache_destroy(objects->files);
    user_listings_free(objects);
    free(objects);
}

bool objects_wait(struct objects *objects, nanos timeout, bool downloads)
{
    nanos now = clock_now();
    nanos deadline = now + MIN(MAX(timeout, 0), INT64_MAX - now);
    return loader_wait(objects->loader, deadline) &&
           (!downloads || !objects->downloads || downloads_wait(objects->downloads, deadline));
}
