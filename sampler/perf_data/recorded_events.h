// Maps a recording's events to the run's events and streams.
#pragma once

#include "sampler/collector/collector.h"
#include "sampler/perf_data/recording.h"

// Fills in the events of `run`, and one stream for each recorded event, without its tracepoint.
// False if there are more than EVENTS_MAX.
bool recorded_events_describe(const struct recording *recording, struct run_info *run,
                              struct stream streams[RECORDING_EVENTS_MAX]);
