#include "sampler/runtime/ruby/class.h"

#include "base/alloc.h"

static constexpr size_t VARIABLES_MAX = 256;

// A hidden instance variable of classes.
struct hidden_variable {
    const char *name;
    ruby_id *id; // Caches the ID of `name`.
    uint8_t field_offset;
};

static bool matches_variable(struct ruby_heap *heap, struct hidden_variable variable, ruby_id id)
{
    char name[RUBY_NAME_SIZE];
    if (!*variable.id && ruby_heap_read_id_name(heap, id, name) && strcmp(name, variable.name) == 0)
        *variable.id = id;
    return id && id == *variable.id;
}

static ruby_value read_table_variable(struct ruby_heap *heap, ruby_value class,
                                      struct hidden_variable variable)
{
    constexpr size_t CLASS_EXTENSION = 24;
    constexpr size_t EXTENSION_VARIABLES = 8;
    constexpr size_t TABLE_BOUNDS = 32;
    constexpr uint64_t DELETED_HASH = UINT64_MAX;
    struct {
        uint64_t start, end;
        run_address entries;
    } bounds;
    struct {
        uint64_t hash;
        ruby_id id;
        ruby_value value;
    } entries[VARIABLES_MAX];
    struct runtime_target *target = heap->target;
    run_address extension = runtime_target_read_u64(target, class + CLASS_EXTENSION);
    run_address table = runtime_target_read_u64(target, extension + EXTENSION_VARIABLES);
    if (!runtime_target_read(target, table + TABLE_BOUNDS, &bounds, sizeof bounds))
        return 0;
    size_t size =
        runtime_target_read_some(target, bounds.entries + bounds.start * sizeof *entries, entries,
                                 MIN(bounds.end - bounds.start, VARIABLES_MAX) * sizeof *entries);
    for (size_t i = 0; i < size / sizeof *entries; i++)
        if (entries[i].hash != DELETED_HASH && matches_variable(heap, variable, entries[i].id))
            return entries[i].value;
    return 0;
}

// A shape adds one variable to those of its parent. An object's shape is in its flags' high half.
static ruby_value read_shape_variable(struct ruby_heap *heap, ruby_value class,
                                      struct hidden_variable variable)
{
    constexpr size_t VM_SHAPES = 376;
    constexpr size_t CLASS_SHAPE_ID = 4;
    constexpr size_t CLASS_VARIABLES = 32;
    struct {
        run_address children;
        ruby_id id;
        uint32_t variable_count, capacity, type, parent_id;
    } shape;
    struct runtime_target *target = heap->target;
    run_address shapes = runtime_target_read_u64(target, heap->vm + VM_SHAPES);
    shape.parent_id = runtime_target_read_u32(target, class + CLASS_SHAPE_ID);
    for (size_t i = 0; i < VARIABLES_MAX && shape.parent_id != UINT32_MAX; i++) {
        if (!runtime_target_read(target, shapes + shape.parent_id * sizeof shape, &shape,
                                 sizeof shape))
            break;
        if (matches_variable(heap, variable, shape.id)) {
            run_address values = runtime_target_read_u64(target, class + CLASS_VARIABLES);
            return runtime_target_read_u64(target,
                                           values + (shape.variable_count - 1) * sizeof class);
        }
    }
    return 0;
}

// Returns 0 if `class` does not have `variable`.
static ruby_value read_variable(struct ruby_heap *heap, ruby_value class,
                                struct hidden_variable variable)
{
    switch (heap->layout->class_storage) {
    case RUBY_CLASS_STORAGE_TABLE:
        return read_table_variable(heap, class, variable);
    case RUBY_CLASS_STORAGE_SHAPE:
        return read_shape_variable(heap, class, variable);
    case RUBY_CLASS_STORAGE_FIELDS:
        break;
    }
    return runtime_target_read_u64(heap->target, class + variable.field_offset);
}

// Returns 0 if `value` is not a class or module.
static uint64_t read_class_flags(const struct ruby_heap *heap, ruby_value value)
{
    uint64_t flags = ruby_is_object(value) ? runtime_target_read_u64(heap->target, value) : 0;
    uint64_t type = flags & RUBY_TYPE_MASK;
    return type == RUBY_TYPE_CLASS || type == RUBY_TYPE_MODULE ? flags : 0;
}

bool ruby_class_read_qualifier(struct ruby_heap *heap, ruby_value owner,
                               struct ruby_qualifier *qualifier)
{
    const struct ruby_layout *layout = heap->layout;
    struct hidden_variable path = {"__classpath__", &heap->class_path_id, layout->class_path};
    struct hidden_variable attached_object = {"__attached__", &heap->attached_object_id,
                                              layout->class_attached_object};
    uint64_t flags = read_class_flags(heap, owner);
    if (!flags)
        return false;
    bool is_singleton =
        (flags & RUBY_TYPE_MASK) == RUBY_TYPE_CLASS && flags & layout->singleton_flag;
    ruby_value class = is_singleton ? read_variable(heap, owner, attached_object) : owner;
    qualifier->separator = is_singleton ? "." : "#";
    // A path that starts with '#' contains the address of an anonymous module.
    if ((is_singleton && !read_class_flags(heap, class)) ||
        !ruby_heap_read_string(heap, read_variable(heap, class, path), qualifier->class_name,
                               sizeof qualifier->class_name) ||
        qualifier->class_name[0] == '#')
        *qualifier = (struct ruby_qualifier){.separator = ""};
    return true;
}
