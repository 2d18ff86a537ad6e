#include "symbols/object_impl.h"

static constexpr unsigned FAULT_NOTICES_MAX = 8;

struct object *object_create(struct objects *objects, const struct object_ops *ops,
                             struct object_info info)
{
    size_t path_size = strlen(info.path) + 1;
    struct object *object = alloc_zeroed(1, sizeof *object + path_size);
    info.path = memcpy(object->path, info.path, path_size);
    info.name = info.path[0] == '[' ? info.path : basename(info.path);
    info.serial = ++objects->serial;
    object->info = info;
    object->ops = ops;
    object->registry = objects;
    object->references = 1;
    return object;
}

struct object *object_ref(struct object *object)
{
    if (object)
        atomic_fetch_add_explicit(&object->references, 1, memory_order_relaxed);
    return object;
}

void object_unref(struct object *object)
{
    if (!object || --object->references)
        return;
    object->ops->destroy(object);
    object_set_table_size(object, 0);
    free(object);
}

const struct object_info *object_get_info(const struct object *object)
{
    return &object->info;
}

void object_set_table_size(struct object *object, size_t size)
{
    size_t change = size - atomic_exchange(&object->table_size, size);
    object->registry->table_bytes += change;
    if (object->registry->options->budget)
        object->registry->options->budget->used += change;
}

void objects_report_fault(struct objects *objects, const char *path, const char *fault,
                          const char *consequence)
{
    unsigned count = ++objects->fault_count;
    if (count <= FAULT_NOTICES_MAX)
        notices_post(objects->notices, path, "%s %s; %s", path, fault, consequence);
    else
        notices_post(objects->notices, "more faulty files", "%s %s; %s (%u such files so far)",
                     path, fault, consequence, count);
}
