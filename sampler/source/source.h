// A source of perf_event records, and the driver that runs one into a sink: it owns the collector,
// the run's description and the slices. One thread at a time.
#pragma once

#include "sampler/collector/collector.h"

struct source_driver;

// The driver calls these in the order of declaration.
struct source_ops {
    // Opens the input, and fills in source->run and source->collector_options.
    bool (*open)(struct source_driver *source, struct error *error);
    // Adds the streams, and whatever else precedes the records, to the new source->collector.
    void (*register_streams)(struct source_driver *source);
    // Passes records to the collector in time order until the input ends, closing a slice at least
    // once a second. Returns the end time of the last slice, which the driver closes.
    nanos (*read)(struct source_driver *source);
    // Optional. Returns what is measured apart from records, for the slice that ends at `end`.
    struct interval_counts (*measure_slice)(struct source_driver *source, nanos end);
    // Frees the source, also after a failed open.
    void (*destroy)(struct source_driver *source);
};

// The first member of each implementation, which sets `ops` and `sink` and zeroes the rest.
struct source_driver {
    const struct source_ops *ops;
    const struct sink *sink; // Outlives the source.
    struct run_info run;
    struct collector_options collector_options;
    struct collector *collector;
    nanos slice_start;
};

// Call source_destroy even after a failure.
[[nodiscard]] bool source_open(struct source_driver *source, struct error *error);
void source_run(
    struct source_driver *source); // Reads to the end, sets `has_ended` and signals the sink.
void source_destroy(struct source_driver *source);

// For implementations.
void source_begin(struct source_driver *source, nanos time); // Starts the first slice.
void source_close_slice(struct source_driver *source, nanos end);
void source_publish_run_info(const struct source_driver *source); // After a change to source->run.
