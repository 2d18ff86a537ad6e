// The files data.0, data.1 and so on that `perf record --threads` writes beside the file `data`.
// Each has only records: those of one or more ring buffers, without rounds.
#pragma once

#include "sampler/perf_data/record_reader.h"

constexpr size_t DIRECTORY_PARTS_MAX = CPUS_MAX;

struct directory_part {
    struct record_reader reader;
    nanos newest_time; // Of the records read so far. The caller maintains it.
    bool has_ended;
};

// Sets `*parts` to an stb_ds array of every part in `path`. Call directory_close_parts even if it
// fails. Reading the parts advances the progress of `input`.
[[nodiscard]] bool directory_open_parts(const char *path, struct input *input,
                                        struct directory_part **parts, struct error *error);
void directory_close_parts(struct directory_part *parts);

// The unfinished part with the earliest `newest_time`, or nullptr.
struct directory_part *directory_find_lagging_part(struct directory_part *parts);
