#include "agg/query/aggregate/grouping.h"

identity grouping_get_key(const struct sort_keys *keys)
{
    static_assert(KEY_COUNT <= 64, "the key has a bit for each sort key");
    identity bits = 0;
    for (size_t i = 0; i < keys->count; i++)
        bits |= (identity)!key_is_of_location(keys->keys[i]) << keys->keys[i];
    return bits;
}

// Fills `group_by_entry`, and returns the number of groups.
static group_id assign_groups(const struct profile *profile, const struct sort_keys *keys,
                              group_id *group_by_entry)
{
    bool is_by_task = true;
    for (size_t i = 0; i < keys->count; i++)
        is_by_task &= key_is_of_task(keys->keys[i]) || key_is_of_location(keys->keys[i]);

    const struct snapshot *snapshot = profile->snapshot;
    struct identity_table ids = {};
    struct key_context context = profile_get_key_context(profile, nullptr);
    AUTO_FREE uint32_t *group_by_task =
        ALLOC_ARRAY(uint32_t, snapshot->task_label_count); // Plus one.
    for (entry_id id = 0; id < profile->entry_count; id++) {
        const struct profile_entry *entry = &profile->entries[id];
        uint32_t *group = &group_by_task[entry->task];
        if (!is_by_task || !*group) {
            identity key = key_hash_sample(&context, keys, entry->cell, entry->path).all;
            *group = identity_table_intern(&ids, key) + 1;
        }
        group_by_entry[id] = *group - 1;
    }
    group_id count = ids.index.count;
    identity_table_deinit(&ids);
    return count;
}

void grouping_init(struct grouping *grouping, const struct profile *profile,
                   const struct sort_keys *keys)
{
    const struct profile_entry *entries = profile->entries;
    AUTO_FREE group_id *group_by_entry = ALLOC_TABLE(group_id, profile->entry_count);
    group_id count = assign_groups(profile, keys, group_by_entry);
    *grouping = (struct grouping){
        .profile = profile,
        .count = count,
        .entries = ALLOC_TABLE(entry_id, profile->entry_count),
        .starts = ALLOC_ZEROED_TABLE(uint32_t, count + 1),
        .heaviest = ALLOC_TABLE(entry_id, count),
    };
    for (entry_id id = 0; id < profile->entry_count; id++) {
        group_id group = group_by_entry[id];
        if (!grouping->starts[group]++ ||
            entries[id].period > entries[grouping->heaviest[group]].period)
            grouping->heaviest[group] = id;
    }
    for (group_id group = 0; group < count; group++)
        grouping->starts[group + 1] += grouping->starts[group];
    for (entry_id id = profile->entry_count; id--;)
        grouping->entries[--grouping->starts[group_by_entry[id]]] = id;
}

void grouping_deinit(struct grouping *grouping)
{
    free(grouping->entries);
    free(grouping->starts);
    free(grouping->heaviest);
}
