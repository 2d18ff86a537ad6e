// A source's description of its run. It is a plain value, copied into every snapshot.
// Strings are empty where unknown, and clean text once in a snapshot.
#pragma once

#include "agg/sample.h"
#include "agg/value_type.h"

constexpr int EVENTS_MAX = 64;
constexpr int GROUP_MAX = 8;

struct event_info {
    char name[96];
    char opened_as[160]; // For the details window: type, config, precision, exclusions.
    struct value_type type;
    uint32_t frequency;      // In Hz, or 0 with a fixed period.
    uint64_t period;         // The fixed period, or 0.
    event_index leader;      // Its own index unless it is a later member of a group.
    uint32_t thinned_by;     // Above 1 while only one in `thinned_by` waits is sampled.
    pid_t only_pid;          // If not 0, the only process of the target that is sampled.
    nanos moved_at;          // When `only_pid` last changed, or 0. Rates count from then.
    uint16_t decimal_places; // Periods are a file's fractional weights times 10 to this power.
    bool is_on_demand;       // It is sampled only for interval_counts.watched.
    bool is_partial;         // Some busy time is excluded: by mode, or by a filter before saving.
    bool has_cpu_time;       // It counts cycles, and each sample also has its measured time.
    bool has_stacks;
    bool has_weights;
    bool has_memory;
    bool has_branches;
    bool has_trace;
    bool has_parallelism;
};

constexpr uint16_t DECIMAL_PLACES_MAX = 400; // More than any double needs.

// The most decimal places, up to `places`, at which weights that sum to `total` stay exact as
// integers in a double.
static inline uint16_t event_limit_decimal_places(uint16_t places, long double total)
{
    uint16_t limit = 0;
    while (limit < places && (total *= 10) <= 0x1p53L)
        limit++;
    return limit;
}

struct cpu_model {
    char vendor[16]; // As in /proc/cpuinfo: "GenuineIntel", "AuthenticAMD".
    char name[96];
    uint32_t family, model;
};

struct run_info {
    char host[65];
    char kernel[65];
    char target[128];    // "all CPUs", "pid 4242", a command's name, a file's name.
    char call_graph[32]; // "dwarf,16384", "fp", "lbr", "none".
    struct cpu_model cpu;
    uint32_t cpu_count;
    uint8_t socket_of[CPUS_MAX];
    nanos wall_offset; // Add it to a time for nanoseconds since 1970. 0 if unknown.
    size_t ring_count, ring_bytes;
    bool is_live;
    bool is_system_wide;
    bool is_merged; // From several runs: tasks are labelled with their hosts.
    bool has_ended; // No more samples will come: the target exited, or the duration or file ended.
    size_t event_count;
    struct event_info events[EVENTS_MAX];
};

// What a source counts besides samples, for one interval.
struct interval_counts {
    uint64_t lost;      // Records.
    nanos throttled;    // Summed over CPUs.
    nanos cpu_time;     // The target's, measured independently of the samples. 0 if unknown.
    nanos own_cpu_time; // stacktop's.
    nanos watched;      // The time for which an on-demand event was sampled.
    nanos gap;          // Between merged runs: the time in which nothing was sampled.
};
