// Recognizes profile formats that stacktop does not read.
#pragma once

#include "agg/formats/import/import.h"
#include "base/bytes.h"

// If `prefix` starts such a file, fails with the name of its format and a command that converts it.
[[nodiscard]] bool unsupported_check_prefix(const struct import *import, struct bytes prefix);
