// Fetches debug files from debuginfod servers, on a separate thread.
#pragma once

#include "symbols/objects.h"

struct downloads;

// Sets `objects->downloads`. A download sets the object's `download_directory`, changes its version
// and signals `changed`.
bool downloads_start(struct objects *objects, const struct wakeup *changed, struct error *error);

// Does not wait for a server: the thread may outlive the call, but uses no object. Takes nullptr.
void downloads_destroy(struct downloads *downloads);

// For an OBJECT_FILE. Does nothing without --debuginfod, or when called again.
void downloads_request(struct object *object);

// False if `deadline`, a time of clock_now, passes before all downloads end.
bool downloads_wait(struct downloads *downloads, nanos deadline);
