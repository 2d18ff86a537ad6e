#include "symbols/files/cache.h"

#include "base/clock.h"
#include "base/sort.h"
#include "base/text_span.h"
#include "symbols/files/file_ops.h"
#include "symbols/files/lines.h"
#include "symbols/files/names.h"
#include "symbols/loader.h"
#include "symbols/table/user_listings.h"

#define DELETED_SUFFIX " (deleted)"

// Unreferenced objects are retained, for programs that run repeatedly.
static constexpr size_t UNUSED_MAX = 128;
static constexpr nanos UNUSED_LIFETIME = 30 * SECOND;

// Tables used this recently are retained even over the limit, or a query could never finish.
static constexpr nanos IN_USE_TIME = 2 * SECOND;

struct file_cache {
    pthread_mutex_t lock;
    struct file_object *by_content; // Holds a reference to each.
    struct file_object *by_mapping; // Those whose cached descriptor belongs to a known mapping.
    atomic_uint added_count;        // Since the last trim.
    _Atomic nanos trim_time;
};

struct file_cache *file_cache_create(void)
{
    struct file_cache *cache = ALLOC(struct file_cache);
    cache->trim_time = clock_read(CLOCK_MONOTONIC_COARSE);
    return cache;
}

static void remove_mapping(struct file_cache *cache, struct file_object *file)
{
    if (file->mapping_key && cache->by_mapping)
        HASH_DELETE(by_mapping, cache->by_mapping, file);
    file->mapping_key = 0;
}

void file_cache_destroy(struct file_cache *cache)
{
    struct file_object *file = cache->by_content;
    HASH_CLEAR(by_mapping, cache->by_mapping);
    HASH_CLEAR(by_content, cache->by_content);
    for (struct file_object *next; file; file = next) {
        next = file->by_content.next;
        object_unref(file->object);
    }
    free(cache);
}

struct aged_file {
    uint64_t age; // The sort key.
    struct object *object;
};

// Returns all files, each with a reference, and removes the expired ones from the cache.
static struct aged_file *collect_files(struct file_cache *cache)
{
    nanos now = clock_read(CLOCK_MONOTONIC_COARSE);
    struct aged_file *files = nullptr;
    LOCK_SCOPE(&cache->lock);
    for (struct file_object *file = cache->by_content; file; file = file->by_content.next) {
        nanos age = now - file->last_use_time; // Negative if another thread has just used it.
        arrput(files, ((struct aged_file){MAX(age, 0), file->object}));
    }
    arrsort(files, sort_compare_keys);
    for (size_t i = 0, unused = 0; i < arrlenu(files) && cache->by_content; i++) {
        struct object *object = files[i].object;
        if (object->references == 1 && (++unused > UNUSED_MAX || files[i].age > UNUSED_LIFETIME)) {
            remove_mapping(cache, object->file);
            HASH_DELETE(by_content, cache->by_content, object->file);
        } else {
            object_ref(object);
        }
    }
    return files;
}

// A query may still be waiting for other files, so the names that it requested are retained.
static void trim_tables(struct object *object, nanos age)
{
    LOCK_SCOPE(&object->lock);
    struct file_names *names = &object->file->names;
    if (names->state == FILE_NAMES_LOADED)
        (age > UNUSED_LIFETIME ? file_names_evict : file_names_shrink)(names);
    file_lines_evict(&object->file->lines);
    file_update_table_size(object);
}

static bool trim_cache(struct object *any)
{
    struct objects *objects = any->registry;
    AUTO_ARRAY struct aged_file *files = collect_files(objects->files);
    for (size_t i = arrlenu(files); i--;) {
        struct object *object = files[i].object;
        if (objects_is_over_limit(objects) && files[i].age > IN_USE_TIME)
            trim_tables(object, files[i].age);
        object_unref(object);
    }
    return false;
}

void file_cache_trim_if_due(struct object *object)
{
    struct objects *objects = object->registry;
    struct file_cache *cache = objects->files;
    nanos now = clock_read(CLOCK_MONOTONIC_COARSE);
    bool is_over_limit = objects_is_over_limit(objects);
    if (cache->added_count < UNUSED_MAX &&
        now - cache->trim_time < (is_over_limit ? SECOND : UNUSED_LIFETIME))
        return;
    cache->added_count = 0;
    cache->trim_time = now;
    loader_submit(objects->loader, LOADER_NAMES, trim_cache, object);
}

static identity hash_build_id(const struct build_id *id)
{
    return XXH3_64bits(id->bytes, MIN(id->size, BUILD_ID_MAX));
}

