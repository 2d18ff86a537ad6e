#include "agg/query/symbolize/symbol_cache.h"

#include "base/text.h"
#include "symbols/object.h"

struct cached_object {
    struct object *object; // nullptr for addresses outside all mappings.
    uint32_t name;         // In `strings`.
    uint32_t version;
    bool has_changed;
    bool is_rebuilt;
};

static void pattern_init(struct function_pattern *pattern, const char *text)
{
    pattern->is_set = text && regcomp(&pattern->compiled, text, REG_EXTENDED | REG_NOSUB) == 0;
}

static void pattern_deinit(struct function_pattern *pattern)
{
    if (pattern->is_set)
        regfree(&pattern->compiled);
}

static bool pattern_matches(const struct function_pattern *pattern, const struct function *function)
{
    return pattern->is_set &&
           (regexec(&pattern->compiled, function->name, 0, nullptr, 0) == 0 ||
            (function->base_name &&
             regexec(&pattern->compiled, function->base_name, 0, nullptr, 0) == 0));
}

// The id that an ambiguous function has in a build where its name is unique.
static identity get_base_id(const struct function *function)
{
    return identity_join(function->dso_id,
                         identity_of_text(function->base_name) + function->in_kernel);
}

void symbol_cache_find_renamed_functions(const struct symbol_cache *cache,
                                         const struct symbol_cache *other,
                                         struct identity_table *base_ids)
{
    for (function_id id = 0; id < cache->function_ids.index.count; id++) {
        if (!cache->functions[id].base_name)
            continue;
        identity base_id = get_base_id(&cache->functions[id]);
        function_id match = identity_table_find(&other->function_ids, base_id);
        if (match != ID_NONE && !other->functions[match].base_name &&
            !other->functions[match].is_inlined)
            identity_table_intern(base_ids, base_id);
    }
}

identity *symbol_cache_find_rebuilt_objects(const struct snapshot *snapshot,
                                            const struct snapshot *baseline)
{
    struct identity_table seen = {}, names = {}, builds = {};
    identity *rebuilt = nullptr;
    for (const struct snapshot *each = snapshot; each;
         each = each == baseline ? nullptr : baseline) {
        for (const struct frame *frame = each->frames; frame < each->frames + each->frame_count;
             frame++) {
            uint32_t seen_count = seen.index.count, name_count = names.index.count,
                     build_count = builds.index.count;
            if (!frame->object ||
                identity_table_intern(&seen, (uintptr_t)frame->object) < seen_count)
                continue;
            const struct object_info *info = object_get_info(frame->object);
            identity name = identity_of_text(info->name);
            identity build = XXH3_64bits_withSeed(info->build_id.bytes, info->build_id.size, name);
            if (info->build_id.size && identity_table_intern(&builds, build) == build_count &&
                identity_table_intern(&names, name) < name_count)
                arrput(rebuilt, name);
        }
    }
    identity_table_deinit(&seen);
    identity_table_deinit(&names);
    identity_table_deinit(&builds);
    return rebuilt;
}

// The cache's snapshot keeps its store alive, so no other store can have the same address.
identity symbol_cache_get_key(const struct snapshot *snapshot, const struct scope *scope,
                              const identity *merged_ids)
{
    identity callees = scope->ignore_callees ? identity_of_text(scope->ignore_callees) : 0;
    identity parent = scope->parent ? identity_of_text(scope->parent) : 0;
    identity naming = identity_join(callees, parent) + scope->lines;
    for (size_t i = 0; i < arrlenu(merged_ids); i++)
        naming += merged_ids[i];
    return identity_join(naming, (uintptr_t)snapshot->resources);
}

void symbol_cache_init(struct symbol_cache *cache, struct snapshot *snapshot,
                       const struct scope *scope, const identity *merged_ids)
{
    *cache = (struct symbol_cache){
        .snapshot = snapshot_ref(snapshot), .inlines = scope->inlines, .lines = scope->lines};
    for (size_t i = 0; i < arrlenu(merged_ids); i++)
        identity_table_intern(&cache->merged_ids, merged_ids[i]);
    pattern_init(&cache->ignore_callees, scope->ignore_callees);
    pattern_init(&cache->parent, scope->parent);
}

