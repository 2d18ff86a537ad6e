#include "agg/query/symbolize/key_value.h"

#include "base/text.h"

#include <inttypes.h>

static struct key_value make_text_value(const char *text)
{
    return (struct key_value){text ? identity_of_text(text) : 0, text, 0};
}

static struct key_value make_function_value(const struct function *function)
{
    return (struct key_value){function->name_id, function->name, 0};
}

// Frees `raw`.
static struct key_value make_formatted_value(const struct key_context *context, char *raw)
{
    AUTO_FREE char *text = text_clean(raw);
    free(raw);
    return (struct key_value){
        identity_of_text(text),
        context->texts ? string_pool_intern_text(context->texts, text) : nullptr, 0};
}

// For a value whose id does not depend on its text.
PRINTF_LIKE(2, 3)
static const char *format_text(const struct key_context *context, const char *format, ...)
{
    if (!context->texts)
        return nullptr;
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = alloc_vprintf(format, arguments);
    va_end(arguments);
    return string_pool_intern_text(context->texts, text);
}

struct key_value key_get_location_value(const struct key_context *context, enum sort_key key,
                                        location_id id)
{
    struct source_location location = context->stacks->locations[id];
    const struct function *function = &context->stacks->functions[location.function];
    if (key == KEY_DSO)
        return (struct key_value){function->dso_id, function->dso, 0};
    if (key == KEY_RUNTIME)
        return make_text_value(function->in_kernel ? "kernel"
                                                   : language_get_name(function->language));
    // Code without lines keeps its functions apart.
    if (key == KEY_SYMBOL || (key == KEY_SRCLINE && !location.file))
        return make_function_value(function);
    struct key_value value = make_text_value(location.file);
    if (location.file)
        value.text = basename(location.file);
    if (key == KEY_SRCLINE) {
        value.id += location.line;
        value.text = format_text(context, "%s:%u", value.text, (unsigned)location.line);
    }
    return value;
}

// A task without an id is told apart by its name.
static struct key_value get_task_value(const struct key_context *context,
                                       const struct label_set *task, enum label_id id_label)
{
    int64_t id = label_set_get(task, id_label).number;
    const char *name = id_label == LABEL_PID ? label_set_get(task, LABEL_PROCESS).text : nullptr;
    name = name ?: label_set_get(task, LABEL_COMM).text;
    struct key_value value =
        id < 0 ? make_text_value(name) : (struct key_value){.id = (identity)id + 1};
    value.number = id;
    const char *host = label_set_get(task, LABEL_HOST).text;
    if (host)
        value.id = identity_join(value.id, identity_of_text(host));
    if (id >= 0)
        value.text = format_text(context, "%" PRId64 ":%s", id, name ?: "");
    return value;
}

static struct key_value get_parent_value(const struct key_context *context, path_id path)
{
    const struct symbolized_stacks *stacks = context->stacks;
    if (!context->scope->parent)
        path = stacks->paths[path].callers;
    else
        while (path != ID_NONE && !symbolized_stacks_get_leaf(stacks, path)->matches_parent)
            path = stacks->paths[path].callers;
    return path == ID_NONE ? make_text_value("[other]")
                           : make_function_value(symbolized_stacks_get_leaf(stacks, path));
}

// "function", with the id that KEY_SYMBOL has for it, or else "function+0x1c".
static struct key_value get_code_value(const struct key_context *context, struct frame frame,
                                       bool with_offset)
{
    AUTO_ARENA struct arena strings = {};
    struct lookup_symbol symbol;
    frame_find_symbol(frame, &symbol, &strings);
    char *name = symbol.name ? alloc_string(symbol.name) : frame_format_unnamed(frame, &symbol);
    if (with_offset && frame.kind == FRAME_KIND_RUNTIME)
        alloc_append(&name, ":%" PRIu64, frame.offset - symbol.start);
    else if (with_offset)
        alloc_append(&name, "+0x%" PRIx64, frame.offset - symbol.start);
    struct key_value value = make_formatted_value(context, name);
    value.id += !with_offset && frame_is_in_kernel(frame);
    return value;
}

static struct key_value get_variable_value(const struct key_context *context, struct frame address)
{
    if (!address.object && !address.offset)
        return make_text_value(nullptr);
    char *name;
    frame_format_variable(address, &name);
    return make_formatted_value(context, name);
}

static struct key_value get_label_value(const struct key_context *context, enum label_id label,
                                        union label_value value)
{
    const struct label_descriptor *descriptor = &label_descriptors[label];
    switch (descriptor->type) {
    case LABEL_TYPE_TEXT:
        return make_text_value(value.text);
    case LABEL_TYPE_NUMBER:
        if (value.number == descriptor->absent_value)
            return (struct key_value){.number = -1};
        return (struct key_value){(identity)value.number + 1,
                                  format_text(context, "%" PRId64, value.number), value.number};
    case LABEL_TYPE_ENUM:
        return make_text_value(descriptor->value_names[value.number]);
    case LABEL_TYPE_CODE_ADDRESS:
        return value.address ? get_code_value(context, *value.address, false)
                             : make_text_value(nullptr);
    case LABEL_TYPE_DATA_ADDRESS:
        return value.address ? get_variable_value(context, *value.address)
                             : make_text_value(nullptr);
    }
    unreachable();
}

struct key_value key_get_sample_value(const struct key_context *context, enum sort_key key,
                                      cell_id id, path_id path)
{
    const struct snapshot *snapshot = context->snapshot;
    const struct snapshot_cell *cell = &snapshot->cells[id];
    if (key == KEY_PARENT)
        return get_parent_value(context, path);
    if (key == KEY_SYMOFF)
        return get_code_value(
            context,
            snapshot->frames[frame_mode_find_leaf(context->scope->frames, snapshot, cell->stack)],
            true);

    enum label_id label = key_get_label(key);
    union label_value value = snapshot_get_label(snapshot, cell, label);
    if (key == KEY_PID || key == KEY_TID)
        return get_task_value(context, snapshot->task_labels[cell->task], label);
    if (key == KEY_DCACHELINE && value.address)
        return get_variable_value(context, label_get_cache_line(*value.address));
    if (key == KEY_HOST && !value.text && *snapshot->run.host)
        value.text = snapshot->run.host;
    if (key == KEY_SOCKET && value.number >= 0)
        value.number = snapshot->run.socket_of[value.number];
    return get_label_value(context, label, value);
}

static void add_term(struct key_hash *hash, const struct sort_keys *keys, size_t index,
                     struct key_value value)
{
    identity term = identity_join(keys->keys[index], value.id);
    hash->all += term;
    if (index + 1 == keys->count)
        hash->last = term;
}

struct key_hash key_hash_sample(const struct key_context *context, const struct sort_keys *keys,
                                cell_id cell, path_id path)
{
    struct key_hash hash = {};
    for (size_t i = 0; i < keys->count; i++)
        if (!key_is_of_location(keys->keys[i]))
            add_term(&hash, keys, i, key_get_sample_value(context, keys->keys[i], cell, path));
    return hash;
}

struct key_hash key_hash_location(const struct key_context *context, const struct sort_keys *keys,
                                  location_id location)
{
    struct key_hash hash = {};
    for (size_t i = 0; i < keys->count; i++)
        if (key_is_of_location(keys->keys[i]))
            add_term(&hash, keys, i, key_get_location_value(context, keys->keys[i], location));
    return hash;
}
