// Reads what a runtime appends to its perf map and jitdump. The refreshing thread reads a few
// chunks, and hands a larger backlog to the loader.
#include "base/clock.h"
#include "symbols/jit/jit_object.h"
#include "symbols/loader.h"

static constexpr size_t CHUNK_SIZE = 64 * KIB;
static constexpr size_t FILE_SIZE_MAX = 4096 * MIB;
static constexpr size_t INVALID_SIZE_MAX = 16 * MIB;
static constexpr size_t MAP_BYTES_MIN = 8 * MIB;
static constexpr nanos SAMPLE_DELAY_MAX = 5 * SECOND; // From taking a sample to processing it.

static constexpr int CHUNKS_PER_CALL = 16;
static constexpr size_t TAIL_SIZE = 128;

static void report_fault(struct object *object, struct jit_progress *progress, const char *fault)
{
    struct jit_object *jit = object->jit;
    if (progress->is_reported)
        return;
    AUTO_FREE char *path = progress == &jit->dump_progress
                               ? alloc_string(jit->files.dump_path)
                               : alloc_printf("/tmp/perf-%d.map", jit->files.inner_pid);
    objects_report_fault(object->registry, path, fault, "some generated code may have no names");
    progress->is_reported = true;
}

static void abandon_file(struct object *object, struct jit_progress *progress, const char *fault)
{
    report_fault(object, progress, fault);
    progress->is_abandoned = true;
}

static identity hash_tail(const struct unflushed *unflushed, int file, file_offset offset)
{
    uint8_t tail_hash[TAIL_SIZE];
    size_t size = MIN(offset, sizeof tail_hash);
    size = unflushed_pread(unflushed, file, tail_hash, size, offset - size);
    return XXH3_64bits(tail_hash, size);
}

static uint64_t parse_map(struct object *object, struct bytes chunk, nanos start_time)
{
    struct jit_object *jit = object->jit;
    struct jit_progress *progress = &jit->map_progress;
    size_t invalid_count = 0, known = arrlenu(jit->map.codes);
    size_t consumed = perf_map_parse(&jit->map, chunk, start_time, &invalid_count);
    if (!consumed && chunk.size == CHUNK_SIZE) { // No valid line is this long.
        consumed = chunk.size;
        invalid_count++;
    }
    bool has_grown = arrlenu(jit->map.codes) != known;
    object->version += has_grown;
    if (invalid_count)
        report_fault(object, progress, "is damaged");
    progress->invalid_size = invalid_count && !has_grown ? progress->invalid_size + consumed : 0;
    progress->is_abandoned = progress->invalid_size > INVALID_SIZE_MAX;
    return consumed;
}

static uint64_t parse_dump(struct object *object, struct bytes chunk, uint64_t file_size,
                           nanos start_time)
{
    struct jit_object *jit = object->jit;
    struct jit_progress *progress = &jit->dump_progress;
    if (!progress->offset) {
        bool has_history = !jit->has_initial_read && !jit->files.is_recorded;
        jit->dump =
            (struct jitdump){.history_end = has_history ? start_time - SAMPLE_DELAY_MAX : 0};
        jit->lines_offset = 0;
    }
    uint64_t consumed =
        jitdump_parse(&jit->dump, &jit->map, chunk, progress->offset, file_size, start_time);
    object->version += consumed > 0;
    if (jit->dump.is_damaged)
        abandon_file(object, progress, "is damaged");
    return consumed;
}

static void enforce_memory_limit(struct object *object)
{
    struct jit_object *jit = object->jit;
    size_t limit = MAX(object->registry->options->memory_limit / 2, MAP_BYTES_MIN);
    if (code_map_get_size(&jit->map) > limit) {
        code_map_shrink(&jit->map, limit / 2);
        notices_post(object->registry->notices, "jit memory",
                     "%s (pid %d) describes more code than fits in %zu MB, so the oldest has lost "
                     "its names; raise --max-memory",
                     jit->executable, jit->files.pid, limit / MIB);
    }
    object_set_table_size(object, code_map_get_size(&jit->map));
}

// Returns how many bytes it has consumed.
static uint64_t parse_chunk(struct object *object, const struct jit_progress *progress,
                            struct bytes chunk, uint64_t file_size, nanos start_time)
{
    LOCK_SCOPE(&object->lock);
    uint64_t consumed = progress == &object->jit->dump_progress
                            ? parse_dump(object, chunk, file_size, start_time)
                            : parse_map(object, chunk, start_time);
    enforce_memory_limit(object);
    return consumed;
}

