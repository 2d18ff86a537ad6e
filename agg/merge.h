// Replays several runs into one histogram.
//
// The runs of one host that know their wall times lie on one timeline. Timelines are laid over each
// other from their starts, and time that no run covers is a gap.
#pragma once

#include "agg/histogram.h"

// `histogram` is empty, and `runs` is an stb_ds array. Each task is labelled with its run's host.
// Events match by name, but each run's first clock matches the others' whatever it is called.
void merge_runs(struct histogram *histogram, struct snapshot *const *runs);

// From the start of the first run on the timeline of runs[index] to the end of the last.
nanos merge_get_timeline_length(struct snapshot *const *runs, size_t index);
