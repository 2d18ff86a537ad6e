// Objects whose symbols the caller defines: for a saved profile, a BPF program or a source file.
#include "base/procfs/task.h"
#include "base/sort.h"
#include "symbols/files/confined.h"
#include "symbols/object_impl.h"
#include "symbols/table/source_store.h"

struct definition {
    file_offset start;
    uint64_t size;
    uint32_t name, base_name; // Or ID_NONE.
    uint64_t is_lump;
};

ID_TABLE(definition_table, struct definition)

struct defined_object {
    struct string_pool names;
    struct definition_table definitions;
    struct offset_table offsets;
    uint32_t *definition_ids; // By offset id.
    struct definition *sized;
    bool is_sorted; // Of `sized`, which only a lookup of an offset that was not defined needs.
    struct source_store sources;
    struct objects_owner owner; // With a pid of 0, its source files are not opened.
};

static const struct definition *find_containing(struct defined_object *defined, file_offset offset)
{
    if (!defined->is_sorted)
        arrsort(defined->sized, sort_compare_keys);
    defined->is_sorted = true;
    size_t low = SORT_UPPER_BOUND(defined->sized, offset);
    const struct definition *below = low ? &defined->sized[low - 1] : nullptr;
    return below && offset - below->start < below->size ? below : nullptr;
}

static const char *get_name(const struct defined_object *defined, uint32_t id)
{
    return id == ID_NONE ? nullptr : defined->names.texts[id];
}

static uint32_t intern_name(struct defined_object *defined, const char *name)
{
    return name ? string_pool_intern(&defined->names, name) : ID_NONE;
}

static enum lookup_state find_symbol(struct object *object, file_offset offset, bool,
                                     struct lookup_symbol *symbol, struct arena *)
{
    struct defined_object *defined = object->defined;
    uint32_t index = offset_table_find(&defined->offsets, offset);
    const struct definition *found =
        index == ID_NONE ? find_containing(defined, offset)
                         : &defined->definitions.keys[defined->definition_ids[index]];
    if (found)
        *symbol = (struct lookup_symbol){get_name(defined, found->name), found->start, found->size,
                                         found->is_lump, get_name(defined, found->base_name)};
    return LOOKUP_DONE;
}

static enum lookup_state find_source(struct object *object, file_offset offset,
                                     struct lookup_source *source, struct arena *)
{
    source_store_get(&object->defined->sources, offset, source);
    return LOOKUP_DONE;
}

static bool read_code(struct object *object, file_offset, size_t, uint8_t *, struct error *error)
{
    return error_fail(error, "only the names of %s were recorded, not its code", object->info.name);
}

// The process may have dropped its privileges since it was detected.
static int open_source(struct object *object, const char *path)
{
    const struct objects_owner *owner = &object->defined->owner;
    if (!owner->pid || (*path != '/' && !owner->directory))
        return -1;
    struct procfs_status status;
    if (owner->user != 0 || !procfs_read_status(owner->pid, PROCFS_PROCESS, &status))
        status = (struct procfs_status){.file_user = owner->user, .file_group = owner->group};
    AUTO_CLOSE int root =
        owner->has_own_root ? confined_open_process_root(owner->pid) : CONFINED_HOST_ROOT;
    if (*path == '/')
        return confined_open_as(status.file_user, status.file_group, root, path);
    // A Java class names its file relative to the root of the sources.
    static const char *const SUBDIRECTORIES[] = {".", "src/main/java", "src"};
    size_t count = object->info.language == LANGUAGE_JAVA ? countof(SUBDIRECTORIES) : 1;
    int descriptor = -1;
    for (size_t i = 0; descriptor < 0 && i < count; i++) {
        AUTO_FREE char *absolute =
            alloc_printf("%s/%s/%s", owner->directory, SUBDIRECTORIES[i], path);
        descriptor = confined_open_as(status.file_user, status.file_group, root, absolute);
    }
    return descriptor;
}

