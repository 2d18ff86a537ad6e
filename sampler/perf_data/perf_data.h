// perf.data, in its file, pipe and directory layouts, as a source.
#pragma once

#include "agg/sink.h"
#include "base/bytes.h"

struct perf_data_options {
    uint32_t max_stack;    // 0 for STACK_DEPTH_MAX.
    size_t memory_limit;   // For tasks, maps and unwinding tables.
    const char *directory; // That of the input, or nullptr for a pipe.
    bool is_directory;     // The user named the directory, and the input is its file `data`.
};

constexpr size_t PERF_DATA_MAGIC_SIZE = 8;

// Whether `start` is that of a perf.data file, even of an unsupported kind.
bool perf_data_recognise(struct bytes start);

[[nodiscard]] bool perf_data_read(struct input *input, const struct perf_data_options *options,
                                  const struct sink *sink, struct error *error);
