// Measures how fast the cycle counter runs, to turn a frequency into a fixed period.
#pragma once

#include "sampler/kernel/access.h"

// Returns cycles per second at full speed, 0 if the counter opens but does not count, or -1 if it
// does not open. `sampled` is a cycles event that opens. Takes under a millisecond unless the
// counter is multiplexed.
int64_t cycle_rate_measure(const struct access *access, const struct perf_event_attr *sampled);
