#include "agg/query/annotate/hits.h"

#include <ctype.h>

struct leaf_sums {
    struct frame frame;
    path_id path; // Of one stack that ends in it.
    double period, samples;
};

// The sums of the profile's own event, by leaf frame. An stb_ds array.
static struct leaf_sums *sum_leaves(const struct profile *profile)
{
    const struct snapshot *snapshot = profile->snapshot;
    AUTO_FREE uint32_t *leaf_by_frame = ALLOC_ARRAY(uint32_t, snapshot->frame_count); // Plus one.
    struct leaf_sums *leaves = nullptr;
    for (entry_id id = 0; id < profile->entry_count; id++) {
        const struct profile_entry *entry = &profile->entries[id];
        frame_id frame = frame_mode_find_leaf(profile->scope.frames, snapshot,
                                              snapshot->cells[entry->cell].stack);
        if (entry->member)
            continue;
        if (!leaf_by_frame[frame]) {
            arrput(leaves, ((struct leaf_sums){snapshot->frames[frame], entry->path, 0, 0}));
            leaf_by_frame[frame] = (uint32_t)arrlenu(leaves);
        }
        leaves[leaf_by_frame[frame] - 1].period += entry->period;
        leaves[leaf_by_frame[frame] - 1].samples += entry->samples;
    }
    return leaves;
}

static int compare_hits(const void *left, const void *right)
{
    return COMPARE(((const struct hit *)left)->offset, ((const struct hit *)right)->offset);
}

struct function_hits hits_find_in_range(const struct profile *profile, struct object *object,
                                        file_offset start, uint64_t size)
{
    struct function_hits found = {object, start, size, nullptr};
    AUTO_ARRAY struct leaf_sums *leaves = sum_leaves(profile);
    for (size_t i = 0; i < arrlenu(leaves); i++) {
        struct frame frame = leaves[i].frame;
        if (frame.object == object && frame.offset - start < size)
            arrput(found.hits, ((struct hit){frame.offset, leaves[i].period, leaves[i].samples}));
    }
    arrsort(found.hits, compare_hits);
    return found;
}

// Whether the path's leaf frame is in `function`, or in code that was inlined into it.
static bool leaf_is_in_function(const struct symbolized_stacks *stacks, path_id path,
                                identity function)
{
    for (; path != ID_NONE; path = stacks->paths[path].callers) {
        if (symbolized_stacks_get_leaf(stacks, path)->id == function)
            return true;
        if (!stacks->locations[stacks->paths[path].location].is_inlined)
            break;
    }
    return false;
}

// Two builds of a library, or two static functions, may share a name.
struct function_copy {
    struct function_hits hits;
    double period;
};

static void add_to_copy(struct function_copy **copies, const struct leaf_sums *leaf)
{
    struct frame frame = leaf->frame;
    AUTO_ARENA struct arena strings = {};
    struct lookup_symbol symbol;
    frame_find_symbol(frame, &symbol, &strings);
    size_t index = 0;
    while (index < arrlenu(*copies) &&
           ((*copies)[index].hits.object != frame.object ||
            ((*copies)[index].hits.start != symbol.start && !symbol.is_lump)))
        index++;
    if (index == arrlenu(*copies))
        arrput(*copies,
               ((struct function_copy){{frame.object, symbol.start, symbol.size, nullptr}, 0}));
    struct function_copy *copy = &(*copies)[index];
    copy->period += leaf->period;
    arrput(copy->hits.hits, ((struct hit){frame.offset, leaf->period, leaf->samples}));
}

struct function_hits hits_find_in_function(const struct profile *profile, identity function)
{
    const struct function *known = profile_find_function(profile, function);
    if (!known)
        return (struct function_hits){};
    AUTO_ARRAY struct leaf_sums *leaves = sum_leaves(profile);
    AUTO_ARRAY struct function_copy *copies = nullptr;
    bool has_inlined_leaf = false;
    for (size_t i = 0; i < arrlenu(leaves); i++) {
        const struct symbolized_stacks *stacks = &profile->stacks;
        if (!leaves[i].frame.object || !leaf_is_in_function(stacks, leaves[i].path, function))
            continue;
        has_inlined_leaf |= stacks->locations[stacks->paths[leaves[i].path].location].is_inlined;
        add_to_copy(&copies, &leaves[i]);
    }

