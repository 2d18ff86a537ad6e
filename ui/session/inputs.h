// Reads the files of --input and --baseline, whatever their kind.
#pragma once

#include "ui/session/session.h"

// Fills the session's histogram and baseline, showing progress. A stop signal ends the reading.
[[nodiscard]] bool inputs_read(struct session *session, struct error *error);
