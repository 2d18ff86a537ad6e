// What pprof has no field for: the run's details, its time slices and its notices. They are saved
// as JSON in one comment, whose leading "#" keeps pprof from printing it.
#pragma once

#include "agg/formats/import/import.h"
#include "agg/query/aggregate/profile.h"

#define DESCRIPTION_PREFIX "#stacktop "

struct description_slice {
    struct span span;
    struct interval_counts counts;
};

// Returns the JSON, which the caller must free.
[[nodiscard]] char *description_write(const struct profile *profile, struct notices *notices);

// Reads the JSON into the import's run and notices, and appends at least one slice to the stb_ds
// array `slices`.
[[nodiscard]] bool description_read(struct import *import, const char *json,
                                    struct description_slice **slices);
