#include "agg/store_resources.h"

#include "base/text.h"
#include "symbols/object.h"

struct store_resources *store_resources_create(void)
{
    struct store_resources *resources = ALLOC(struct store_resources);
    atomic_init(&resources->reference_count, 1);
    return resources;
}

void store_resources_unref(struct store_resources *resources)
{
    if (atomic_fetch_sub(&resources->reference_count, 1) != 1)
        return;
    for (uint32_t i = 0; i < resources->objects.index.count; i++)
        object_unref(resources->objects.keys[i].object);
    store_object_table_deinit(&resources->objects);
    string_pool_deinit(&resources->strings);
    arena_deinit(&resources->records);
    free(resources);
}

void store_resources_retain_object(struct store_resources *resources, struct object *object)
{
    uint32_t next_id = resources->objects.index.count;
    if (object &&
        store_object_table_intern(&resources->objects, (struct store_object){object}) == next_id)
        object_ref(object);
}

const char *store_resources_intern_text(struct store_resources *resources, const char *text)
{
    if (text_is_clean(text))
        return string_pool_intern_text(&resources->strings, text);
    AUTO_FREE char *clean = text_clean(text);
    return string_pool_intern_text(&resources->strings, clean);
}
