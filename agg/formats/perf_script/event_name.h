// The names that perf gives to events, in perf.data and in the output of `perf script`.
#pragma once

#include "agg/run_info.h"

// Names the event "cycles:P" for "cpu_core/cycles/P". False if `name` has no core type's PMU
// prefix.
bool perf_event_set_name_without_pmu(const char *name, struct event_info *event);

// What the periods of the event `name` measure.
struct value_type perf_event_get_value_type(const char *name);

// Whether `name` is "SUBSYSTEM:NAME", as opposed to an event with modifiers such as "cycles:ppp".
bool perf_event_is_tracepoint(const char *name);