void symbol_cache_deinit(struct symbol_cache *cache)
{
    pattern_deinit(&cache->ignore_callees);
    pattern_deinit(&cache->parent);
    string_pool_deinit(&cache->strings);
    arena_deinit(&cache->lookup_strings);
    identity_table_deinit(&cache->function_ids);
    identity_table_deinit(&cache->object_ids);
    shared_block_unref(cache->functions);
    location_table_deinit(&cache->locations);
    identity_table_deinit(&cache->merged_ids);
    arrfree(cache->objects);
    arrfree(cache->frames);
    arrfree(cache->inline_locations);
    snapshot_unref(cache->snapshot);
}

static uint32_t intern_clean(struct symbol_cache *cache, const char *raw)
{
    AUTO_FREE char *clean = text_is_clean(raw) ? nullptr : text_clean(raw);
    return string_pool_intern(&cache->strings, clean ?: raw);
}

static uint32_t intern_object(struct symbol_cache *cache, struct frame frame)
{
    uint32_t id = identity_table_intern(&cache->object_ids, (uintptr_t)frame.object);
    if (id == arrlenu(cache->objects)) {
        struct cached_object object = {
            .object = frame.object,
            .name = intern_clean(cache, frame_get_object_name(frame)),
            .version = frame.object ? object_get_version(frame.object) : 0,
        };
        identity name = identity_of_text(frame_get_object_name(frame));
        object.is_rebuilt = identity_table_find(&cache->merged_ids, name) != ID_NONE;
        arrput(cache->objects, object);
    }
    return id;
}

// Profiles read the block on other threads, so an existing element is changed in a copy.
static void store_function(struct symbol_cache *cache, function_id id, bool is_new,
                           struct function function)
{
    function.ignores_callers = pattern_matches(&cache->ignore_callees, &function);
    function.matches_parent = pattern_matches(&cache->parent, &function);
    bool is_full = id == cache->function_capacity;
    if (is_full)
        cache->function_capacity = 2 * id + 64;
    if (is_full || !is_new)
        cache->functions = shared_block_grow(
            cache->functions, (cache->function_ids.index.count - is_new) * sizeof function,
            cache->function_capacity * sizeof function);
    cache->functions[id] = function;
}

// `inlined_name` is that of a function inlined into the symbol, or nullptr for the symbol itself.
static function_id intern_function(struct symbol_cache *cache, frame_id frame_index,
                                   const struct lookup_symbol *symbol, const char *inlined_name)
{
    struct frame frame = cache->snapshot->frames[frame_index];
    const char *raw = inlined_name ?: symbol->name;
    AUTO_FREE char *unnamed = raw ? nullptr : frame_format_unnamed(frame, symbol);
    uint32_t name = intern_clean(cache, raw ?: unnamed);
    uint32_t dso = cache->objects[cache->frames[frame_index].object].name;
    struct function function = {
        .dso_id = cache->strings.identities.keys[dso],
        .name = cache->strings.texts[name],
        .dso = cache->strings.texts[dso],
        .object = frame.object,
        .start = symbol->start,
        .size = symbol->size,
        .in_kernel = frame_is_in_kernel(frame),
        .is_named = raw,
        .is_inlined = inlined_name,
        .is_marker = frame_is_marker(frame),
    };
    if (symbol->base_name && !inlined_name) {
        uint32_t base_name = intern_clean(cache, symbol->base_name);
        function.base_name = cache->strings.texts[base_name];
        if (identity_table_find(&cache->merged_ids, get_base_id(&function)) != ID_NONE) {
            name = base_name;
            function.name = function.base_name;
        }
    }
    function.name_id = cache->strings.identities.keys[name] + function.in_kernel;
    if (frame.kind == FRAME_KIND_RUNTIME && frame.object) {
        function.language = object_get_info(frame.object)->language;
        function.has_source_file = *object_get_info(frame.object)->path != '[';
        // Many files have a function called `run` or `<module>`.
        if (function.has_source_file)
            function.name_id = identity_join(function.name_id, function.dso_id);
    }
    function.id = identity_join(function.dso_id, function.name_id);

    function_id new_id = cache->function_ids.index.count;
    function_id id = identity_table_intern(&cache->function_ids, function.id);
    if (id == new_id || (!inlined_name && cache->functions[id].is_inlined))
        store_function(cache, id, id == new_id, function);
    return id;
}

