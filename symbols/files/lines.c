#include "symbols/files/lines.h"

#include "symbols/elf/dwarf_lines.h"
#include "symbols/elf/go.h"
#include "symbols/files/debug_search.h"
#include "symbols/files/downloads.h"
#include "symbols/loader.h"

struct file_line_source {
    struct elf_file file, debug, shared;
    struct dwarf_lines *dwarf; // nullptr where the lines are Go's own.
    struct go_table go;
};

static void destroy_source(struct file_line_source *reader)
{
    if (!reader)
        return;
    dwarf_lines_destroy(reader->dwarf);
    elf_file_deinit(&reader->file);
    elf_file_deinit(&reader->debug);
    elf_file_deinit(&reader->shared);
    free(reader);
}

static bool read_dwarf(struct file_line_source *reader, struct object *object)
{
    AUTO_FREE char *debug_path = nullptr;
    bool is_embedded = dwarf_lines_are_in(&reader->file);
    if (!is_embedded &&
        !debug_search_find(object, &reader->file, dwarf_lines_are_in, &reader->debug, &debug_path))
        return false;
    struct elf_file *dwarf_file = is_embedded ? &reader->file : &reader->debug;
    const char *path = is_embedded ? object->info.path : debug_path;
    if (!debug_search_find_shared(object, dwarf_file, path, &reader->shared))
        file_report_fault(object, path, "needs a dwz file that was not found");
    reader->dwarf = dwarf_lines_create(dwarf_file, &reader->shared, object);
    if (!reader->dwarf)
        file_report_fault(object, path,
                          dwarf_file->fault ? dwarf_file->fault : "has damaged DWARF");
    return reader->dwarf;
}

static struct file_line_source *create_source(struct object *object)
{
    struct file_line_source *reader = ALLOC(struct file_line_source);
    if (file_open_elf(object, &reader->file) &&
        (read_dwarf(reader, object) || go_table_find(&reader->go, &reader->file))) {
        // All sections are in memory now, and thousands of files may each have a source.
        elf_file_close_descriptor(&reader->file);
        elf_file_close_descriptor(&reader->debug);
        elf_file_close_descriptor(&reader->shared);
        return reader;
    }
    destroy_source(reader);
    downloads_request(object);
    return nullptr;
}

static void resolve_offset(struct object *object, struct file_line_source *reader,
                           file_offset offset)
{
    struct lookup_source source;
    elf_address address;
    if (!object_offset_to_address(object, offset, &address))
        source.depth = 0;
    else if (reader->dwarf)
        dwarf_lines_find(reader->dwarf, address, &source);
    else
        go_table_source(&reader->go, address, &source);
    LOCK_SCOPE(&object->lock);
    source_store_put(&object->file->lines.results, offset, &source);
}

static bool load_lines(struct object *object)
{
    struct file_lines *lines = &object->file->lines;
    pthread_mutex_lock(&object->lock);
    struct offset_table requested = lines->requested;
    struct file_line_source *reader = lines->source;
    bool are_missing = lines->are_missing;
    const char *download_directory = lines->download_directory;
    lines->requested = (struct offset_table){0};
    lines->source = nullptr;
    lines->source_size = 0;
    lines->is_queued = false;
    pthread_mutex_unlock(&object->lock);

    if (!reader && !are_missing)
        reader = create_source(object);
    for (uint32_t i = 0; reader && i < requested.index.count; i++)
        resolve_offset(object, reader, requested.keys[i]);
    offset_table_deinit(&requested);
    const char *missing =
        reader && reader->dwarf ? dwarf_lines_get_missing_file(reader->dwarf) : nullptr;
    if (missing && !atomic_exchange(&object->file->is_split_dwarf_reported, true))
        notices_post(object->registry->notices, "split DWARF",
                     "%s has no inlined frames where its split DWARF is missing or from another "
                     "build (%s); put its .dwo files or %s.dwp beside it",
                     object->info.path, missing, object->info.name);

    LOCK_SCOPE(&object->lock);
    lines->source = reader;
    if (reader)
        lines->source_size =
            reader->dwarf ? dwarf_lines_bytes(reader->dwarf) : reader->go.names.size;
    lines->are_missing = !reader;
    lines->download_directory = download_directory;
    file_update_table_size(object);
    file_mark_used(object);
    return true;
}

enum lookup_state file_lines_find(struct object *object, file_offset offset,
                                  struct lookup_source *source, struct arena *)
{
    struct file_object *file = object->file;
    struct file_lines *lines = &file->lines;
    if (lines->download_directory != file->download_directory) {
        file_lines_evict(lines);
        lines->are_missing = false;
        lines->download_directory = file->download_directory;
    }
    if (file->result != MAPPED_FOUND || file->is_assembly || lines->are_missing)
        return LOOKUP_DONE;
    file_mark_used(object);
    if (source_store_get(&lines->results, offset, source))
        return LOOKUP_DONE;
    offset_table_intern(&lines->requested, offset);
    if (!lines->is_queued)
        loader_submit(object->registry->loader, LOADER_LINES, load_lines, object);
    lines->is_queued = true;
    return LOOKUP_PENDING;
}

void file_lines_evict(struct file_lines *lines)
{
    source_store_deinit(&lines->results);
    destroy_source(lines->source);
    lines->source_size = 0;
    lines->source = nullptr;
}
