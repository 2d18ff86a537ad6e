// Validates the options against the run's events.
#include "ui/options/options.h"
#include "ui/present/metric.h"

// "cycles" also picks "cycles:u", unless another event has just that name.
static bool pick_event(const char *name, const struct run_info *run, event_index *picked,
                       struct error *error)
{
    AUTO_FREE char *names = alloc_string("");
    size_t length = strlen(name);
    bool found = false;
    for (size_t i = 0; i < run->event_count; i++) {
        const char *candidate = run->events[i].name;
        if (strncmp(candidate, name, length) == 0 &&
            (!candidate[length] || (candidate[length] == ':' && !found))) {
            *picked = (event_index)i;
            found = true;
        }
        alloc_append(&names, "%s%s", i ? ", " : "", candidate);
    }
    return found || error_usage(error, "the input has no event '%s'; it has %s", name, names);
}

static bool check_baseline(const struct view *view, const struct run_info *run,
                           const struct run_info *baseline, struct error *error)
{
    event_index found;
    for (size_t event = 0; event < run->event_count; event++)
        if (query_find_baseline_event(run, (event_index)event, baseline, &found))
            return true;
    return !run->event_count ||
           error_usage(
               error,
               "the baseline %s has %s, which does not compare with %s; give one of the same event",
               view->baseline_file, baseline->events[0].name, run->events[view->scope.event].name);
}

bool options_check_run(struct options *options, const struct run_info *run,
                       const struct run_info *baseline, struct error *error)
{
    struct view *view = &options->view;
    if (options->inputs && options->sampling.events &&
        !pick_event(options->sampling.events[0].list, run, &view->scope.event, error))
        return false;
    if (baseline && !check_baseline(view, run, baseline, error))
        return false;
    size_t members = 0;
    for (size_t i = 0; i < run->event_count; i++)
        members += run->events[i].leader == run->events[view->scope.event].leader;
    unsigned index = view->ranking.order.member;
    return !members || index < members ||
           error_usage(
               error,
               "--group-sort-idx %u needs a group of %u events, as in -e '{a,b}'; this one has %zu",
               index, index + 1, members);
}

void options_post_unused_notices(const struct options *options, const struct run_info *run,
                                 struct notices *notices)
{
    if (options->unused_decay_option)
        notices_post(notices, "fading", "%s has no effect: %s counts all samples alike",
                     options->unused_decay_option, options->inputs ? "--input" : "a single report");
    if (options->is_cap_too_low)
        notices_post(notices, "low cap",
                     "--max-memory may be passed: on a busy machine the program needs up to %zuM",
                     OPTIONS_MIN_ENFORCED_MEMORY / MIB);
    const struct sort_keys *keys = &options->view.ranking.keys;
    for (size_t i = 0; i < keys->count; i++) {
        const char *missing = nullptr;
        for (size_t event = 0; event < run->event_count && (missing || !event); event++)
            missing = metric_get_missing_data(keys->keys[i], &run->events[event]);
        if (missing)
            notices_post(notices, "empty key", "the key %s is empty: it needs %s",
                         key_get_info(keys->keys[i])->name, missing);
    }
}