static location_id intern_location(struct symbol_cache *cache, function_id function,
                                   const struct lookup_frame *source, bool is_inlined)
{
    struct source_location location = {.function = function,
                                       .is_named = cache->functions[function].is_named,
                                       .is_inlined = is_inlined};
    if (cache->lines && source->file) {
        uint32_t file = intern_clean(cache, source->file);
        location.file = cache->strings.texts[file];
        location.line = source->line;
    }
    return location_table_intern(&cache->locations, location);
}

// Fills `locations`, innermost first, and all of the cached frame but its `locations`.
static void look_up_frame(struct symbol_cache *cache, frame_id id,
                          location_id locations[INLINE_DEPTH_MAX])
{
    struct frame frame = cache->snapshot->frames[id];
    struct cached_frame *cached = &cache->frames[id];
    struct arena *strings = &cache->lookup_strings;
    arena_reset(strings);
    cached->object = intern_object(cache, frame);
    struct lookup_symbol symbol;
    cached->is_pending = frame_find_symbol(frame, &symbol, strings) == LOOKUP_PENDING;
    symbol.is_lump |= cache->objects[cached->object].is_rebuilt;
    function_id outer = intern_function(cache, id, &symbol, nullptr);

    __attribute__((uninitialized)) struct lookup_source source;
    source.depth = 0;
    if (frame.object && (cache->inlines || cache->lines))
        cached->is_pending |=
            object_find_source(frame.object, frame.offset, &source, strings) == LOOKUP_PENDING;
    if (!source.depth)
        source.frames[source.depth++] = (struct lookup_frame){};

    // Without inlined frames the line is still the innermost one, as addr2line gives it.
    size_t inline_count = cache->inlines ? source.depth - 1 : 0;
    for (size_t i = 0; i < inline_count; i++) {
        function_id function =
            intern_function(cache, id, &symbol, source.frames[i].function ?: "[inlined]");
        locations[i] = intern_location(cache, function, &source.frames[i], true);
    }
    locations[inline_count] = intern_location(cache, outer, &source.frames[inline_count], false);
    cached->location_count = (uint8_t)(inline_count + 1);
    cache->has_pending_names |= cached->is_pending;
}

bool symbol_cache_resolve_frame(struct symbol_cache *cache, frame_id frame)
{
    struct cached_frame *cached = &cache->frames[frame];
    size_t old_count = cached->location_count;
    location_id locations[INLINE_DEPTH_MAX];
    look_up_frame(cache, frame, locations);
    size_t size = cached->location_count * sizeof *locations;
    if (cached->location_count > MAX(old_count, 1))
        cached->locations = (uint32_t)arraddnindex(cache->inline_locations, cached->location_count);
    location_id *stored = cached->location_count > 1 ? &cache->inline_locations[cached->locations]
                                                     : &cached->locations;
    bool has_changed = cached->location_count != old_count || memcmp(stored, locations, size) != 0;
    memcpy(stored, locations, size);
    return has_changed;
}

// Returns whether any has changed.
static bool update_object_versions(struct symbol_cache *cache)
{
    bool has_changed = false;
    for (size_t i = 0; i < arrlenu(cache->objects); i++) {
        struct cached_object *object = &cache->objects[i];
        uint32_t version = object->object ? object_get_version(object->object) : 0;
        object->has_changed = version != object->version;
        object->version = version;
        has_changed |= object->has_changed;
    }
    return has_changed;
}