static identity get_mapping_key(const struct objects_mapping *mapping)
{
    const uint64_t parts[] = {identity_of_text(mapping->path),
                              hash_build_id(&mapping->build_id),
                              mapping->device,
                              mapping->inode,
                              mapping->is_32_bit && mapping->path[0] == '[',
                              mapping->pid == 0};
    return XXH3_64bits(parts, sizeof parts) | 1;
}

// A stripped copy has the build id of the original, and anybody can forge one, so the key includes
// the size and the owner. It includes the path because an object has one name.
static identity get_content_key(const char *path, const struct mapped_search_file *found)
{
    struct file_stamp stamp = file_stamp_from_status(&found->status);
    const uint64_t parts[] = {identity_of_text(path), stamp.size, found->status.st_uid,
                              found->build_id.size ? hash_build_id(&found->build_id)
                                                   : XXH3_64bits(&stamp, sizeof stamp)};
    return XXH3_64bits(parts, sizeof parts);
}

static struct file_object *find_mapping(struct file_cache *cache, identity key)
{
    struct file_object *file;
    HASH_FIND(by_mapping, cache->by_mapping, &key, sizeof key, file);
    return file;
}

// An open file's inode number cannot be reused, so the mapping identifies it.
static struct object *find_cached(struct file_cache *cache, const struct objects_mapping *mapping)
{
    LOCK_SCOPE(&cache->lock);
    struct file_object *file = find_mapping(cache, get_mapping_key(mapping));
    if (!file || (file->result == MAPPED_FOUND && !mapping->build_id.size &&
                  file_stamp_is_after(file_get_origin(file).stamp, mapping->time)))
        return nullptr;
    if (file->result != MAPPED_FOUND || object_is_unchanged(file->object))
        return object_ref(file->object);
    remove_mapping(cache, file);
    return nullptr;
}

// For when the same content has reappeared, after its first copy was overwritten unread.
static bool reload_names(struct object *object)
{
    LOCK_SCOPE(&object->lock);
    if (object->file->names.state == FILE_NAMES_LOADING)
        return false;
    notices_withdraw(object->registry->notices, object->info.path);
    object->file->is_fault_reported = false;
    file_names_request(object);
    object->version++;
    return true;
}

static struct object *insert_found(struct objects *objects, const struct objects_mapping *mapping,
                                   struct mapped_search_file *found)
{
    struct file_cache *cache = objects->files;
    identity mapping_key = get_mapping_key(mapping);
    bool is_found = found->result == MAPPED_FOUND;
    identity key = is_found ? get_content_key(mapping->path, found) : mapping_key;
    struct file_object *file;
    LOCK_SCOPE(&cache->lock);
    HASH_FIND(by_content, cache->by_content, &key, sizeof key, file);
    if (!file) {
        file = file_create(objects, mapping, found)->file;
        file->content_key = key;
        HASH_ADD(by_content, cache->by_content, content_key, sizeof key, file);
        cache->added_count++;
    } else if (is_found && !object_is_unchanged(file->object)) {
        file_set_origin(file->object, mapping, found);
        if (atomic_exchange(&file->was_unreadable, false))
            loader_submit(objects->loader, LOADER_NAMES, reload_names, file->object);
    } else {
        return object_ref(file->object);
    }
    remove_mapping(cache, file);
    // A failure is not cached for a live process: the file may be reachable through another.
    if ((is_found || !mapping->pid) && !find_mapping(cache, mapping_key)) {
        file->mapping_key = mapping_key;
        HASH_ADD(by_mapping, cache->by_mapping, mapping_key, sizeof mapping_key, file);
    }
    return object_ref(file->object);
}

struct object *objects_get_file(struct objects *objects, const struct objects_mapping *file)
{
    struct text_span span = {file->path, strlen(file->path)};
    if (text_span_ends_with(span, DELETED_SUFFIX))
        span.length -= strlen(DELETED_SUFFIX);
    AUTO_FREE char *path = alloc_substring(span.text, span.length);
    struct objects_mapping mapping = *file;
    mapping.path = path;
    struct object *object = find_cached(objects->files, &mapping);
    if (!object) {
        struct mapped_search_file found = mapped_search_find(&mapping, objects->options->symfs);
        object = insert_found(objects, &mapping, &found);
        mapped_search_deinit_file(&found);
    }
    const struct symbol_table *listing =
        user_listings_find(objects, path, file->is_target_executable ? object->file->entry : 0);
    if (listing && atomic_exchange(&object->file->listing, listing) != listing)
        object->version++;
    file_mark_used(object);
    file_cache_trim_if_due(object);
    return object;
}
