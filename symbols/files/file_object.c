#include "symbols/files/file_object.h"

#include "base/clock.h"
#include "base/procfs/task.h"
#include "symbols/build_id.h"
#include "symbols/files/confined.h"

struct file_origin file_get_origin(struct file_object *file)
{
    LOCK_SCOPE(&file->origin_lock);
    return file->origin;
}

void file_set_origin(struct object *object, const struct objects_mapping *mapping,
                     const struct mapped_search_file *found)
{
    struct file_object *file = object->file;
    struct procfs_status owner;
    if (!procfs_read_status(mapping->pid, PROCFS_PROCESS, &owner)) {
        owner.file_user = found->status.st_uid;
        owner.file_group = found->status.st_gid;
    }
    int root = mapped_search_open_root(mapping);

    LOCK_SCOPE(&file->origin_lock);
    file->origin = (struct file_origin){*mapping,
                                        file_stamp_from_status(&found->status),
                                        found->status.st_ctim,
                                        owner.file_user,
                                        owner.file_group,
                                        root == CONFINED_HOST_ROOT};
    file->origin.mapping.path = object->info.path;
    descriptor_cache_put(&file->root, root);
    descriptor_cache_put(&file->content, mapped_search_duplicate_descriptor(found));
}

static bool has_original_stamp(struct object *object, int descriptor)
{
    struct stat status;
    return descriptor >= 0 && fstat(descriptor, &status) == 0 &&
           file_stamp_equals(file_stamp_from_status(&status), file_get_origin(object->file).stamp);
}

bool object_is_unchanged(struct object *object)
{
    if (object->info.kind != OBJECT_FILE)
        return false;
    AUTO_CLOSE int content = descriptor_cache_duplicate(&object->file->content);
    struct file_origin origin = file_get_origin(object->file);
    struct stat status;
    // Deleting a file sets its change time too.
    return content >= 0 && fstat(content, &status) == 0 &&
           file_stamp_equals(file_stamp_from_status(&status), origin.stamp) &&
           (!status.st_nlink ||
            memcmp(&status.st_ctim, &origin.change_time, sizeof status.st_ctim) == 0);
}

// A file that was touched or truncated is still the same file if its build id is.
static bool has_original_content(struct object *object, int descriptor)
{
    if (has_original_stamp(object, descriptor))
        return true;
    AUTO_ELF struct elf_file elf = {};
    if (descriptor < 0 || !elf_file_init(&elf, fcntl(descriptor, F_DUPFD_CLOEXEC, 0)))
        return false;
    struct build_id id = elf_file_build_id(&elf);
    return build_id_matches(&id, &object->info.build_id) ||
           strcmp(object->info.path, VDSO_PATH) == 0;
}

int file_open_content(struct object *object, const char **fault)
{
    struct file_object *file = object->file;
    enum mapped_search_result result = file->result;
    int content = descriptor_cache_duplicate(&file->content);
    bool was_cached = content >= 0;
    struct objects_mapping mapping = file_get_origin(file).mapping;
    mapping.time = 0; // has_original_content decides whether a modified file is the same.
    if (!was_cached && result == MAPPED_FOUND) {
        struct mapped_search_file found =
            mapped_search_find(&mapping, object->registry->options->symfs);
        result = found.result;
        content = mapped_search_duplicate_descriptor(&found);
        mapped_search_deinit_file(&found);
    }
    if (has_original_content(object, content)) {
        if (!was_cached)
            descriptor_cache_put(&file->content, fcntl(content, F_DUPFD_CLOEXEC, 0));
        return content;
    }
    cleanup_close(&content);
    *fault = result == MAPPED_FOUND ? "was overwritten or truncated after it was mapped"
                                    : mapped_search_describe(result, !mapping.pid);
    return -1;
}

int object_open(struct object *object)
{
    const char *fault;
    return object->info.kind == OBJECT_FILE && !object->file->is_assembly
               ? file_open_content(object, &fault)
               : -1;
}

void file_report_fault(struct object *object, const char *path, const char *fault)
{
    if (fault && !atomic_exchange(&object->file->is_fault_reported, true))
        objects_report_fault(object->registry, path, fault, "its names or lines are incomplete");
}

bool file_open_elf(struct object *object, struct elf_file *elf)
{
    const char *fault = "is damaged";
    if (elf_file_init(elf, file_open_content(object, &fault)))
        return true;
    object->file->was_unreadable = true;
    file_report_fault(object, object->info.path, fault);
    return false;
}

int file_open_root(struct object *object)
{
    struct file_origin origin = file_get_origin(object->file);
    if (origin.is_in_host_root)
        return CONFINED_HOST_ROOT;
    int root = descriptor_cache_duplicate(&object->file->root);
    return root >= 0 ? root : mapped_search_open_root(&origin.mapping);
}

bool object_offset_to_address(const struct object *object, file_offset offset, elf_address *address)
{
    *address = offset;
    return object->info.kind != OBJECT_FILE ||
           elf_segments_find_address(object->file->segments, offset, address);
}

bool object_address_to_offset(const struct object *object, elf_address address, file_offset *offset)
{
    *offset = address;
    return object->info.kind != OBJECT_FILE ||
           elf_segments_find_offset(object->file->segments, address, offset);
}

bool object_find_code(const struct object *object, elf_address start, elf_address end,
                      struct object_code_range *code)
{
    const struct elf_segment *segments =
        object->info.kind == OBJECT_FILE ? object->file->segments : nullptr;
    for (size_t i = 0; i < arrlenu(segments); i++) {
        code->start = MAX(start, segments[i].address);
        code->end = MIN(end, segments[i].address + segments[i].size);
        code->offset = segments[i].offset + (code->start - segments[i].address);
        if (segments[i].is_executable && code->start < code->end)
            return true;
    }
    return false;
}

void file_update_table_size(struct object *object)
{
    const struct file_names *names = &object->file->names;
    const struct file_lines *lines = &object->file->lines;
    size_t size = symbol_table_get_size(&names->symbols) + symbol_table_get_size(&names->stubs);
    size += offset_table_bytes(&names->requested) + source_store_get_size(&lines->results);
    size += symtab_cache_get_size(&names->symtab_cache);
    object_set_table_size(object, size + lines->source_size);
}

void file_mark_used(struct object *object)
{
    object->file->last_use_time = clock_read(CLOCK_MONOTONIC_COARSE);
}
