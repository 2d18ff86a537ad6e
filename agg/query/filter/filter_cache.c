#include "agg/query/filter/filter_cache.h"

identity filter_get_key(const struct scope *scope)
{
    identity key = scope->hide_kernel + 2 * scope->hide_user;
    const char *lists[] = {scope->comms, scope->dsos, scope->symbols};
    for (size_t i = 0; i < countof(lists); i++)
        if (lists[i])
            key = identity_join(key + i, identity_of_text(lists[i]));
    for (size_t i = 0; i < scope->zoom.depth; i++) {
        const struct filter *filter = &scope->zoom.filters[i];
        key = identity_join(identity_join(key, filter->kind * KEY_COUNT + filter->key), filter->id);
    }
    return key;
}

void filter_cache_init(struct filter_cache *filter, struct stack_trie *trie,
                       const struct scope *scope)
{
    *filter =
        (struct filter_cache){.trie = trie, .scope = *scope, .is_active = filter_get_key(scope)};
}

void filter_cache_deinit(struct filter_cache *filter)
{
    arrfree(filter->cells);
    arrfree(filter->locations);
    arrfree(filter->location_masks);
    arrfree(filter->path_masks);
}

// Looks for the name between commas, since a C++ name may have commas of its own.
static bool list_contains(const char *list, const char *name, size_t length)
{
    for (const char *item = list; item; item = strchr(item, ',')) {
        item += strspn(item, ", ");
        if (strncmp(item, name, length) == 0 && (!item[length] || item[length] == ','))
            return true;
    }
    return false;
}

// Every name is in a nullptr `list`. A function may be listed with or without its parameters.
static bool is_listed(const char *list, const char *name)
{
    if (!list || !name)
        return !list;
    size_t bare_length = strcspn(name, "(");
    return list_contains(list, name, strlen(name)) ||
           (bare_length && list_contains(list, name, bare_length));
}

bool filter_includes_location(const struct key_context *context, location_id location)
{
    const struct scope *scope = context->scope;
    const struct function *function = symbolized_stacks_get_function(context->stacks, location);
    if (function->in_kernel ? scope->hide_kernel : scope->hide_user)
        return false;
    for (size_t i = 0; i < scope->zoom.depth; i++) {
        const struct filter *filter = &scope->zoom.filters[i];
        if (filter->kind == FILTER_KERNEL && !function->in_kernel)
            return false;
        if (filter->kind == FILTER_KEY && key_is_of_location(filter->key) &&
            key_get_location_value(context, filter->key, location).id != filter->id)
            return false;
    }
    return is_listed(scope->dsos, function->dso) &&
           (is_listed(scope->symbols, function->name) ||
            is_listed(scope->symbols, function->base_name));
}

// A path's callers have lower ids, so the masks are filled in order.
static zoom_mask get_path_mask(struct filter_cache *filter, path_id path)
{
    const struct zoom *zoom = &filter->scope.zoom;
    struct symbolized_stacks stacks = stack_trie_peek(filter->trie);
    for (location_id id = arrlenu(filter->location_masks); id < stacks.location_count; id++) {
        zoom_mask mask = 0;
        for (size_t i = 0; i < zoom->depth; i++)
            mask |= (zoom->filters[i].id == symbolized_stacks_get_function(&stacks, id)->id) << i;
        arrput(filter->location_masks, mask);
    }
    for (path_id id = arrlenu(filter->path_masks); id <= path; id++) {
        struct stack_path node = stacks.paths[id];
        zoom_mask callers = node.callers == ID_NONE ? 0 : filter->path_masks[node.callers];
        arrput(filter->path_masks, callers | filter->location_masks[node.location]);
    }
    return filter->path_masks[path];
}

// The whole stack is symbolized only for a filter that needs it.
static bool evaluate_cell(struct filter_cache *filter, cell_id cell)
{
    const struct scope *scope = &filter->scope;
    const struct snapshot *snapshot = filter->trie->symbols->snapshot;
    stack_id stack = snapshot->cells[cell].stack;
    struct symbolized_stacks stacks;
    struct key_context context = {snapshot, &stacks, scope, nullptr};
    if (scope->comms &&
        !is_listed(scope->comms,
                   snapshot_get_label(snapshot, &snapshot->cells[cell], LABEL_COMM).text))
        return false;
    for (size_t i = 0; i < scope->zoom.depth; i++) {
        const struct filter *zoom = &scope->zoom.filters[i];
        bool is_sample_key = zoom->kind == FILTER_KEY && !key_is_of_location(zoom->key);
        bool needs_path =
            zoom->kind == FILTER_THROUGH || (is_sample_key && zoom->key == KEY_PARENT);
        path_id path = needs_path ? stack_trie_get_path(filter->trie, stack) : ID_NONE;
        stacks = stack_trie_peek(filter->trie);
        if (is_sample_key && key_get_sample_value(&context, zoom->key, cell, path).id != zoom->id)
            return false;
        if (zoom->kind == FILTER_THROUGH && !(get_path_mask(filter, path) >> i & 1))
            return false;
    }
    frame_id frame = frame_mode_find_leaf(scope->frames, snapshot, stack);
    location_id leaf = symbol_cache_get_locations(filter->trie->symbols, frame).ids[0];
    stacks = stack_trie_peek(filter->trie);
    for (location_id id = arrlenu(filter->locations); id <= leaf; id++)
        arrput(filter->locations, filter_includes_location(&context, id));
    return filter->locations[leaf];
}

bool filter_cache_evaluate_cell(struct filter_cache *filter, cell_id cell)
{
    arrfit(filter->cells, filter->trie->symbols->snapshot->cell_count);
    if (filter->cells[cell] == FILTER_UNEVALUATED)
        filter->cells[cell] = evaluate_cell(filter, cell) ? FILTER_INCLUDED : FILTER_EXCLUDED;
    return filter->cells[cell] == FILTER_INCLUDED;
}
