// The pprof format.
#pragma once

#include "agg/query/engine/engine.h"
#include "base/bytes.h"
#include "base/notices.h"

#include <stdio.h>

struct import;

[[nodiscard]] bool pprof_read(struct import *import, struct bytes content);

// Writes every event in the profile's window and zoom, slice by slice. Its query must have
// needs_samples and no half-life. It stops at a write error, for which the caller must check
// `stream`.
[[nodiscard]] bool pprof_write(FILE *stream, const struct query_result *result,
                               struct notices *notices, struct error *error);
