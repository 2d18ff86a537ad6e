#include "symbols/files/downloads.h"

#include "base/clock.h"
#include "symbols/elf/dwarf_lines.h"
#include "symbols/files/file_object.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>

#define TOPIC "debuginfod"
#define LIBRARY "libdebuginfod.so.1"

// Loaded with dlopen, because it links curl and about thirty libraries that would slow every start.
// NOLINTBEGIN(readability-redundant-parentheses): typeof requires them.
struct debuginfod_api {
    typeof(debuginfod_begin) *begin;
    typeof(debuginfod_end) *end;
    typeof(debuginfod_find_debuginfo) *find;
    typeof(debuginfod_set_progressfn) *set_progress;
};
// NOLINTEND(readability-redundant-parentheses)

struct downloads {
    struct notices *notices;
    const struct wakeup *changed;
    struct debuginfod_api api;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t queue_changed;
    struct object **queue; // The first is the one being fetched.
    bool is_closed;
    bool is_abandoned; // The thread was busy at downloads_destroy, and frees this structure.
    size_t failure_count;
};

static void post_progress(struct downloads *downloads, long bytes)
{
    LOCK_SCOPE(&downloads->lock);
    if (!downloads->is_closed)
        notices_post(downloads->notices, TOPIC,
                     "debuginfod: downloading symbols for %s, %.1f MB so far; %zu more to fetch",
                     downloads->queue[0]->info.name, (double)bytes / MIB,
                     arrlenu(downloads->queue) - 1);
}

// The callback gets only the client, and reading its user data would need `api`.
static thread_local struct downloads *thread_downloads;

static int on_progress(debuginfod_client *, long done, long total)
{
    post_progress(thread_downloads, total > 0 ? done : 0);
    return 0;
}

// Returns 0 or a negative errno. `directory` gets the cache that holds BUILD-ID/debuginfo, to free.
static int fetch_debug_file(struct downloads *downloads, debuginfod_client *client,
                            struct build_id id, char **directory)
{
    int file = downloads->api.find(client, id.bytes, id.size, directory);
    if (file < 0)
        return file;
    for (int level = 0; level < 2 && strrchr(*directory, '/'); level++)
        *strrchr(*directory, '/') = 0;
    AUTO_ELF struct elf_file debug;
    const char *link;
    if (elf_file_init(&debug, file) && dwarf_lines_shared_file(&debug, &id, &link)) {
        int shared = downloads->api.find(client, id.bytes, id.size, nullptr);
        cleanup_close(&shared); // It is opened from the cache when it is needed.
    }
    return 0;
}

static void complete_download(struct downloads *downloads, int result, const char *directory)
{
    LOCK_SCOPE(&downloads->lock);
    if (downloads->is_closed)
        return;
    struct object *object = downloads->queue[0];
    if (result == 0) {
        object->file->download_directory = alloc_string(directory);
        object->version++;
    } else {
        notices_post(downloads->notices, TOPIC " failures",
                     "debuginfod: no symbols for %s: %s (%zu failed so far)", object->info.name,
                     result == -ENOENT ? "no server has them" : strerror(-result),
                     ++downloads->failure_count);
    }
    object_unref(object);
    arrdel(downloads->queue, 0);
    notices_withdraw(downloads->notices, TOPIC);
    wakeup_signal(downloads->changed);
    pthread_cond_broadcast(&downloads->queue_changed);
}

static bool wait_for_request(struct downloads *downloads, struct build_id *id)
{
    LOCK_SCOPE(&downloads->lock);
    while (!downloads->is_closed && !arrlenu(downloads->queue))
        pthread_cond_wait(&downloads->queue_changed, &downloads->lock);
    if (!downloads->is_closed)
        *id = downloads->queue[0]->info.build_id;
    return !downloads->is_closed;
}

static void *run_downloads(void *argument)
{
    struct downloads *downloads = thread_downloads = argument;
    debuginfod_client *client = downloads->api.begin();
    if (client)
        downloads->api.set_progress(client, on_progress);
    for (struct build_id id; wait_for_request(downloads, &id);) {
        AUTO_FREE char *directory = nullptr;
        post_progress(downloads, 0);
        int result = client ? fetch_debug_file(downloads, client, id, &directory) : -ENOMEM;
        complete_download(downloads, result, directory);
    }
    if (downloads->is_abandoned)
        free(downloads); // The program is exiting, and curl may be finalized.
    else if (client)
        downloads->api.end(client);
    return nullptr;
}

static bool load_api(struct debuginfod_api *api, struct error *error)
{
    void *library = dlopen(LIBRARY, RTLD_NOW);
    if (library)
        *api = (struct debuginfod_api){
            .begin = dlsym(library, "debuginfod_begin"),
            .end = dlsym(library, "debuginfod_end"),
            .find = dlsym(library, "debuginfod_find_debuginfo"),
            .set_progress = dlsym(library, "debuginfod_set_progressfn"),
        };
    if (!api->begin || !api->end || !api->find || !api->set_progress)
        return error_fail(error, "--debuginfod needs the package libdebuginfod1: %s", dlerror());
    const char *urls = getenv(DEBUGINFOD_URLS_ENV_VAR);
    return (urls && *urls) ||
           error_usage(error, "--debuginfod needs a server: set " DEBUGINFOD_URLS_ENV_VAR
                              ", and keep it with `sudo -E`");
}

bool downloads_start(struct objects *objects, const struct wakeup *changed, struct error *error)
{
    struct downloads *downloads = ALLOC(struct downloads);
    *downloads = (struct downloads){.notices = objects->notices, .changed = changed};
    if (load_api(&downloads->api, error)) {
        errno = pthread_create(&downloads->thread, nullptr, run_downloads, downloads);
        if (!errno) {
            objects->downloads = downloads;
            return true;
        }
        error_fail(error, "cannot start a thread: %m");
    }
    free(downloads);
    return false;
}

void downloads_destroy(struct downloads *downloads)
{
    if (!downloads)
        return;
    pthread_mutex_lock(&downloads->lock);
    pthread_t thread = downloads->thread;
    bool is_busy = arrlenu(downloads->queue);
    downloads->is_closed = true;
    downloads->is_abandoned = is_busy;
    for (size_t i = 0; i < arrlenu(downloads->queue); i++)
        object_unref(downloads->queue[i]);
    arrfree(downloads->queue);
    pthread_cond_broadcast(&downloads->queue_changed);
    pthread_mutex_unlock(&downloads->lock);
    if (is_busy) {
        pthread_detach(thread);
        return;
    }
    pthread_join(thread, nullptr);
    free(downloads);
}

void downloads_request(struct object *object)
{
    struct downloads *downloads = object->registry->downloads;
    if (!downloads || !object->info.build_id.size ||
        atomic_exchange(&object->file->is_download_requested, true))
        return;
    LOCK_SCOPE(&downloads->lock);
    arrput(downloads->queue, object_ref(object));
    pthread_cond_broadcast(&downloads->queue_changed);
}

bool downloads_wait(struct downloads *downloads, nanos deadline)
{
    struct timespec until = clock_timespec(deadline);
    LOCK_SCOPE(&downloads->lock);
    while (arrlenu(downloads->queue))
        if (pthread_cond_clockwait(&downloads->queue_changed, &downloads->lock, CLOCK_MONOTONIC,
                                   &until))
            break;
    return !arrlenu(downloads->queue);
}
