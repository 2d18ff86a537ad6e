#include "ui/present/header.h"

#include "base/text.h"
#include "ui/present/format.h"
#include "ui/present/metric.h"
#include "ui/present/names.h"
#include "ui/present/segments.h"

#include <math.h>

static constexpr double MOSTLY_BLOCKED_BELOW = 25; // In CPU%.

// In a narrower header, longer labels would displace the user, kernel and idle shares.
static constexpr int LONG_LABELS_MIN_WIDTH = 110;

char *header_span(const struct snapshot *snapshot, struct span span)
{
    const struct run_info *run = &snapshot->run;
    nanos origin = snapshot_get_span(snapshot).start;
    if (run->wall_offset)
        return alloc_printf("%s-%s", format_time(run, span.start).text,
                            format_time(run, span.end).text);
    return alloc_printf("%s-%s", format_duration(span.start - origin).text,
                        format_duration(span.end - origin).text);
}

// After a move, the window may hold the waits of other processes too.
pid_t header_only_pid(const struct profile *profile)
{
    const struct event_info *event = profile_get_event(profile);
    return profile->summary.span.start >= event->moved_at ? event->only_pid : 0;
}

char *header_event(const struct profile *profile)
{
    const char *name = profile_get_event(profile)->name;
    pid_t pid = header_only_pid(profile);
    return pid ? alloc_printf("%s of pid %d", name, pid) : alloc_string(name);
}

static char *name_baseline(const struct view *view, const struct profile *baseline)
{
    const struct profile_summary *summary = &baseline->summary;
    if (view->baseline_file)
        return text_clean(basename(view->baseline_file));
    if (summary->span.end - summary->span.start < MILLISECOND && !summary->run->is_live)
        return alloc_string(summary->run->target);
    if (baseline->scope.window.half_life)
        return alloc_string(format_time(summary->run, summary->span.end).text);
    return header_span(baseline->snapshot, summary->span);
}

char *header_baseline(const struct view *view, const struct query_result *result)
{
    if (!result->baseline)
        return nullptr;
    AUTO_FREE char *name = name_baseline(view, result->baseline);
    bool is_by_share = profile_compares_by_share(result->profile, result->baseline);
    return alloc_printf("%s%s", name, is_by_share ? " (change in Self)" : "");
}

static void add_fact(struct segments *segments, int rank, const char *label, const char *value)
{
    struct line_buffer *line = segments_add(segments, rank);
    line_addf(line, STYLE_FAINT, "%s ", label);
    line_add(line, STYLE_PLAIN, value);
}

static void add_event(struct segments *segments, const struct header_input *header)
{
    const struct profile *profile = header->result->profile;
    const struct profile_summary *summary = &profile->summary;
    const struct event_info *event = profile_get_event(profile);
    struct formatted_value rate = format_rate(event);
    struct line_buffer *line = segments_add(segments, 9);
    AUTO_FREE char *name = header_event(profile);
    line_add_name(line, STYLE_STRONG, name, MAX(header->width / 2, 16));
    if (*rate.text)
        line_addf(line, STYLE_PLAIN, " %s", rate.text);
    if (header->timeline && summary->run->event_count > summary->member_count)
        line_addf(segments_add(segments, 5), STYLE_ACCENT, "Tab: %zu events",
                  summary->run->event_count);
}

