// The state that the readers of all formats share while adding one file to a histogram.
#pragma once

#include "agg/sink.h"
#include "agg/source_objects.h"

// The start time of files that have none. Not 0, which a window treats as an open bound.
constexpr nanos IMPORT_START = SECOND;

// The symbol keys of imported frames start here, above all file offsets and below the kernel's
// addresses. They are saved as the addresses of locations.
constexpr file_offset IMPORT_FIRST_SYMBOL_KEY = (file_offset)1 << 60;

#define IMPORT_UNKNOWN "[unknown]"
#define IMPORT_KERNEL "[kernel]"
#define IMPORT_NO_STACK "[no stack]"

// The command of samples that were read without one. Folded output omits it.
#define IMPORT_NO_COMMAND "[no command]"

// A small file can refer to a long name or stack many times. The bytes of names and the number of
// frames, counted at each use, are limited to this many times the file's size plus 1 MiB.
constexpr uint64_t IMPORT_BUDGET_PER_BYTE = 64;

// Set the first four members and `sources.objects`, and leave the rest zero.
struct import {
    struct input *input;
    const struct sink *sink;
    struct error *error;
    uint32_t max_stack; // The frames to retain of a stack, not counting the truncation marker.

    struct run_info run;
    struct identity_table object_ids, symbol_ids;
    struct object **objects; // By id in object_ids.
    struct source_objects sources;
    bool has_pruned_frames;
    uint64_t total_periods[EVENTS_MAX];
};

void import_deinit(struct import *import);

// The object with that path. It is valid until import_deinit.
struct object *import_intern_object(struct import *import, const char *path, bool in_kernel);

// The frame of a function that is known only by name, or the marker with that name. `file` may be
// nullptr.
struct frame import_intern_frame(struct import *import, struct object *object, const char *name,
                                 const char *file, uint32_t line);

// The frame of unnamed code at `start`. With `is_lump`, it stands for all such code in `object`.
struct frame import_define_unnamed(struct object *object, file_offset start, bool is_lump);

// The only frame of a sample for which the profiler recorded none.
struct frame import_get_no_stack_frame(struct import *import);

// A task that is known only by its command, which it borrows.
struct sample_task import_make_task(const char *command);

// For a sample that does not state its mode: sets it from the object of the leaf, `frames[0]`.
void import_infer_mode(struct sample *sample, const struct frame *frames, size_t depth);

// Publishes `import->run`, and opens the first slice.
void import_begin(struct import *import, nanos start);

// Adds `sample` with a stack of any depth, leaf first. A deep stack is truncated in `frames`.
[[nodiscard]] bool import_add_sample(struct import *import, struct sample sample,
                                     struct frame *frames, size_t depth);

// Sets the decimal places of an untimed run's only event, and rescales the samples added so far.
void import_set_decimal_places(struct import *import, uint16_t places);

// Closes the last slice and ends the run. `counts` may be nullptr.
void import_end(struct import *import, nanos end, const struct interval_counts *counts);
