// The labels that only some events have: memory accesses, weights, tracepoint text and branches.
#pragma once

#include "sampler/collector/maps/kernel_maps.h"
#include "sampler/collector/maps/maps.h"
#include "sampler/collector/records/stream.h"

// Holds what the labels point to, until the next sample. `kernel_maps` outlives it.
struct sample_detail *sample_detail_create(struct kernel_maps *kernel_maps);
void sample_detail_destroy(struct sample_detail *detail);

// In both, `maps` is nullptr for a task whose memory is not visible.
void sample_detail_set_labels(struct sample_detail *detail, const struct stream *stream,
                              const struct raw_sample *raw, struct maps *maps,
                              struct label_values *labels);
void sample_detail_set_branch(struct sample_detail *detail, const struct raw_sample *raw,
                              size_t branch_index, struct maps *maps, struct label_values *labels);