// A perf map has no timestamps, but its lines apply from its modification time at the latest.
static nanos estimate_write_time(const struct jit_object *jit, const struct jit_progress *progress,
                                 struct file_stamp stamp)
{
    if (progress == &jit->dump_progress)
        return clock_now();
    if (!jit->has_initial_read || jit->files.is_recorded)
        return 0;
    return clock_now() - MAX(clock_read(CLOCK_REALTIME) - stamp.modify_time, 0);
}

// Returns whether it has reached the end.
static bool follow_file(struct object *object, struct jit_progress *progress, int file,
                        const struct unflushed *unflushed)
{
    struct stat status;
    if (file < 0 || fstat(file, &status) != 0)
        return true;
    struct file_stamp stamp = file_stamp_from_status(&status);
    stamp.size = unflushed_size(unflushed, stamp.size);
    if (file_stamp_equals(stamp, progress->stamp))
        return true;
    if (stamp.inode != progress->stamp.inode ||
        hash_tail(unflushed, file, progress->offset) != progress->tail_hash)
        *progress = (struct jit_progress){.stamp.inode = stamp.inode};

    nanos start_time = estimate_write_time(object->jit, progress, stamp);
    AUTO_FREE uint8_t *chunk = alloc_bytes(CHUNK_SIZE);
    uint64_t consumed = 1;
    for (int count = 0; count < CHUNKS_PER_CALL && consumed && !progress->is_abandoned; count++) {
        size_t remaining = stamp.size - MIN(progress->offset, stamp.size);
        size_t length =
            unflushed_pread(unflushed, file, chunk, MIN(remaining, CHUNK_SIZE), progress->offset);
        consumed =
            length ? parse_chunk(object, progress, bytes_of(chunk, length), stamp.size, start_time)
                   : 0;
        progress->offset += consumed;
        if (progress->offset > FILE_SIZE_MAX)
            abandon_file(object, progress, "is over the limit of 4 GB");
    }
    progress->tail_hash = hash_tail(unflushed, file, progress->offset);
    if (consumed && !progress->is_abandoned)
        return false;
    progress->stamp = stamp;
    return true;
}

// With `follow_lock` held. Returns whether both files were read to their end.
static bool follow_files(struct object *object)
{
    struct jit_object *jit = object->jit;
    AUTO_CLOSE int map = jit_files_open_map(&jit->files);
    AUTO_CLOSE int dump = jit_files_open_dump(&jit->files);
    jit->has_files = map >= 0 || dump >= 0;
    if (dump >= 0 && !jit->files.is_recorded)
        unflushed_update(&jit->unflushed, jit->files.pid, dump, &object->lock);
    bool is_current = follow_file(object, &jit->map_progress, map, &(struct unflushed){0}) &&
                      follow_file(object, &jit->dump_progress, dump, &jit->unflushed);
    jit->has_initial_read |= is_current;
    return is_current;
}

static bool catch_up(struct object *object)
{
    struct jit_object *jit = object->jit;
    pthread_mutex_lock(&jit->follow_lock);
    bool is_current = follow_files(object);
    pthread_mutex_unlock(&jit->follow_lock);
    // Requeues itself, since a file can grow as fast as it is read.
    if (!is_current)
        loader_submit(object->registry->loader, LOADER_LARGE_NAMES, catch_up, object);
    jit->is_lagging = !is_current;
    return is_current;
}

void object_jit_refresh(struct object *object)
{
    // A decoded runtime rarely writes these files. Until it does, polling is frequent enough.
    if (!object->jit->is_decoded || object->jit->has_files)
        object_jit_poll(object);
}

void object_jit_poll(struct object *object)
{
    struct jit_object *jit = object->jit;
    if (jit->is_lagging || pthread_mutex_trylock(&jit->follow_lock) != 0)
        return;
    bool is_current = follow_files(object);
    while (!is_current && jit->files.is_recorded) // No ring buffer can overflow.
        is_current = follow_files(object);
    if (!is_current) {
        jit->is_lagging = true;
        loader_submit(object->registry->loader, LOADER_LARGE_NAMES, catch_up, object);
    }
    pthread_mutex_unlock(&jit->follow_lock);
}

void object_jit_add_dump(struct object *object, const char *path, run_address start,
                         run_address end)
{
    LOCK_SCOPE(&object->jit->follow_lock);
    jit_files_set_dump(&object->jit->files, path, start, end);
}
