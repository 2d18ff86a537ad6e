#include "symbols/files/descriptor_cache.h"

#include "base/alloc.h"
#include "base/lock.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <utlist.h>

static constexpr size_t CAPACITY_MAX = 256;
static constexpr size_t RLIMIT_DIVISOR = 4;
static constexpr size_t DELETED_SKIPPED_MAX = 16;

// One for the process, as RLIMIT_NOFILE is.
static struct {
    pthread_mutex_t lock;
    struct cached_descriptor *list; // The least recently used comes first.
    size_t count;
} cache;

static void evict_entry(struct cached_descriptor *entry)
{
    DL_DELETE(cache.list, entry);
    close(entry->descriptor);
    *entry = (struct cached_descriptor){};
    cache.count--;
}

static void move_to_back(struct cached_descriptor *entry)
{
    DL_DELETE(cache.list, entry);
    DL_APPEND(cache.list, entry);
}

// A deleted file may be impossible to reopen, so others are evicted first.
static void evict_oldest(void)
{
    struct stat status;
    for (size_t skipped = 0; skipped < DELETED_SKIPPED_MAX &&
                             fstat(cache.list->descriptor, &status) == 0 && !status.st_nlink;
         skipped++)
        move_to_back(cache.list);
    evict_entry(cache.list);
}

void descriptor_cache_put(struct cached_descriptor *entry, int descriptor)
{
    LOCK_SCOPE(&cache.lock);
    if (entry->prev)
        evict_entry(entry);
    if (descriptor < 0)
        return;
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    while (cache.list && cache.count >= MIN(limit.rlim_cur / RLIMIT_DIVISOR, CAPACITY_MAX))
        evict_oldest();
    entry->descriptor = descriptor;
    DL_APPEND(cache.list, entry);
    cache.count++;
}

int descriptor_cache_duplicate(struct cached_descriptor *entry)
{
    LOCK_SCOPE(&cache.lock);
    if (!entry->prev)
        return -1;
    move_to_back(entry);
    return fcntl(entry->descriptor, F_DUPFD_CLOEXEC, 0);
}
