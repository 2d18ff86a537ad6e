// The text that `perf script` prints.
#pragma once

#include "agg/formats/perf_script/layout.h"

// `layout` is that of perf_script_detect_layout.
[[nodiscard]] bool perf_script_read(struct import_lines *lines,
                                    const struct perf_script_layout *layout);
