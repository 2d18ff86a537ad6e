// The metadata of a perf.data file, from its header or, in the pipe layout, from its records.
#pragma once

#include "agg/run_info.h"
#include "sampler/perf_data/record_reader.h"

// The numbers of the header's optional sections.
enum recording_feature : uint8_t {
    RECORDING_FEATURE_TRACING_DATA = 1,
    RECORDING_FEATURE_BUILD_IDS = 2,
    RECORDING_FEATURE_HOST = 3,
    RECORDING_FEATURE_KERNEL = 4,
    RECORDING_FEATURE_ARCHITECTURE = 6,
    RECORDING_FEATURE_CPU_COUNT = 7,
    RECORDING_FEATURE_CPU_NAME = 8,
    RECORDING_FEATURE_CPU_ID = 9,
    RECORDING_FEATURE_EVENT_NAMES = 12,
    RECORDING_FEATURE_CPU_TOPOLOGY = 13,
    RECORDING_FEATURE_GROUPS = 17,
    RECORDING_FEATURE_STAT = 19,
    RECORDING_FEATURE_DIRECTORY = 24,
    RECORDING_FEATURE_CLOCK = 29,
};

constexpr size_t RECORDING_EVENTS_MAX = 4 * EVENTS_MAX; // Hybrid CPUs record one per core type.

struct recording_event {
    struct perf_event_attr attr;
    uint64_t *ids;  // stb_ds array.
    char name[128]; // Empty if not recorded.
    size_t leader;
};

static inline bool recording_event_is_off_cpu(const struct recording_event *event)
{
    return strcmp(event->name, "offcpu-time") == 0;
}

struct recording_file {
    char *path;
    struct build_id build_id;
};

struct recording {
    struct run_info run;  // Without the events.
    enum machine machine; // MACHINE_UNKNOWN if we cannot read its registers.
    bool is_counts_only;  // From `perf stat record`.
    bool is_directory;
    bool has_too_many_events;
    uint32_t possible_cpus;
    struct recording_event *events; // stb_ds arrays.
    struct recording_file *files;
    uint8_t *tracing_data;
};

void recording_deinit(struct recording *recording);

// Each accepts damaged input, and keeps the parts that are valid.
void recording_add_event(struct recording *recording, struct bytes attr, struct bytes ids);
void recording_add_record(struct recording *recording, const struct record_view *record);
void recording_add_build_ids(struct recording *recording, struct bytes records);
void recording_add_feature(struct recording *recording, uint64_t feature, struct bytes content);

bool recording_supports_feature(uint64_t feature);
