#include "ui/batch.h"

#include "base/clock.h"
#include "ui/io/output.h"
#include "ui/io/signals.h"
#include "ui/present/format.h"

#include <poll.h>

// Timeouts for symbols.
static constexpr nanos PERIODIC_TIMEOUT = SECOND;
static constexpr nanos SINGLE_TIMEOUT = 120 * SECOND;
static constexpr nanos UNATTENDED_TIMEOUT = 10 * SECOND; // For downloads, without a terminal.

// A shorter first report would have too few samples to be meaningful.
static constexpr nanos FIRST_REPORT_MIN_DURATION = 100 * MILLISECOND;

struct batch {
    struct session *session;
    const struct options *options;
    struct messages *messages;
    struct export_context context;
    FILE *standard_output;
};

static void batch_init(struct batch *batch, struct session *session, nanos name_timeout)
{
    const struct options *options = session->options;
    *batch = (struct batch){
        .session = session,
        .options = options,
        .messages = session->messages,
        .context.view = options->view,
        .context.base_query = {.baseline = snapshot_ref(session->baseline),
                               .name_timeout = name_timeout,
                               .objects = session->sink.objects},
        .context.notices = session->sink.notices,
        .context.warnings = session->sink.notices,
        .standard_output = output_open_stream(STDOUT_FILENO, nullptr),
    };
    if (options->view.zero_each_refresh)
        batch->context.view.scope.window.half_life = 0;
}

static void batch_deinit(struct batch *batch)
{
    export_context_deinit(&batch->context);
    fclose(batch->standard_output);
}

// Waits for the histogram to change. Returns nullptr once the run is over or `end` has `events`.
static struct snapshot *wait_for_snapshot(const struct batch *batch, int end, short events)
{
    const struct session *session = batch->session;
    struct pollfd watched[] = {
        {.fd = session->signals, .events = POLLIN},
        {.fd = end, .events = events},
        {.fd = session->changed.descriptor, .events = POLLIN},
    };
    poll(watched, countof(watched), -1);
    if (watched[0].revents || watched[1].revents)
        return nullptr;
    wakeup_clear(&session->changed);
    struct snapshot *snapshot = histogram_take_snapshot(session->sink.histogram);
    if (!snapshot->run.has_ended)
        return snapshot;
    snapshot_unref(snapshot);
    return nullptr;
}

static void take_last_snapshot(struct batch *batch)
{
    session_stop_sampling(batch->session);
    export_set_snapshot(&batch->context, histogram_take_snapshot(batch->session->sink.histogram));
}

static const struct profile_summary *query_summary(struct batch *batch)
{
    export_query_summary(&batch->context, &(struct error){0}); // Nothing cancels it.
    return &batch->context.result.profile->summary;
}

static bool write_report(struct batch *batch, struct error *error)
{
    const struct options *options = batch->options;
    messages_clear_progress(batch->messages);
    if (options->output && !options->command && output_file_parse_descriptor(options->output) < 0)
        messages_show_progress(batch->messages, "writing %s", options->output);
    struct output_file file = {options->output, .may_overwrite = true};
    FILE *stream = batch->standard_output;
    bool ok = options->output ? exporter_save(options->exporter, file, &batch->context, error)
                              : exporter_write(options->exporter, stream, &batch->context, error) &&
                                    output_flush(stream, "standard output", error);
    messages_show_notices(batch->messages, batch->context.notices);
    if (!ok && !options->output && output_is_abandoned(STDOUT_FILENO))
        error->message[0] = 0;
    return ok;
}

// A function that has not been sampled yet may be by the next refresh.
static bool write_refresh(struct batch *batch, struct error *error)
{
    struct export_context *context = &batch->context;
    bool ok = write_report(batch, error);
    if (context->view.zero_each_refresh)
        context->view.scope.window.span.start = snapshot_get_span(context->base_query.snapshot).end;
    if (ok || !context->view.annotate || ferror(batch->standard_output) || !batch->session->sampler)
        return ok;
    notices_post(batch->context.notices, "annotate", "%s", error->message);
    messages_show_notices(batch->messages, batch->context.notices);
    notices_withdraw(batch->context.notices, "annotate");
    return true;
}

// The first slices are shorter than a refresh, and newly loaded symbols also signal a change.
static bool is_due(struct batch *batch, struct snapshot *snapshot, nanos last_end)
{
    struct span span = snapshot_get_span(snapshot);
    nanos elapsed = span.end - MAX(last_end, span.start);
    bool is_interval_over = elapsed > batch->options->sampling.refresh * 3 / 5;
    if (!is_interval_over && (last_end || elapsed < FIRST_REPORT_MIN_DURATION))
        return false;
    export_set_snapshot(&batch->context, snapshot_ref(snapshot));
    return is_interval_over || query_summary(batch)->samples_in_window;
}

