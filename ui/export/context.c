#include "ui/export/context.h"

#include "ui/present/unnamed_notice.h"

void export_set_snapshot(struct export_context *context, struct snapshot *snapshot)
{
    snapshot_unref(context->base_query.snapshot);
    context->base_query.snapshot = snapshot;
}

void export_context_deinit(struct export_context *context)
{
    query_result_deinit(&context->result);
    if (context->engine)
        query_engine_destroy(context->engine);
    snapshot_unref(context->base_query.snapshot);
    snapshot_unref(context->base_query.baseline);
    *context = (struct export_context){0};
}

struct query export_make_query(const struct export_context *context, event_index event)
{
    struct query query = context->base_query;
    query.scope = view_scope(&context->view);
    query.scope.event = event;
    query.ranking = context->view.ranking;
    return query;
}

bool export_run_query(struct export_context *context, const struct query *query,
                      struct error *error)
{
    if (!context->engine) {
        context->engine = query_engine_create();
        // Requests the baseline's names first, so that they load during the profile's query.
        struct query baseline = {query->baseline, .scope.window = query->baseline_window};
        if (query->baseline)
            query_engine_run(context->engine, &baseline, context->cancelled, &context->result);
    }
    query_result_deinit(&context->result);
    if (!query_engine_run(context->engine, query, context->cancelled, &context->result))
        return error_fail(error, "the export was cancelled");
    if (context->notices && !context->result.has_pending_names &&
        query->scope.event == context->view.scope.event)
        unnamed_notice_update(context->notices, context->result.profile,
                              &context->has_unnamed_notice);
    return true;
}

bool export_query_summary(struct export_context *context, struct error *error)
{
    struct query query = {context->base_query.snapshot, .scope = view_scope(&context->view)};
    return export_run_query(context, &query, error);
}