static struct object_status get_status(struct object *object)
{
    const char *origin = object->defined->owner.pid ? "the runtime's memory" : "the profile";
    return (struct object_status){object->defined->names.texts ? origin : "nothing", nullptr};
}

static void destroy_defined(struct object *object)
{
    struct defined_object *defined = object->defined;
    string_pool_deinit(&defined->names);
    definition_table_deinit(&defined->definitions);
    offset_table_deinit(&defined->offsets);
    arrfree(defined->definition_ids);
    arrfree(defined->sized);
    source_store_deinit(&defined->sources);
    objects_owner_deinit(&defined->owner);
    free(defined);
}

static struct object *create_object(struct objects *objects, struct object_info info)
{
    static const struct object_ops ops = {
        .find_symbol = find_symbol,
        .find_source = find_source,
        .read_code = read_code,
        .get_status = get_status,
        .open_source = open_source,
        .destroy = destroy_defined,
    };
    info.kind = OBJECT_DEFINED;
    struct object *object = object_create(objects, &ops, info);
    object->defined = ALLOC(struct defined_object);
    return object;
}

struct object *objects_create_defined(struct objects *objects, const char *path,
                                      const struct build_id *build_id, bool in_kernel)
{
    return create_object(
        objects, (struct object_info){.path = path,
                                      .build_id = build_id ? *build_id : (struct build_id){},
                                      .in_kernel = in_kernel});
}

void objects_owner_init(struct objects_owner *owner, pid_t pid)
{
    struct procfs_status status;
    *owner = (struct objects_owner){};
    if (!procfs_read_status(pid, PROCFS_PROCESS, &status))
        return;
    AUTO_CLOSE int root = confined_open_process_root(pid);
    struct stat root_status = {};
    if (root >= 0)
        fstat(root, &root_status);
    *owner =
        (struct objects_owner){pid, status.file_user, status.file_group, root != CONFINED_HOST_ROOT,
                               .directory = procfs_read_link(pid, PROCFS_PROCESS, "cwd")};
    const uint64_t view[] = {owner->user, owner->group, root_status.st_dev, root_status.st_ino,
                             identity_of_text(owner->directory ?: "")};
    owner->view = XXH3_64bits(view, sizeof view);
}

void objects_owner_deinit(struct objects_owner *owner)
{
    free(owner->directory);
}

struct object *objects_create_source(struct objects *objects, const char *path,
                                     enum language language, const struct objects_owner *owner)
{
    AUTO_FREE char *name = path ? nullptr : alloc_printf("[%s]", language_get_name(language));
    struct object *object =
        create_object(objects, (struct object_info){.path = path ?: name, .language = language});
    if (owner) {
        object->defined->owner = *owner;
        object->defined->owner.directory =
            owner->directory ? alloc_string(owner->directory) : nullptr;
    }
    return object;
}

void object_define(struct object *object, file_offset offset, const struct lookup_symbol *symbol,
                   const struct lookup_source *source)
{
    struct defined_object *defined = object->defined;
    LOCK_SCOPE(&object->lock);
    struct definition definition = {
        .start = symbol->start,
        .size = symbol->size,
        .name = intern_name(defined, symbol->name),
        .base_name = intern_name(defined, symbol->base_name),
        .is_lump = symbol->is_lump,
    };
    uint32_t previous_count = defined->definitions.index.count;
    uint32_t id = definition_table_intern(&defined->definitions, definition);
    if (id == previous_count && definition.size) {
        if (defined->sized && arrlast(defined->sized).start > definition.start)
            defined->is_sorted = false;
        arrput(defined->sized, definition);
    }
    uint32_t index = offset_table_intern(&defined->offsets, offset);
    arrsetlen(defined->definition_ids, defined->offsets.index.count);
    defined->definition_ids[index] = id;
    if (source && source->depth)
        source_store_put(&defined->sources, offset, source);
}
