#include "sampler/runtime/ruby/methods.h"

#include "sampler/runtime/ruby/class.h"
#include "sampler/runtime/ruby/iseq.h"

#include <limits.h>

static constexpr uint64_t METHOD_TYPE_MASK = 0xf;
static constexpr uint64_t METHOD_TYPE_BLOCK = 4;

// The start of rb_method_definition_t.
struct method_definition {
    uint64_t type;
    run_address native_function; // If it is written in C.
    uint64_t remainder[2];
    ruby_id original_id;
};

void ruby_methods_deinit(struct ruby_methods *methods)
{
    ruby_method_table_deinit(&methods->keys);
    arrfree(methods->by_id);
    identity_table_deinit(&methods->name_ids);
    arrfree(methods->names);
    string_pool_deinit(&methods->strings);
}

size_t ruby_methods_get_size(const struct ruby_methods *methods)
{
    return ruby_method_table_bytes(&methods->keys) +
           arrcap(methods->by_id) * sizeof *methods->by_id +
           identity_table_bytes(&methods->name_ids) +
           arrcap(methods->names) * sizeof *methods->names + string_pool_bytes(&methods->strings);
}

// Method entries are short-lived when classes change. If this one is gone, the method keeps the
// name under which it was called.
static struct ruby_method read_method(struct runtime_target *target,
                                      const struct ruby_control_frame *frame)
{
    struct ruby_method method = {.id = frame->called_id <= UINT32_MAX ? frame->called_id : 0,
                                 .frame_flags = (uint32_t)frame->flags};
    struct ruby_method_entry entry;
    struct method_definition definition;
    if (method.id && runtime_target_read(target, frame->method_entry, &entry, sizeof entry) &&
        (entry.flags & RUBY_INTERNAL_TYPE_MASK) == RUBY_TYPE_METHOD_ENTRY &&
        entry.called_id == frame->called_id && entry.owner == frame->owner &&
        runtime_target_read(target, entry.definition, &definition, sizeof definition)) {
        method.id = definition.original_id;
        method.is_defined_method = (definition.type & METHOD_TYPE_MASK) == METHOD_TYPE_BLOCK;
        method.native_function = definition.native_function;
    }
    return method;
}

uint32_t ruby_methods_intern(struct ruby_methods *methods, const struct ruby_heap *heap,
                             const struct ruby_control_frame *frame)
{
    struct ruby_method_key key = {.owner = frame->owner, .called_id = frame->called_id};
    if ((frame->flags & RUBY_FRAME_KIND_MASK) != RUBY_FRAME_C_METHOD)
        key = (struct ruby_method_key){frame->iseq, frame->label, frame->path, frame->owner,
                                       frame->called_id};
    uint32_t id = ruby_method_table_intern(&methods->keys, key);
    if (id == arrlenu(methods->by_id))
        arrput(methods->by_id, read_method(heap->target, frame));
    return id;
}

// The part of `label` that precedes the method's name, such as "rescue in block in ". Within
// define_method, Ruby counts that block as a level too, so only the innermost kind is true.
static const char *get_prefix(char *label, const struct ruby_method *method)
{
    if (method->frame_flags & RUBY_FRAME_DEFINED_METHOD)
        return "";
    if (method->is_defined_method && strncmp(label, "block ", strlen("block ")) == 0)
        return "block in ";
    char *end = label;
    for (char *match; (match = strstr(end, " in ")) && !(method->is_defined_method && end > label);)
        end = match + strlen(" in ");
    *end = '\0';
    return label;
}

// Returns nullptr if the name cannot be read.
static const char *get_id_name(struct ruby_methods *methods, struct ruby_heap *heap, ruby_id id)
{
    uint32_t index = identity_table_intern(&methods->name_ids, id);
    arrfit(methods->names, index + 1);
    char name[RUBY_NAME_SIZE];
    if (id && !methods->names[index] && ruby_heap_read_id_name(heap, id, name))
        methods->names[index] = string_pool_intern_text(&methods->strings, name);
    return methods->names[index];
}

// Returns nullptr outside any method, or if its class or name cannot be read.
static const char *read_qualified_name(struct ruby_methods *methods, struct ruby_heap *heap,
                                       uint32_t id, const char *prefix)
{
    struct ruby_qualifier qualifier;
    const char *base_name = get_id_name(methods, heap, methods->by_id[id].id);
    if (!base_name || !ruby_class_read_qualifier(heap, methods->keys.keys[id].owner, &qualifier))
        return nullptr;
    AUTO_FREE char *name =
        alloc_printf("%s%s%s%s", prefix, qualifier.class_name, qualifier.separator, base_name);
    return string_pool_intern_text(&methods->strings, name);
}

// The real path is preferred, since it does not depend on the working directory.
static void read_name_and_file(struct ruby_methods *methods, struct ruby_heap *heap, uint32_t id,
                               const struct ruby_iseq *iseq)
{
    const struct ruby_method_key *key = &methods->keys.keys[id];
    struct ruby_method *method = &methods->by_id[id];
    char label[RUBY_NAME_SIZE], prefix[RUBY_NAME_SIZE], path[PATH_MAX];
    if (!ruby_heap_read_string(heap, key->label, label, sizeof label) ||
        (!ruby_heap_read_string(heap, iseq->real_path, path, sizeof path) &&
         !ruby_heap_read_string(heap, key->path, path, sizeof path)))
        return;
    method->name = read_qualified_name(methods, heap, id,
                                       get_prefix(memcpy(prefix, label, sizeof label), method))
                       ?: string_pool_intern_text(&methods->strings, label);
    method->file = string_pool_intern_text(&methods->strings, path);
}

// For a method that is written in C, or whose instruction sequence was freed or moved after the
// sample. The capture alone gives its name, but no file.
static const char *read_name_without_iseq(struct ruby_methods *methods, struct ruby_heap *heap,
                                          uint32_t id)
{
    uint32_t flags = methods->by_id[id].frame_flags;
    uint64_t kind = flags & RUBY_FRAME_KIND_MASK;
    bool is_block = kind == RUBY_FRAME_BLOCK && !(flags & RUBY_FRAME_DEFINED_METHOD);
    return read_qualified_name(methods, heap, id, is_block ? "block in " : "");
}

bool ruby_methods_symbolize(struct ruby_methods *methods, struct ruby_heap *heap, uint64_t id,
                            run_address pc, struct runtime_symbol *symbol)
{
    if (id >= arrlenu(methods->by_id))
        return false;
    const struct ruby_method_key *key = &methods->keys.keys[id];
    const struct ruby_method *method = &methods->by_id[id];
    struct ruby_iseq iseq;
    bool has_iseq = key->iseq && ruby_iseq_read(heap, key->iseq, key->label, key->path, &iseq);
    if (has_iseq && !method->name)
        read_name_and_file(methods, heap, id, &iseq);
    *symbol =
        (struct runtime_symbol){method->name ?: read_name_without_iseq(methods, heap, id),
                                method->file, has_iseq ? ruby_iseq_find_line(heap, &iseq, pc) : 0};
    return symbol->function;
}
