// The inputs of an export, and its queries. A context has an engine of its own and shares no
// mutable state with the screen, so any one thread may use it.
#pragma once

#include "agg/query/engine/engine.h"
#include "base/notices.h"
#include "ui/present/view.h"

// Reusing a context for a later snapshot is incremental.
struct export_context {
    // An export never modifies these, but the owner may between exports.
    struct view view;
    struct query base_query;      // Its snapshots, baseline_window, objects and name_timeout.
    struct notices *notices;      // Of the run. Reports include them.
    struct notices *warnings;     // Receives what applies only to this export.
    const atomic_bool *cancelled; // Or nullptr.

    // Zero these at first.
    struct query_engine *engine;
    struct query_result result; // Of the latest query.
    bool has_unnamed_notice;
};

// The context has a reference to each of its snapshots. This takes over the one to `snapshot`.
void export_set_snapshot(struct export_context *context, struct snapshot *snapshot);
void export_context_deinit(struct export_context *context); // Leaves it zero.

// The view's query for one event. The caller adds what it needs besides the profiles.
struct query export_make_query(const struct export_context *context, event_index event);

// Replaces `result`. Fails only if the export is cancelled.
bool export_run_query(struct export_context *context, const struct query *query,
                      struct error *error);

// Queries the view's own event, without a baseline and without waiting for names.
bool export_query_summary(struct export_context *context, struct error *error);

// The write functions in the table of exporters. Their caller checks the stream for write errors.
typedef bool export_writer(FILE *stream, struct export_context *context, struct error *error);

export_writer export_write_text, export_write_annotation_text;
export_writer export_write_json, export_write_annotation_json;
export_writer export_write_svg;
export_writer export_write_html;
