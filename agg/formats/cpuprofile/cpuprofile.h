// The .cpuprofile files of V8's profiler, as `node --cpu-prof` and Chrome's DevTools save them.
#pragma once

#include "agg/formats/import/content.h"
#include "agg/formats/import/import.h"

bool cpuprofile_detect(struct bytes prefix); // True for any JSON object.
[[nodiscard]] bool cpuprofile_read(struct import *import, struct content *content);
