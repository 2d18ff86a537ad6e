#include "agg/query/table/aggregation.h"

static constexpr call_index PREFETCH_DISTANCE = 16;

// A class, while one group is summed. A call tree node touches only this, and not the class's row.
struct class_state {
    aggregation_row_id row_end; // Its row plus one. A row of an earlier group does not count.
    call_index subtree_end;     // Of the latest node that entered the class.
    call_index heaviest;        // Of those nodes.
    float heaviest_total;
    double total; // Of the profile's own event.
};

struct group_pass {
    struct aggregation *aggregation;
    struct class_state *classes;
    group_id group;
    aggregation_row_id first_row;
};

bool aggregation_has_callers(const struct sort_keys *keys)
{
    for (size_t i = 0; i < keys->count; i++)
        if (key_is_of_location(keys->keys[i]))
            return true;
    return false;
}

static void classify_locations(struct aggregation *aggregation)
{
    const struct symbolized_stacks *stacks = &aggregation->profile->stacks;
    struct key_context context = profile_get_key_context(aggregation->profile, nullptr);
    struct identity_table classes = {};
    if (sort_keys_have(&aggregation->keys, KEY_SYMBOL))
        identity_table_reserve(&classes, stacks->function_count);
    aggregation->class_by_location = ALLOC_TABLE(struct location_class, stacks->location_count);
    for (location_id location = 0; location < stacks->location_count; location++) {
        struct key_hash hash = key_hash_location(&context, &aggregation->keys, location);
        uint32_t class = identity_table_intern(&classes, hash.all);
        if (class == arrlenu(aggregation->class_hashes))
            arrput(aggregation->class_hashes, hash);
        bool has_total = aggregation->tree &&
                         !symbolized_stacks_get_function(stacks, location)->is_marker &&
                         filter_includes_location(&context, location);
        aggregation->class_by_location[location] = (struct location_class){class, has_total};
    }
    identity_table_deinit(&classes);
}

static void add_row(const struct group_pass *pass, uint32_t class)
{
    struct aggregation *aggregation = pass->aggregation;
    arrput(aggregation->rows, ((struct aggregation_row){.group = pass->group, .class = class}));
    pass->classes[class] =
        (struct class_state){.row_end = (aggregation_row_id)arrlenu(aggregation->rows)};
    for (size_t member = 0; member < aggregation->member_count; member++)
        arrput(aggregation->totals, 0);
}

static inline aggregation_row_id intern_row(const struct group_pass *pass, uint32_t class)
{
    if (pass->classes[class].row_end <= pass->first_row)
        add_row(pass, class);
    return pass->classes[class].row_end - 1;
}

static void add_total(struct aggregation *aggregation, aggregation_row_id row, size_t member,
                      double period)
{
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): add_row has added the row's totals.
    aggregation->totals[row * aggregation->member_count + member] += period;
}

static void add_extras(const struct aggregation *aggregation, const struct profile_entry *entry,
                       double *extras)
{
    const struct snapshot *snapshot = aggregation->profile->snapshot;
    const struct label_set *labels = snapshot->sample_labels[snapshot->cells[entry->cell].labels];
    extras[SUM_MODES + label_set_get(labels, LABEL_MODE).number] += entry->period;
    int64_t parallelism = label_set_get(labels, LABEL_PARALLELISM).number;
    extras[SUM_LATENCY] += parallelism > 1 ? entry->period / (double)parallelism : entry->period;
    if (aggregation->stride < aggregation->member_count * SUMS_PER_MEMBER + SUM_EXTRAS_END)
        return;
    for (int i = 0; i < WEIGHT_COUNT; i++)
        extras[SUM_WEIGHTS + i] +=
            entry->samples * (double)label_set_get(labels, LABEL_WEIGHT1 + i).number;
    extras[SUM_MEM_OPS + label_set_get(labels, LABEL_MEM_OP).number] += entry->samples;
    extras[SUM_MEM_LEVELS + label_set_get(labels, LABEL_MEM_LEVEL).number] += entry->samples;
    extras[SUM_MEM_SNOOPS + label_set_get(labels, LABEL_MEM_SNOOP).number] += entry->samples;
    extras[SUM_MEM_TLBS + label_set_get(labels, LABEL_MEM_TLB).number] += entry->samples;
}

