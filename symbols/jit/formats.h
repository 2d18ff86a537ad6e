// The two files in which runtimes describe their code. Both grow, and may end in mid-record.
#pragma once

#include "base/bytes.h"
#include "symbols/jit/code_map.h"
#include "symbols/lookup.h"

// Each parser takes the bytes that follow those it has consumed, and returns how many more it has
// consumed. For a jitdump that may be more than it was given.

// Lines of "START SIZE NAME", valid from `start_time`. `invalid_count` counts other lines.
size_t perf_map_parse(struct code_map *map, struct bytes text, nanos start_time,
                      size_t *invalid_count);

// The zero value is at the start of the file.
struct jitdump {
    nanos history_end; // No sample is older, so earlier records get a start time of 0.
    bool is_damaged;
    bool has_monotonic_clock;
    uint32_t line_bias; // Added by the runtime to the addresses of lines.
    run_address lines_address;
    file_offset lines_offset; // Of the latest lines, which come before their code.
};

// `bytes` begin at `offset` in a file of `size`. Records on another clock get `start_time`.
uint64_t jitdump_parse(struct jitdump *dump, struct code_map *map, struct bytes bytes,
                       file_offset offset, uint64_t size, nanos start_time);

constexpr size_t JITDUMP_RECORD_HEADER_SIZE = 16;

uint32_t jitdump_get_record_size(struct bytes header);

// The line of the code `distance` bytes into a function, by its record at `lines_offset`.
void jitdump_find_source(const struct jitdump *dump, struct bytes record, uint64_t distance,
                         struct lookup_source *source);
