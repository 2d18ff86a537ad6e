#include "sampler/collector/maps/context.h"

void maps_context_deinit(struct maps_context *context)
{
    string_pool_deinit(&context->recorded_paths);
    arrfree(context->recorded_build_ids);
}

void maps_context_add_build_id(struct maps_context *context, const char *path,
                               const struct build_id *build_id)
{
    uint32_t id = string_pool_intern(&context->recorded_paths, path);
    arrfit(context->recorded_build_ids, id + 1);
    context->recorded_build_ids[id] = *build_id;
}

struct build_id maps_context_get_build_id(const struct maps_context *context, const char *path,
                                          struct build_id mapped)
{
    uint32_t id = identity_table_find(&context->recorded_paths.identities, identity_of_text(path));
    return mapped.size || id == ID_NONE ? mapped : context->recorded_build_ids[id];
}
