#include "symbols/files/cache.h"
#include "symbols/files/names.h"
#include "symbols/naming/demangle.h"
#include "symbols/naming/qualified_name.h"
#include "symbols/object_impl.h"
#include "symbols/table/user_listings.h"

static const char *copy_string(const char *text, struct arena *strings)
{
    return text ? arena_copy_string(strings, text, strlen(text)) : nullptr;
}

static const char *copy_name(const struct object *object, const char *name, struct arena *strings)
{
    bool is_verbatim =
        object->info.kind == OBJECT_DEFINED || object->registry->options->no_demangle;
    return name && !is_verbatim ? demangle_name(name, strings) : copy_string(name, strings);
}

uint32_t object_get_version(struct object *object)
{
    user_listings_report_unused(object->registry);
    if (object->info.kind == OBJECT_FILE)
        file_cache_trim_if_due(object);
    if (object->ops->poll)
        object->ops->poll(object);
    return object->version;
}

static enum lookup_state find_symbol(struct object *object, uint64_t position, bool is_sampled,
                                     struct lookup_symbol *symbol, struct arena *strings)
{
    *symbol = (struct lookup_symbol){.start = position};
    LOCK_SCOPE(&object->lock);
    enum lookup_state state =
        object->ops->find_symbol(object, position, is_sampled, symbol, strings);
    struct display_name display =
        symbol->name && object->info.kind == OBJECT_FILE
            ? qualified_name_format(symbol->name, !object->registry->options->no_demangle, strings)
            : (struct display_name){copy_name(object, symbol->name, strings),
                                    copy_string(symbol->base_name, strings)};
    symbol->name = display.name;
    symbol->base_name = display.base_name;
    return state;
}

enum lookup_state object_find_symbol(struct object *object, file_offset offset,
                                     struct lookup_symbol *symbol, struct arena *strings)
{
    return find_symbol(object, offset, true, symbol, strings);
}

enum lookup_state object_find_name(struct object *object, elf_address address,
                                   struct lookup_symbol *symbol, struct arena *strings)
{
    return find_symbol(object, address, false, symbol, strings);
}

enum lookup_state object_find_source(struct object *object, file_offset offset,
                                     struct lookup_source *source, struct arena *strings)
{
    source->depth = 0;
    LOCK_SCOPE(&object->lock);
    enum lookup_state state = object->ops->find_source(object, offset, source, strings);
    bool is_file = object->info.kind == OBJECT_FILE;
    if (is_file && source->depth > 1 && object->file->names.state == FILE_NAMES_LOADING)
        state = LOOKUP_PENDING;
    for (size_t i = 0; i < source->depth; i++) {
        struct lookup_frame *frame = &source->frames[i];
        // An inlined overload has the name of its out-of-line copy.
        frame->function = is_file && frame->function && !object->registry->options->no_demangle &&
                                  file_names_is_overloaded(&object->file->names, frame->function)
                              ? demangle_signature(frame->function, strings)
                              : copy_name(object, frame->function, strings);
        frame->file = copy_string(frame->file, strings);
    }
    return state;
}

bool object_read_code(struct object *object, file_offset start, size_t size, uint8_t *out,
                      struct error *error)
{
    LOCK_SCOPE(&object->lock);
    return object->ops->read_code(object, start, size, out, error);
}

int object_open_source(struct object *object, const char *path)
{
    LOCK_SCOPE(&object->lock);
    return object->ops->open_source ? object->ops->open_source(object, path) : -1;
}

struct object_status object_get_status(struct object *object)
{
    LOCK_SCOPE(&object->lock);
    return object->ops->get_status(object);
}