static void add_title(struct line_buffer **lines, const struct header_input *header)
{
    const struct profile *profile = header->result->profile;
    const struct profile_summary *summary = &profile->summary;
    const struct run_info *run = summary->run;
    struct segments segments = {0};
    line_add(segments_add(&segments, 6), STYLE_KEY, "stacktop");
    if (header->state)
        line_addf(segments_add(&segments, SEGMENT_RANK_ALWAYS),
                  (struct style){.foreground = STYLE_COLOR_ORANGE, .bold = true, .reverse = true},
                  " %s ", header->state);
    line_add(segments_add(&segments, 3), STYLE_PLAIN, run->host);
    if (strcmp(run->target, "all CPUs") != 0)
        line_add_name(segments_add(&segments, 7), STYLE_STRONG, run->target, header->width / 3);
    if (run->cpu_count)
        line_addf(segments_add(&segments, 2), STYLE_PLAIN, "%u CPU%s", run->cpu_count,
                  run->cpu_count == 1 ? "" : "s");
    add_event(&segments, header);
    nanos duration = profile_get_duration(profile);
    if (profile->scope.window.half_life)
        add_fact(&segments, 4, "half-life", format_duration(profile->scope.window.half_life).text);
    else if (duration >= MILLISECOND)
        add_fact(&segments, 4, "over", format_duration(duration).text);

    struct formatted_value clock = format_time(run, summary->span.end);
    int clock_width = text_width(clock.text);
    bool to_the_right = header->timeline && header->width >= 60;
    if (!to_the_right)
        line_add(segments_add(&segments, 1), STYLE_PLAIN, clock.text);
    segments_flow(&segments, header->width - (to_the_right ? clock_width + 2 : 0), lines);
    if (to_the_right) {
        line_pad(&arrlast(*lines), STYLE_PLAIN, header->width - clock_width);
        line_add(&arrlast(*lines), STYLE_PLAIN, clock.text);
    }
}

static void line_add_cpu(struct line_buffer *line, const char *label, double percent)
{
    line_addf(line, STYLE_FAINT, "%s%s", line_width(line) ? "  " : "", label);
    line_addf(line, STYLE_PLAIN, " %.*f", percent > 0 && percent < 9.95, percent);
}

// What was not sampled is neither zero nor idle.
static void add_cpu(struct segments *segments, const struct profile_summary *summary,
                    struct metric metric, bool is_partial)
{
    const double *modes = summary->sums[0].busy_period;
    double scale = metric.time_percent_per_period;
    double user = modes[MODE_USER] * scale, kernel = modes[MODE_KERNEL] * scale;
    double guest = (modes[MODE_GUEST_USER] + modes[MODE_GUEST_KERNEL]) * scale;
    double busy = user + kernel + guest;
    double capacity = summary->run->is_system_wide ? 100.0 * summary->run->cpu_count : 0;
    struct line_buffer *line = segments_add(segments, SEGMENT_RANK_ALWAYS);
    line_addf(line, STYLE_FAINT, "%s ", metric.time_label);
    line_add(line, STYLE_STRONG, format_percent(busy).text);
    if (capacity)
        line_addf(line, STYLE_FAINT, " of %.0f", capacity);
    line = segments_add(segments, 3);
    if (user > 0 || !is_partial)
        line_add_cpu(line, "user", user);
    if (kernel > 0 || !is_partial)
        line_add_cpu(line, "kernel", kernel);
    if (guest > 0)
        line_add_cpu(line, "guest", guest);
    if (capacity && !is_partial)
        line_add_cpu(segments_add(segments, 2), "idle", fmax(capacity - busy, 0));
}

static void add_activity(struct segments *segments, const struct profile *profile)
{
    const struct profile_summary *summary = &profile->summary;
    const struct event_sums *sums = &summary->sums[0];
    struct metric metric = metric_describe(profile);
    bool is_time = !isnan(metric.time_percent_per_period);
    if (is_time && metric.kind == VALUE_CPU_TIME) {
        add_cpu(segments, summary, metric, profile_get_event(profile)->is_partial);
        return;
    }
    struct line_buffer *line = segments_add(segments, SEGMENT_RANK_ALWAYS);
    if (is_time) {
        line_addf(line, STYLE_STRONG, "%.2f",
                  sums->all_period * metric.time_percent_per_period / 100);
        line_add(line, STYLE_FAINT, " threads on average");
        return;
    }
    bool has_rate = metric.has_rate && summary->seconds > 0 &&
                    (summary->run->is_live || summary->run->wall_offset);
    double value = sums->all_period / (has_rate ? summary->seconds : 1);
    bool is_duration = profile_get_event(profile)->type.unit == UNIT_NANOSECONDS;
    const char *unit = is_duration ? "s" : metric.unit;
    if (is_duration)
        line_addf(line, STYLE_STRONG, "%.3g", value / SECOND);
    else
        line_add(line, STYLE_STRONG, format_count(value).text);
    line_addf(line, STYLE_FAINT, "%s%s %s", *unit ? " " : "", unit,
              has_rate ? "a second" : "in all");
}

