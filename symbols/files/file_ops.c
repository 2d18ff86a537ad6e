#include "symbols/files/file_ops.h"

#include "symbols/files/confined.h"
#include "symbols/files/lines.h"
#include "symbols/files/names.h"

static const char *describe_missing(struct file_object *file)
{
    return mapped_search_describe(file->result, !file_get_origin(file).mapping.pid);
}

static enum lookup_state find_symbol(struct object *object, file_offset offset, bool is_sampled,
                                     struct lookup_symbol *symbol, struct arena *strings)
{
    struct file_object *file = object->file;
    if (!is_sampled)
        return file_names_find(object, offset, symbol, strings);
    // The topic is the cause, not the path: a recording from another machine lacks every file.
    if (file->result != MAPPED_FOUND && !atomic_exchange(&file->is_fault_reported, true))
        notices_post(object->registry->notices, mapped_search_describe(file->result, false),
                     "no names for %s: it %s", object->info.path, describe_missing(file));
    elf_address address;
    if (!object_offset_to_address(object, offset, &address))
        return LOOKUP_DONE;
    symbol->start = address;
    enum lookup_state state = file_names_find(object, address, symbol, strings);
    symbol->start = offset - MIN(address - symbol->start, offset);
    return state;
}

static bool read_code(struct object *object, file_offset start, size_t size, uint8_t *out,
                      struct error *error)
{
    const char *fault = nullptr;
    AUTO_CLOSE int content = file_open_content(object, &fault);
    if (content < 0)
        return error_fail(error, "%s %s", object->info.path, fault);
    ssize_t length = pread(content, out, size, (off_t)start);
    if (length < 0)
        return error_fail(error, "cannot read %s: %m", object->info.path);
    return (size_t)length == size ||
           error_fail(error, "%s is truncated: it has %zd of the %zu bytes at offset %#lx",
                      object->info.path, length, size, start);
}

static int open_source(struct object *object, const char *path)
{
    struct file_origin origin = file_get_origin(object->file);
    AUTO_CLOSE int root = file_open_root(object);
    int source = confined_open_as(origin.user, origin.group, root, path);
    if (source >= 0)
        return source;
    AUTO_CLOSE int symfs = confined_open_root(object->registry->options->symfs);
    return confined_open_as(origin.user, origin.group, symfs, path);
}

static struct object_status get_status(struct object *object)
{
    struct file_object *file = object->file;
    if (file->result != MAPPED_FOUND)
        return (struct object_status){"nothing", describe_missing(file)};
    if (file->listing)
        return (struct object_status){"--syms listing", nullptr};
    return file->names.status.names_from ? file->names.status
                                         : (struct object_status){"not read yet", nullptr};
}

static void destroy_file(struct object *object)
{
    struct file_object *file = object->file;
    file_names_evict(&file->names);
    file_lines_evict(&file->lines);
    offset_table_deinit(&file->lines.requested);
    descriptor_cache_put(&file->content, -1);
    descriptor_cache_put(&file->root, -1);
    arrfree(file->segments);
    free(file->download_directory);
    free(file);
}

struct object *file_create(struct objects *objects, const struct objects_mapping *mapping,
                           struct mapped_search_file *found)
{
    static const struct object_ops ops = {
        .find_symbol = find_symbol,
        .find_source = file_lines_find,
        .read_code = read_code,
        .get_status = get_status,
        .open_source = open_source,
        .destroy = destroy_file,
    };
    bool is_found = found->result == MAPPED_FOUND;
    struct object_info info = {
        .kind = OBJECT_FILE,
        .path = mapping->path,
        .build_id = is_found ? found->build_id : mapping->build_id,
        .machine =
            found->assembly.sections ? found->assembly.machine : elf_file_machine(&found->elf),
        .is_ready_to_run = found->assembly.sections,
    };
    struct object *object = object_create(objects, &ops, info);
    struct file_object *file = object->file = ALLOC(struct file_object);
    file->object = object;
    file->result = found->result;
    file->origin.mapping.pid = mapping->pid;
    if (!is_found)
        return object;
    file->is_assembly = found->assembly.sections;
    file->segments = elf_file_segments(&found->elf);
    for (size_t i = 0; i < arrlenu(found->assembly.sections); i++)
        arrput(file->segments, found->assembly.sections[i]);
    file->entry = found->elf.header.e_entry;
    file->size = found->status.st_size;
    file_set_origin(object, mapping, found);
    // Preloads the names, since the file may be deleted before it is displayed. No other thread
    // has the object yet, so it needs no lock.
    if (objects->table_bytes < objects->options->memory_limit)
        file_names_request(object);
    return object;
}
