// Reads perf.data from bytes in memory.
#pragma once

#include "base/bytes.h"
#include "tests/support/imported.h"

enum perf_data_input_kind { PERF_DATA_AS_FILE, PERF_DATA_AS_PIPE };

// `cancelled` may be nullptr.
struct imported imported_from_perf_data(struct bytes content, enum perf_data_input_kind input_kind,
                                        const atomic_bool *cancelled);

// `content` is the file `data` of `perf record --threads`, and `parts` are data.0 and so on.
struct imported imported_from_perf_directory(struct bytes content, const struct bytes *parts,
                                             size_t part_count);