// A share under 1% is shown too, but is among the first segments dropped for lack of width.
static void add_shortfall(struct segments *segments, const char *label, double part, double total)
{
    double percent = fmin(100 * part / total, 100);
    if (percent >= 1 && part > 0)
        line_addf(segments_add(segments, SEGMENT_RANK_ALWAYS), STYLE_WARNING, "%s %s", label,
                  format_percent(percent).text);
    else if (percent >= 0.005 && part > 0)
        add_fact(segments, 5, label, format_percent(percent).text);
}

static void add_stacks(struct segments *segments, const struct event_sums *sums, int width)
{
    double truncated = sums->period > 0 ? 100 * sums->truncated.period / sums->period : 0;
    struct formatted_value complete = format_value("%.0f%%", floor(100.05 - truncated));
    if (truncated >= 10)
        add_shortfall(segments, "truncated", sums->truncated.period, sums->period);
    else
        add_fact(segments, truncated >= 1 ? SEGMENT_RANK_ALWAYS : 6,
                 width >= LONG_LABELS_MIN_WIDTH ? "complete stacks" : "stacks", complete.text);
}

static void add_losses(struct segments *segments, const struct profile *profile)
{
    const struct profile_summary *summary = &profile->summary;
    double lost = (double)summary->counts.lost;
    if (lost > 0)
        line_addf(segments_add(segments, SEGMENT_RANK_ALWAYS), STYLE_WARNING, "lost %s (%s)",
                  format_count(lost).text,
                  format_percent(100 * lost / (lost + (double)summary->samples_in_window)).text);
    else if (summary->lost_in_all)
        line_addf(segments_add(segments, 6), STYLE_PLAIN, "lost %s at other times",
                  format_count((double)summary->lost_in_all).text);
    else
        add_fact(segments, 4, "lost", "0");
    nanos sampled = summary->counts.cpu_time;
    if (!sampled)
        sampled = profile_get_duration(profile) * MAX(summary->run->cpu_count, 1);
    add_shortfall(segments, "throttled", (double)summary->counts.throttled, (double)sampled);
}

static void add_figures(struct line_buffer **lines, const struct header_input *header)
{
    const struct profile *profile = header->result->profile;
    const struct profile_summary *summary = &profile->summary;
    const struct event_sums *sums = &summary->sums[0];
    const struct event_info *event = profile_get_event(profile);
    struct segments segments = {0};
    add_activity(&segments, profile);
    if (header->timeline)
        line_add_line(segments_add(&segments, 8), header->timeline);
    if (!profile->scope.window.half_life)
        add_fact(&segments, 1, "samples", format_count(sums->all_samples).text);
    if (event->has_stacks)
        add_stacks(&segments, sums, header->width);
    add_losses(&segments, profile);
    add_shortfall(&segments, "pruned", sums->pruned.period, sums->period);
    if (header->result->has_pending_names && sums->unnamed.period > 0)
        line_add(segments_add(&segments, 7), STYLE_FAINT, "loading names");
    else
        add_shortfall(&segments, "unnamed", sums->unnamed.period, sums->period);
    if (event->thinned_by > 1)
        line_addf(segments_add(&segments, SEGMENT_RANK_ALWAYS), STYLE_WARNING,
                  "sampling 1 wait in %u", event->thinned_by);
    if (!isnan(summary->own_cpu_percent))
        add_fact(&segments, summary->own_cpu_percent >= 2 ? 4 : 3, "overhead",
                 format_percent(summary->own_cpu_percent).text);
    segments_flow(&segments, header->width, lines);
}