static void add_entry(const struct group_pass *pass, entry_id id)
{
    struct aggregation *aggregation = pass->aggregation;
    const struct profile_entry *entry = &aggregation->profile->entries[id];
    struct location_class class = aggregation->class_by_location[entry->location];
    aggregation_row_id row_id = intern_row(pass, class.class);
    struct aggregation_row *row = &aggregation->rows[row_id];
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): intern_row has added the row.
    if (!row->sums) {
        row->sums = aggregation->sums_count++;
        arrfit(aggregation->sums, aggregation->sums_count * aggregation->stride);
    }
    aggregation->sums_by_entry[id] = row->sums;
    if ((float)entry->period >= row->heaviest_period) {
        row->heaviest = id;
        row->location = entry->location;
        row->heaviest_period = (float)entry->period;
    }

    double *sums = &aggregation->sums[row->sums * aggregation->stride];
    sums[entry->member * SUMS_PER_MEMBER + SUM_SELF] += entry->period;
    sums[entry->member * SUMS_PER_MEMBER + SUM_COUNTED_PERIOD] += entry->counted_period;
    sums[entry->member * SUMS_PER_MEMBER + SUM_SAMPLES] += entry->samples;
    if (!class.has_total)
        add_total(aggregation, row_id, entry->member, entry->period);
    if (!entry->member)
        add_extras(aggregation, entry, sums + aggregation->member_count * SUMS_PER_MEMBER);
}

// A stack counts for a row where it first enters the row's class, so recursion counts once.
static void sum_class_totals(const struct group_pass *pass)
{
    struct aggregation *aggregation = pass->aggregation;
    const struct grouped_call_tree *tree = aggregation->tree;
    const struct call_tree_node *nodes = tree->tree.nodes;
    const struct location_class *class_by_location = aggregation->class_by_location;
    call_index group_node = tree->node_by_group[pass->group], end = nodes[group_node].end;
    for (call_index node = group_node + 1; node < end; node++) {
        if (node + 2 * PREFETCH_DISTANCE < end) {
            __builtin_prefetch(&class_by_location[nodes[node + 2 * PREFETCH_DISTANCE].location]);
            location_id later = nodes[node + PREFETCH_DISTANCE].location;
            __builtin_prefetch(&pass->classes[class_by_location[later].class]);
        }
        struct location_class class = class_by_location[nodes[node].location];
        struct class_state *state = &pass->classes[class.class];
        if (!class.has_total || node < state->subtree_end)
            continue;
        aggregation_row_id row = intern_row(pass, class.class);
        state->subtree_end = nodes[node].end;
        state->total += nodes[node].total;
        // Without a branch, which would be unpredictable.
        call_index mask = -(call_index)((float)nodes[node].total >= state->heaviest_total);
        state->heaviest = (node & mask) | (state->heaviest & ~mask);
        state->heaviest_total = MAX(state->heaviest_total, (float)nodes[node].total);
        for (size_t member = 1; member < aggregation->member_count; member++)
            add_total(aggregation, row, member, tree->member_totals[member][node]);
    }
}

static void copy_class_totals(const struct group_pass *pass)
{
    struct aggregation *aggregation = pass->aggregation;
    for (aggregation_row_id id = pass->first_row; id < arrlenu(aggregation->rows); id++) {
        struct aggregation_row *row = &aggregation->rows[id];
        const struct class_state *state = &pass->classes[row->class];
        add_total(aggregation, id, 0, state->total);
        if (!row->sums) {
            row->heaviest = state->heaviest;
            row->location = aggregation->tree->tree.nodes[state->heaviest].location;
        }
    }
}

static void prefetch_entries_after(const struct group_pass *pass, uint32_t index)
{
    const struct aggregation *aggregation = pass->aggregation;
    const struct profile_entry *entries = aggregation->profile->entries;
    const entry_id *later = aggregation->grouping->entries + index;
    if (index + 3 * PREFETCH_DISTANCE >= aggregation->profile->entry_count)
        return;
    const struct location_class *class_by_location = aggregation->class_by_location;
    __builtin_prefetch(&entries[later[3 * PREFETCH_DISTANCE]].location);
    __builtin_prefetch(&class_by_location[entries[later[2 * PREFETCH_DISTANCE]].location]);
    __builtin_prefetch(
        &pass->classes[class_by_location[entries[later[PREFETCH_DISTANCE]].location].class]);
}