    struct function_copy heaviest = {{known->object, known->start, known->size, nullptr}, -1};
    for (size_t i = 0; i < arrlenu(copies); i++) {
        bool is_heavier = copies[i].period > heaviest.period;
        arrfree(*(is_heavier ? &heaviest.hits.hits : &copies[i].hits.hits));
        if (is_heavier)
            heaviest = copies[i];
    }
    struct function_hits found = heaviest.hits;
    // Around an inlined function, the rest of the function that holds it has samples too.
    if (has_inlined_leaf && found.size) {
        arrfree(found.hits);
        return hits_find_in_range(profile, found.object, found.start, found.size);
    }
    arrsort(found.hits, compare_hits);
    return found;
}

enum name_match : uint8_t { NAME_MATCH_NONE, NAME_MATCH_WORD, NAME_MATCH_EXACT };

static bool is_word_character(char character)
{
    return isalnum((unsigned char)character) || character == '_';
}

static enum name_match match_name(const char *full_name, const char *name)
{
    size_t length = strlen(name);
    for (const char *at = full_name; length && (at = strstr(at, name)); at++) {
        if (at == full_name &&
            (!at[length] || at[length] == '(' || strncmp(at + length, " (", 2) == 0))
            return NAME_MATCH_EXACT;
        if ((at == full_name || !is_word_character(at[-1])) && !is_word_character(at[length]))
            return NAME_MATCH_WORD;
    }
    return NAME_MATCH_NONE;
}

const struct function *hits_find_function(const struct profile *profile, const char *name)
{
    const struct symbolized_stacks *stacks = &profile->stacks;
    AUTO_FREE double *periods = ALLOC_ARRAY(double, stacks->function_count);
    AUTO_FREE bool *has_function = ALLOC_ARRAY(bool, stacks->function_count);
    AUTO_FREE bool *has_path = ALLOC_ARRAY(bool, stacks->path_count);
    for (entry_id id = 0; id < profile->entry_count; id++) {
        const struct profile_entry *entry = &profile->entries[id];
        periods[stacks->locations[entry->location].function] += entry->period;
        for (path_id path = entry->path; path != ID_NONE && !has_path[path];
             path = stacks->paths[path].callers)
            has_path[path] =
                has_function[stacks->locations[stacks->paths[path].location].function] = true;
    }

    function_id best = 0;
    enum name_match best_match = NAME_MATCH_NONE;
    for (function_id id = 0; id < stacks->function_count; id++) {
        enum name_match match =
            has_function[id] ? match_name(stacks->functions[id].name, name) : NAME_MATCH_NONE;
        if (match > best_match || (match && match == best_match && periods[id] > periods[best])) {
            best = id;
            best_match = match;
        }
    }
    return best_match ? &stacks->functions[best] : nullptr;
}

static int compare_objects(const void *left, const void *right)
{
    const struct object_hits *first = left, *second = right;
    return COMPARE(second->period, first->period) ?: strcmp(first->name, second->name);
}

struct object_hits *hits_sum_by_object(const struct profile *profile)
{
    AUTO_ARRAY struct leaf_sums *leaves = sum_leaves(profile);
    struct identity_table indexes = {};
    struct object_hits *objects = nullptr;
    for (size_t i = 0; i < arrlenu(leaves); i++) {
        struct object *object = leaves[i].frame.object;
        const struct function *function =
            symbolized_stacks_get_leaf(&profile->stacks, leaves[i].path);
        if (!object)
            continue;
        uint32_t index = identity_table_intern(&indexes, (uintptr_t)object);
        if (index == arrlenu(objects))
            arrput(objects, ((struct object_hits){object, function->dso, 0, 0}));
        objects[index].period += leaves[i].period;
        objects[index].unnamed_period += function->is_named ? 0 : leaves[i].period;
    }
    identity_table_deinit(&indexes);
    arrsort(objects, compare_objects);
    return objects;
}

static int compare_unnamed(const void *left, const void *right)
{
    const struct object_hits *first = left, *second = right;
    return COMPARE(second->unnamed_period, first->unnamed_period) ?: compare_objects(left, right);
}

struct object_hits *hits_list_unnamed_objects(const struct profile *profile)
{
    struct object_hits *objects = hits_sum_by_object(profile);
    arrsort(objects, compare_unnamed);
    while (arrlenu(objects) && !(arrlast(objects).unnamed_period > 0))
        (void)arrpop(objects);
    return objects;
}
