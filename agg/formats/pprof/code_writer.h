// Writes the locations, functions and mappings that samples refer to, each once.
#pragma once

#include "agg/formats/pprof/encoder.h"
#include "agg/query/aggregate/profile.h"

struct code_writer;

struct code_writer *code_writer_create(struct encoder *encoder, const struct profile *profile,
                                       struct symbol_cache *symbols);
void code_writer_finish(struct code_writer *writer); // Writes the mappings, and frees `writer`.

// The location id of a frame of a stack.
uint64_t code_writer_intern_frame(struct code_writer *writer, frame_id frame);

// The same for a data address or a branch's source or target.
uint64_t code_writer_intern_address(struct code_writer *writer, struct frame frame);
