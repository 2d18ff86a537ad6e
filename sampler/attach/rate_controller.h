// Lowers the default sampling rate when the reader thread stays over its CPU budget.
#pragma once

#include "sampler/attach/attach_controller.h"

// The zero value is ready for use.
struct rate_controller {
    nanos overload_duration;
    uint64_t previous_sample_total;
    bool should_lower;
};

// `sample_total` is cumulative. `reader_time` is the reader's CPU time in a slice of `duration`.
void rate_controller_add_slice(struct rate_controller *controller, uint64_t sample_total,
                               nanos reader_time, nanos duration);

// If `should_lower` is set, clears it and reopens the events one step lower, unless the user chose
// their rate. Returns whether the rate changed.
[[nodiscard]] bool rate_controller_apply(struct rate_controller *controller,
                                         struct attach_controller *attach);