static void sum_groups(struct aggregation *aggregation)
{
    const struct grouping *grouping = aggregation->grouping;
    struct key_context context = profile_get_key_context(aggregation->profile, nullptr);
    AUTO_FREE struct class_state *classes =
        ALLOC_ZEROED_TABLE(struct class_state, arrlenu(aggregation->class_hashes));
    for (group_id group = 0; group < grouping->count; group++) {
        struct group_pass pass = {aggregation, classes, group, arrlenu(aggregation->rows)};
        for (uint32_t i = grouping->starts[group]; i < grouping->starts[group + 1]; i++) {
            prefetch_entries_after(&pass, i);
            add_entry(&pass, grouping->entries[i]);
        }
        if (aggregation->tree) {
            sum_class_totals(&pass);
            copy_class_totals(&pass);
        }
        const struct profile_entry *entry =
            &aggregation->profile->entries[grouping->heaviest[group]];
        arrput(aggregation->group_hashes,
               key_hash_sample(&context, &aggregation->keys, entry->cell, entry->path));
    }
}

void aggregation_init(struct aggregation *aggregation, const struct sort_keys *keys,
                      const struct grouping *grouping, const struct grouped_call_tree *tree)
{
    const struct profile *profile = grouping->profile;
    const struct event_info *event = profile_get_event(profile);
    *aggregation = (struct aggregation){
        .profile = profile,
        .grouping = grouping,
        .tree = tree,
        .keys = *keys,
        .has_functions = sort_keys_have(keys, KEY_SYMBOL) || sort_keys_have(keys, KEY_SYMOFF) ||
                         sort_keys_have(keys, KEY_SRCLINE),
        .sums_count = 1,
        .sums_by_entry = ALLOC_TABLE(sums_id, profile->entry_count),
        .member_count = profile->summary.member_count,
        .stride = profile->summary.member_count * SUMS_PER_MEMBER +
                  (event->has_weights || event->has_memory ? SUM_EXTRAS_END : SUM_WEIGHTS),
    };
    classify_locations(aggregation);
    // Growing this array would copy it.
    size_t row_count_max = arrlenu(aggregation->class_hashes) * grouping->count;
    arrsetcap(aggregation->sums,
              (MIN(row_count_max, profile->entry_count) + 1) * aggregation->stride);
    arrfit(aggregation->sums, aggregation->stride);
    sum_groups(aggregation);
    for (sums_id sums = 0; sums < aggregation->sums_count; sums++)
        aggregation->latency += aggregation_get_extras(aggregation, sums)[SUM_LATENCY];
}

void aggregation_deinit(struct aggregation *aggregation)
{
    arrfree(aggregation->rows);
    arrfree(aggregation->totals);
    arrfree(aggregation->sums);
    free(aggregation->sums_by_entry);
    free(aggregation->class_by_location);
    arrfree(aggregation->group_hashes);
    arrfree(aggregation->class_hashes);
}

static entry_id find_entry_for_key(const struct aggregation *aggregation,
                                   const struct aggregation_row *row, enum sort_key key)
{
    // A task keeps its id when it changes its name, so one group may hold several texts.
    bool has_several_texts = key == KEY_PID || key == KEY_TID;
    if (sort_keys_have(&aggregation->keys, key) && !(row->sums && has_several_texts))
        return aggregation->grouping->heaviest[row->group];
    return row->sums
               ? row->heaviest
               : grouped_call_tree_find_heaviest(aggregation->tree, row->group, row->heaviest);
}

struct key_value aggregation_get_key(const struct aggregation *aggregation, aggregation_row_id row,
                                     enum sort_key key, struct string_pool *texts)
{
    struct key_context context = profile_get_key_context(aggregation->profile, texts);
    if (key_is_of_location(key))
        return key_get_location_value(&context, key, aggregation->rows[row].location);
    const struct profile_entry *entry =
        &aggregation->profile
             ->entries[find_entry_for_key(aggregation, &aggregation->rows[row], key)];
    return key_get_sample_value(&context, key, entry->cell, entry->path);
}
