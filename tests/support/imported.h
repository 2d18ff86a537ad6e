// Reads and writes profiles in memory.
#pragma once

#include "agg/formats/formats.h"
#include "tests/support/synthetic_run.h"

struct imported {
    struct sink sink;
    struct error error;
    struct query_result result;
    const struct profile *profile; // Of the complete file. nullptr if it was rejected.
};

struct imported imported_from(const void *data, size_t size);
void imported_deinit(struct imported *imported);
#define AUTO_IMPORTED __attribute__((cleanup(imported_deinit)))

#define AUTO_RESULT __attribute__((cleanup(query_result_deinit)))

// The sink's latest snapshot, with all its names.
struct query_result query_sink(const struct sink *sink, const struct scope *scope);
struct query_result query_table(const struct profile *profile, const struct ranking *ranking);

// For fuzzers: reads a profile and, unless it is rejected, writes it as folded stacks.
void imported_read_and_write(const void *data, size_t size);

// The caller frees the results of these two.
char *profile_write_folded(const struct profile *profile);
char *profile_write_pprof(const struct profile *profile, struct notices *notices, size_t *size);
