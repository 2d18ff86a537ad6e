// Converts a pprof file's mappings into objects, and its locations into frames.
#pragma once

#include "agg/formats/pprof/decoder.h"

struct code_reader {
    struct decoder *decoder;
    struct identity_table mapping_ids, function_ids, location_ids;
    struct code_reader_mapping *mappings; // These three are indexed like their tables of ids.
    struct code_reader_function *functions;
    struct code_reader_location *locations;
    struct frame *frames;
};

// Reads all mappings, functions and locations. Call code_reader_deinit even if it fails.
[[nodiscard]] bool code_reader_init(struct code_reader *reader, struct decoder *decoder);
void code_reader_deinit(struct code_reader *reader);

// Appends the locations' frames, innermost first, to the stb_ds array `stack`.
void code_reader_append_frames(struct code_reader *reader, const uint64_t *locations, size_t count,
                               struct frame **stack);

// The frame of a location that stacktop wrote, or nullptr.
const struct frame *code_reader_get_address(const struct code_reader *reader, uint64_t location);

// The name of the main program, or nullptr.
const char *code_reader_get_program(const struct code_reader *reader);
