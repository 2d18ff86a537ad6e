// Measures, for each CPU, the busy time that an event's samples cover and the time for which the
// event was on a counter. The busy time comes from the first of these that applies:
//
// - For an event that excludes a mode: a clock without user stacks, sampled at half the rate.
// - For threads and cgroups: a counting clock, which runs only while they do.
// - For whole CPUs: the elapsed time less the idle time in /proc/stat, where that is exact.
// - Otherwise: the sampled clock.
#pragma once

#include "sampler/attach/attachment.h"

// Appends the times since the previous call to the stb_ds array `timings`. Posts a notice for a
// counter that is multiplexed or does not run, and sets its channel's `is_starved` in the latter
// case.
void time_meter_read(struct attachment *attachment, struct calibrator_timing **timings);