bool batch_repeat(struct session *session, struct error *error)
{
    const struct options *options = session->options;
    struct batch batch;
    batch_init(&batch, session,
               options->symbols.debuginfod ? options->sampling.refresh / 4 : PERIODIC_TIMEOUT);
    bool ok = true;
    nanos last_end = 0;
    for (struct snapshot *snapshot;
         ok && (snapshot = wait_for_snapshot(&batch, STDOUT_FILENO, 0));) {
        if (is_due(&batch, snapshot, last_end)) {
            ok = write_refresh(&batch, error);
            last_end = snapshot_get_span(snapshot).end;
        }
        snapshot_unref(snapshot);
    }
    if (ok && !(last_end && signals_pending_stop())) {
        take_last_snapshot(&batch);
        ok = write_refresh(&batch, error);
    }
    batch_deinit(&batch);
    return ok || output_is_abandoned(STDOUT_FILENO); // That is how `stacktop | head` ends.
}

// A command has the terminal to itself.
static void show_progress(const struct batch *batch, struct span span)
{
    double done = clock_seconds(span_get_length(span));
    double total = clock_seconds(batch->options->sampling.duration);
    if (batch->options->command || (total && total < 2))
        return;
    if (total)
        messages_show_progress(batch->messages, "sampling: %.0f of %g s; Ctrl-C ends it early",
                               done, total);
    else
        messages_show_progress(batch->messages, "sampling: %.0f s; Ctrl-C writes the report", done);
}

// An exporter's own wait ignores signals, so downloads are waited for here.
static void wait_for_downloads(struct batch *batch)
{
    struct query query = export_make_query(&batch->context, batch->context.view.scope.event);
    query.needs_samples = true; // Requests the names of every event.
    query.name_timeout = MILLISECOND;
    export_run_query(&batch->context, &query, &(struct error){0});
    nanos deadline = clock_now() + (isatty(STDERR_FILENO) ? SINGLE_TIMEOUT : UNATTENDED_TIMEOUT);
    while (!objects_wait(query.objects, 100 * MILLISECOND, true)) {
        if (signals_pending_stop() || clock_now() > deadline) {
            notices_post(batch->context.notices, "downloads",
                         "debuginfod had not finished when the report was due, so names may be "
                         "missing; check DEBUGINFOD_URLS, or sample for longer");
            objects_wait(query.objects, SINGLE_TIMEOUT, false);
            batch->context.base_query.name_timeout = PERIODIC_TIMEOUT;
            return;
        }
        messages_show_progress(batch->messages,
                               "fetching debug files; Ctrl-C goes on without them");
    }
}

// Sampling can end before the command does: a set-user-ID program cannot be followed, for one.
// That is no reason to end the command, unless the time is up.
static void wait_for_command(const struct batch *batch, int command_exit, nanos start)
{
    struct pollfd watched[] = {
        {.fd = batch->session->signals, .events = POLLIN},
        {.fd = command_exit, .events = POLLIN},
    };
    nanos duration = batch->options->sampling.duration;
    struct timespec left = clock_timespec(MAX(0, start + duration - clock_now()));
    ppoll(watched, countof(watched), duration ? &left : nullptr, nullptr);
}

// The exit of a command is how its run is meant to end.
static void drop_exit_notice(const struct batch *batch)
{
    if (batch->options->sampling.target.command)
        notices_withdraw(batch->context.notices, SAMPLING_EXIT_TOPIC);
}

static void post_pruning_notice(struct batch *batch)
{
    if (batch->options->exporter->shows_pruned || !batch->options->histogram.budget)
        return;
    const struct event_sums *sums = query_summary(batch)->sums;
    if (sums->pruned.period > 0)
        notices_post(
            batch->context.notices, "pruned",
            "%s of the profile is a random subset of its stacks, reweighted to fit the memory cap; "
            "the figures are unbiased estimates, and a larger --max-memory makes them more precise",
            format_percent(100 * sums->pruned.period / sums->period).text);
}

bool batch_report(struct session *session, int command_exit, struct error *error)
{
    const struct options *options = session->options;
    struct batch batch;
    batch_init(&batch, session, SINGLE_TIMEOUT);
    drop_exit_notice(&batch);
    messages_show_notices(session->messages, session->sink.notices);
    nanos start = clock_now();
    struct snapshot *snapshot;
    while (session->sampler && (snapshot = wait_for_snapshot(&batch, command_exit, POLLIN))) {
        show_progress(&batch, snapshot_get_span(snapshot));
        snapshot_unref(snapshot);
    }
    if (command_exit >= 0)
        wait_for_command(&batch, command_exit, start);
    take_last_snapshot(&batch);
    drop_exit_notice(&batch);
    post_pruning_notice(&batch);
    if (options->symbols.debuginfod)
        wait_for_downloads(&batch);
    bool ok = write_report(&batch, error);
    if (ok && options->output && isatty(STDERR_FILENO))
        messages_print(session->messages, "wrote %s", options->output);
    batch_deinit(&batch);
    return ok;
}
