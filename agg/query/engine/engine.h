// Runs queries on snapshots. A query passes through stages:
//
//     symbol cache → stack trie → filter cache → profile → grouping → call tree → aggregation
//
// Each stage is cached under one key: the stage before it, and its own parameters. The stages of
// the last two distinct queries are kept. One thread at a time may use an engine; its results
// stay valid on another thread while it runs further queries.
#pragma once

#include "agg/query/aggregate/timeline.h"
#include "agg/query/table/order.h"

struct objects;
struct query_engine;

enum timeline_extent : uint8_t { TIMELINE_NONE, TIMELINE_INCREMENTAL, TIMELINE_COMPLETE };

struct query {
    struct snapshot *snapshot;
    struct scope scope;
    struct snapshot *baseline; // Or nullptr. It is seen through `scope`, but for the window.
    struct window baseline_window;

    // What the result has besides its profiles.
    bool needs_table;
    struct ranking ranking;
    bool needs_command_trees;
    bool needs_samples;
    enum timeline_extent timeline;

    // How long to wait for names that the loader of `objects` is still reading. 0 for not at all.
    nanos name_timeout;
    struct objects *objects;
};

struct query_result {
    const struct profile *profile;
    const struct profile *baseline; // nullptr unless the baseline has a comparable event.
    struct table *table;
    const struct grouped_call_tree *commands, *baseline_commands; // For flame.h.
    struct timeline timeline;
    bool has_pending_names; // The loader is still reading some, so a later query may name more.
    // For saving: the filter and the names of all the snapshot's cells, not only the profile's.
    // They are the engine's own, so use them on its thread.
    struct filter_cache *samples;

    struct query_stage **stages; // Private: references that keep all of the above alive.
};

struct query_engine *query_engine_create(void);
void query_engine_destroy(struct query_engine *engine); // Results outlive it.

// Returns false, with an empty result, once `*is_cancelled` is set; the caches keep their progress.
// `is_cancelled` may be nullptr.
bool query_engine_run(struct query_engine *engine, const struct query *query,
                      const atomic_bool *is_cancelled, struct query_result *result);
void query_result_deinit(struct query_result *result); // Leaves it empty. Accepts an empty one.

// Finds the event of `baseline` to compare with `event` of `run`: the same by name, or else one
// that measures the same thing.
bool query_find_baseline_event(const struct run_info *run, event_index event,
                               const struct run_info *baseline, event_index *found);
