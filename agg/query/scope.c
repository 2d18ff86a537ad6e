#include "agg/query/scope.h"

#include "base/alloc.h"
#include "base/text.h"

#include <regex.h>
#include <string.h>

struct slice_range window_find_slices(struct window window, const struct snapshot *snapshot)
{
    const struct slice **slices = snapshot->slices;
    struct span span = window.span;
    struct slice_range range = {0, arrlenu(slices)};
    while (span.end && range.end && span_get_midpoint(slices[range.end - 1]->span) >= span.end)
        range.end--;
    while (span.start && range.first < range.end &&
           span_get_midpoint(slices[range.first]->span) < span.start)
        range.first++;
    return range;
}

ptrdiff_t zoom_find(const struct zoom *zoom, const struct filter *filter)
{
    for (size_t i = 0; i < zoom->depth; i++) {
        const struct filter *other = &zoom->filters[i];
        if (other->kind == filter->kind &&
            (filter->kind == FILTER_KERNEL || other->id == filter->id) &&
            (filter->kind != FILTER_KEY || other->key == filter->key))
            return (ptrdiff_t)i;
    }
    return -1;
}

bool zoom_push(struct zoom *zoom, const struct filter *filter)
{
    if (zoom->depth == ZOOM_MAX)
        return false;
    zoom->filters[zoom->depth++] = *filter;
    return true;
}

void zoom_remove(struct zoom *zoom, size_t index)
{
    zoom->depth--;
    memmove(&zoom->filters[index], &zoom->filters[index + 1],
            (zoom->depth - index) * sizeof *zoom->filters);
}

size_t scope_list_filters(const struct scope *scope, struct scope_filter filters[SCOPE_FILTERS_MAX])
{
    const struct scope_filter all[SCOPE_FILTERS_MAX] = {
        {"comms", scope->comms},
        {"dsos", scope->dsos},
        {"symbols", scope->symbols},
        {"hidden", scope->hide_kernel ? "kernel" : nullptr},
        {"hidden", scope->hide_user ? "user" : nullptr},
    };
    size_t count = 0;
    for (size_t i = 0; i < SCOPE_FILTERS_MAX; i++)
        if (all[i].value)
            filters[count++] = all[i];
    return count;
}

char *scope_describe(const struct scope *scope)
{
    AUTO_FREE char *text = alloc_string("");
    for (size_t i = 0; i < scope->zoom.depth; i++)
        alloc_append(&text, "%s%s", i ? " › " : "", scope->zoom.filters[i].label);
    struct scope_filter filters[SCOPE_FILTERS_MAX];
    size_t count = scope_list_filters(scope, filters);
    for (size_t i = 0; i < count; i++)
        alloc_append(&text, "%s%s: %s", *text ? ", " : "", filters[i].label, filters[i].value);
    return text_clean(text);
}

static bool check_pattern(const char *option, const char *pattern, struct error *error)
{
    if (!pattern)
        return true;
    regex_t compiled;
    int status = regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB);
    if (status == 0) {
        regfree(&compiled);
        return true;
    }
    char cause[128];
    regerror(status, &compiled, cause, sizeof cause);
    return error_usage(error, "%s '%s': %s; give an extended regular expression", option, pattern,
                       cause);
}

bool scope_check(const struct scope *scope, struct error *error)
{
    return check_pattern("--ignore-callees", scope->ignore_callees, error) &&
           check_pattern("--parent", scope->parent, error);
}
