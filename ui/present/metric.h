// The headings, labels and units for an event's values. Its value type decides them, here alone.
#pragma once

#include "agg/query/aggregate/profile.h"
#include "agg/query/table/columns.h"

struct metric {
    enum value_kind kind;
    const char *unit; // "ns", "bytes" or "".
    bool has_rate;    // False for a gauge, which has no trend or timeline either.

    // For a period as a percentage of elapsed time: "CPU 40%" under the heading "CPU%".
    const char *time_label, *time_heading;
    double time_percent_per_period; // NAN if the event measures no time.
};

struct metric metric_describe(const struct profile *profile); // Of its scope's event.

struct column_text metric_get_column_heading(const struct table *table, struct column column,
                                             const struct column_options *options);
const char *metric_get_column_help(const struct profile *profile, struct column column);

// What `key` needs and `event` lacks, in words, or nullptr.
const char *metric_get_missing_data(enum sort_key key, const struct event_info *event);
