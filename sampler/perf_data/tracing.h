// The tracepoint formats stored in perf.data.
#pragma once

#include "sampler/perf_data/recording.h"

struct tep_handle;

// Parses the formats of the recording's own events. Free the result, or nullptr, with tep_free.
struct tep_handle *tracing_parse(const struct recording *recording);
