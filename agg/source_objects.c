#include "agg/source_objects.h"

#include "symbols/lookup.h"
#include "symbols/object.h"

static constexpr uint64_t LINE_COUNT = UINT64_C(1) << 32; // The size of each function.

// What an object spends on each of these, with the tables here.
static constexpr size_t FILE_BYTES = 1024;
static constexpr size_t FUNCTION_BYTES = 96;
static constexpr size_t FRAME_BYTES = 64;

void source_objects_clear(struct source_objects *sources)
{
    for (size_t i = 0; i < arrlenu(sources->files); i++)
        object_unref(sources->files[i]);
    arrfree(sources->files);
    identity_table_deinit(&sources->file_ids);
    identity_table_deinit(&sources->function_ids);
    identity_table_deinit(&sources->frame_ids);
    *sources = (struct source_objects){.objects = sources->objects};
}

size_t source_objects_get_size(const struct source_objects *sources)
{
    return arrlenu(sources->files) * FILE_BYTES +
           sources->function_ids.index.count * FUNCTION_BYTES +
           sources->frame_ids.index.count * FRAME_BYTES + sources->name_bytes;
}

static uint32_t intern_file(struct source_objects *sources, enum language language,
                            const struct objects_owner *owner, const char *file)
{
    identity key =
        identity_join((owner ? owner->view : 0) + language, file ? identity_of_text(file) : 0);
    uint32_t id = identity_table_intern(&sources->file_ids, key);
    if (id == arrlenu(sources->files))
        arrput(sources->files, objects_create_source(sources->objects, file, language, owner));
    return id;
}

struct frame source_objects_get_frame(struct source_objects *sources, enum language language,
                                      const struct objects_owner *owner, const char *function,
                                      const char *file, uint32_t line)
{
    file = file && *file ? file : nullptr;
    uint32_t file_id = intern_file(sources, language, owner, file);
    uint32_t function_count = sources->function_ids.index.count;
    uint32_t function_id = identity_table_intern(
        &sources->function_ids, identity_join(file_id, function ? identity_of_text(function) : 0));
    if (function_id == function_count && function)
        sources->name_bytes += strlen(function);

    file_offset start = function_id * LINE_COUNT;
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): intern_file has added the file.
    struct frame frame = {sources->files[file_id], start + line, FRAME_KIND_RUNTIME};
    uint32_t frame_count = sources->frame_ids.index.count;
    if (identity_table_intern(&sources->frame_ids, identity_join(0, frame.offset)) == frame_count)
        object_define(frame.object, frame.offset,
                      &(struct lookup_symbol){function, start, LINE_COUNT, .is_lump = !function},
                      &(struct lookup_source){file && line, {{.file = file, .line = line}}});
    return frame;
}