// The latest zooms matter most, so a long trail loses its start.
static void add_breadcrumb(struct line_buffer *line, const struct zoom *zoom, int width)
{
    for (size_t first = 0; first < zoom->depth; first++) {
        arrclear(line->cells);
        line_add(line, STYLE_FAINT, first ? "zoom: … › " : "zoom: ");
        for (size_t i = first; i < zoom->depth; i++) {
            line_add(line, STYLE_FAINT, i > first ? " › " : "");
            line_add(line, STYLE_KEY, zoom->filters[i].label);
        }
        if (line_width(line) <= width)
            return;
    }
}

static void add_setting(struct segments *segments, const char *label, const char *value)
{
    if (!value || !*value)
        return;
    struct line_buffer *line = segments_add(segments, SEGMENT_RANK_ALWAYS);
    line_addf(line, STYLE_FAINT, "%s: ", label);
    AUTO_FREE char *clean = text_clean(value);
    line_add(line, STYLE_ACCENT, clean);
}

static bool is_mostly_blocked(const struct profile *profile)
{
    const struct profile_summary *summary = &profile->summary;
    const struct run_info *run = summary->run;
    return run->is_live && !run->has_ended && !run->is_system_wide && summary->seconds > 0.5 &&
           !profile->scope.window.span.end && metric_describe(profile).kind == VALUE_CPU_TIME &&
           summary->sums[0].all_period * summary->sums[0].cpu_percent_per_period <
               MOSTLY_BLOCKED_BELOW;
}

static void add_settings(struct line_buffer **lines, const struct header_input *header)
{
    const struct profile *profile = header->result->profile;
    const struct scope *scope = &profile->scope;
    const struct ranking *ranking = &header->view->ranking;
    struct segments segments = {0};
    add_breadcrumb(segments_add(&segments, SEGMENT_RANK_ALWAYS), &scope->zoom, header->width);
    add_setting(&segments, "filter", header->has_no_rows ? nullptr : ranking->search);
    struct scope_filter filters[SCOPE_FILTERS_MAX];
    size_t count = scope_list_filters(scope, filters);
    for (size_t i = 0; i < count; i++)
        add_setting(&segments, filters[i].label, filters[i].value);
    add_setting(&segments, "frames", scope->frames ? frame_mode_get_name(scope->frames) : nullptr);
    add_setting(&segments, "percent of", ranking->of_everything ? "everything" : nullptr);
    if (ranking->percent_limit > 0 && !header->has_no_rows)
        add_setting(&segments, "limit", format_percent(ranking->percent_limit).text);
    if (header->timeline || header->view->show_chains)
        add_setting(&segments, "chains",
                    header->view->direction == CALL_DIRECTION_CALLEES ? "callees" : nullptr);
    AUTO_FREE char *baseline = header_baseline(header->view, header->result);
    add_setting(&segments, "baseline", baseline);
    if (!header->timeline && scope->window.span.start && scope->window.span.end) {
        AUTO_FREE char *span = header_span(profile->snapshot, profile->summary.span);
        line_add(segments_add(&segments, SEGMENT_RANK_ALWAYS), STYLE_PLAIN, span);
    }
    if (is_mostly_blocked(profile))
        line_addf(segments_add(&segments, 1), STYLE_WARNING,
                  "mostly blocked or preempted: %s shows where it waits",
                  header->timeline ? "w" : "-e off-cpu");
    segments_flow(&segments, header->width, lines);
    if (!line_width(&arrlast(*lines)))
        line_deinit(&(struct line_buffer){arrpop(*lines).cells});
}

struct line_buffer *header_lines(const struct header_input *header)
{
    struct line_buffer *lines = nullptr;
    add_title(&lines, header);
    add_figures(&lines, header);
    add_settings(&lines, header);
    return lines;
}

void header_print(const struct view *view, const struct query_result *result, bool has_rows,
                  enum charset charset, FILE *stream)
{
    AUTO_LINES struct line_buffer *lines = header_lines(&(struct header_input){
        view, result, .width = LINE_WIDTH_UNLIMITED, .has_no_rows = !has_rows});
    for (size_t i = 0; i < arrlenu(lines); i++)
        line_flush(&lines[i], charset, stream);
}
