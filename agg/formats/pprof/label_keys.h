// The keys of a sample's labels in a saved profile. docs/formats.md describes them.
#pragma once

#include "agg/label.h"

// Values below LABEL_COUNT are label ids. The other keys save a sample's other fields.
enum pprof_key : uint8_t {
    PPROF_KEY_FIRST_LABEL,
    PPROF_KEY_TIME = LABEL_COUNT,
    PPROF_KEY_SAMPLES,
    PPROF_KEY_EVENT,
    PPROF_KEY_CPU_TIME,
    PPROF_KEY_COUNT,
};

static inline const char *pprof_get_key_name(enum pprof_key key)
{
    static const char *const names[] = {"time", "samples", "event", "cpu_time"};
    return key < PPROF_KEY_TIME ? label_descriptors[key].pprof_key : names[key - PPROF_KEY_TIME];
}
