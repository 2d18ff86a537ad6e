// Parses a JSON input within limits on its size in memory.
#pragma once

#include "agg/formats/import/content.h"
#include "agg/formats/import/import.h"

#include <jansson.h>

// Loads the rest of `content`. Returns a new reference, or nullptr with the import's error set.
json_t *cpuprofile_parse_document(const struct import *import, struct content *content);