// For when inlined frames have just been turned on or off.
static bool may_have_inlines(struct symbol_cache *cache, frame_id id)
{
    struct frame frame = cache->snapshot->frames[id];
    if (!cache->inlines || !frame.object || frame.kind == FRAME_KIND_IMPORTED ||
        frame.kind == FRAME_KIND_RUNTIME)
        return cache->frames[id].location_count > 1;
    __attribute__((uninitialized)) struct lookup_source source;
    arena_reset(&cache->lookup_strings);
    return object_find_source(frame.object, frame.offset, &source, &cache->lookup_strings) ==
               LOOKUP_PENDING ||
           source.depth > 1;
}

// Returns whether a name is pending.
static bool request_address_names(struct symbol_cache *cache, const struct label_set *labels)
{
    bool is_pending = false;
    for (label_mask mask = labels->mask; mask;) {
        enum label_id label = label_mask_pop(&mask);
        union label_value value = label_set_get(labels, label);
        struct lookup_symbol symbol;
        AUTO_FREE char *name = nullptr;
        arena_reset(&cache->lookup_strings);
        if (label_descriptors[label].type == LABEL_TYPE_CODE_ADDRESS)
            is_pending |= frame_find_symbol(*value.address, &symbol, &cache->lookup_strings) ==
                          LOOKUP_PENDING;
        else if (label_descriptors[label].type == LABEL_TYPE_DATA_ADDRESS && value.address->object)
            is_pending |= frame_format_variable(*value.address, &name) == LOOKUP_PENDING;
    }
    return is_pending;
}

// Branch ends and data addresses are in no stack, and are named only when a key needs them. This
// has the loader start on them. Returns whether names that were pending have all arrived.
static bool request_label_names(struct symbol_cache *cache, bool was_pending)
{
    bool is_pending = false;
    for (label_set_id id = cache->named_label_sets; id < cache->snapshot->sample_label_count;
         id++) {
        is_pending |= request_address_names(cache, cache->snapshot->sample_labels[id]);
        cache->named_label_sets += !is_pending;
    }
    cache->has_pending_names |= is_pending;
    return was_pending && !is_pending;
}

// For two snapshots of one store.
static bool has_all_ids_of(const struct snapshot *snapshot, const struct snapshot *other)
{
    return snapshot->frame_count >= other->frame_count &&
           snapshot->stack_count >= other->stack_count &&
           snapshot->cell_count >= other->cell_count &&
           snapshot->sample_label_count >= other->sample_label_count;
}

void symbol_cache_update(struct symbol_cache *cache, struct snapshot *snapshot,
                         const struct scope *scope)
{
    bool had_pending_labels =
        cache->has_pending_names && cache->named_label_sets < cache->snapshot->sample_label_count;
    if (has_all_ids_of(snapshot, cache->snapshot)) {
        snapshot_ref(snapshot);
        snapshot_unref(cache->snapshot);
        cache->snapshot = snapshot;
    }
    arrfit(cache->frames, cache->snapshot->frame_count);

    bool toggles_inlines = cache->inlines != scope->inlines;
    bool may_be_stale =
        update_object_versions(cache) || cache->has_pending_names || toggles_inlines;
    cache->inlines = scope->inlines;
    cache->has_pending_names = false;
    bool has_changed = request_label_names(cache, had_pending_labels);
    for (frame_id frame = 0; may_be_stale && frame < arrlenu(cache->frames); frame++) {
        const struct cached_frame *cached = &cache->frames[frame];
        if (cached->location_count &&
            (cached->is_pending || cache->objects[cached->object].has_changed ||
             (toggles_inlines && may_have_inlines(cache, frame))))
            has_changed |= symbol_cache_resolve_frame(cache, frame);
    }
    cache->version += has_changed;
}
