// Reads profiles in every format but perf.data, and writes them as pprof and as folded stacks.
#pragma once

#include "agg/formats/folded/folded.h"
#include "agg/formats/pprof/pprof.h"
#include "agg/sink.h"

// Reads pprof, folded stacks, `perf script` text or a .cpuprofile, with or without gzip, detecting
// the format from the content. Stacks are truncated to `max_stack` frames, or to STACK_DEPTH_MAX if
// that is 0.
[[nodiscard]] bool formats_read(struct input *input, uint32_t max_stack, const struct sink *sink,
                                struct error *error);
