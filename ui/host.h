// What this host can do: --doctor and --list-events.
#pragma once

#include "base/error.h"

#include <stdio.h>

// Fails, after writing its findings, if nothing at all can be sampled.
bool host_write_findings(FILE *stream, struct error *error);

// `search` may be nullptr. Fails if no event mentions it.
bool host_write_events(FILE *stream, const char *search, struct error *error);
