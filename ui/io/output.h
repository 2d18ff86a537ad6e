// Writes to a pipe or a terminal whose reader may stall. A write has no timeout until a stop signal
// is pending; from then on, two seconds without progress are ETIMEDOUT. Any thread.
#pragma once

#include "base/error.h"

#include <stdatomic.h>
#include <stdio.h>

bool output_write(int descriptor, const void *data, size_t size);

// An unlocked stream that writes so, and fails with ECANCELED once `cancelled`, which may be
// nullptr, is set. Closing it leaves the descriptor open.
FILE *output_open_stream(int descriptor, const atomic_bool *cancelled);

// Fails if the flush or any earlier write did. `name` is the stream's, for the error.
[[nodiscard]] bool output_flush(FILE *stream, const char *name, struct error *error);

// Whether the reader of a pipe has closed it, or a terminal has hung up.
bool output_is_abandoned(int descriptor);
