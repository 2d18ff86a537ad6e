// The samples of `perf record --off-cpu`. Since perf 6.16, their task, period and callchain are in
// the raw field, and the record's own fields describe the task that ran perf's BPF program.
#pragma once

#include <linux/perf_event.h>

// The attributes that describe the converted samples of an event with `attr`.
struct perf_event_attr off_cpu_sample_convert_attr(struct perf_event_attr attr);

// Returns an allocated ordinary sample, or nullptr if `record` is damaged. `attr` is as recorded.
struct perf_event_header *off_cpu_sample_convert(const struct perf_event_header *record,
                                                 const struct perf_event_attr *attr);
