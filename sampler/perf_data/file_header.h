// The header of perf.data. In the file layout, its sections lie before and after the records.
#pragma once

#include "sampler/perf_data/recording.h"

constexpr size_t FILE_HEADER_MAGIC_SIZE = 8;

struct file_header_extent {
    uint64_t offset, size;
};

// Follows the magic and the header size, in the file layout only.
struct file_header {
    uint64_t attr_size; // Includes the extent of its ids.
    struct file_header_extent attrs;
    struct file_header_extent data; // Its size is 0 if perf did not finish.
    struct file_header_extent unused;
    uint64_t features[4];
};

bool file_header_has_magic(struct bytes start); // Of any version or byte order.

// Adds the header's content to `recording`, and positions the new `reader` at the first record.
[[nodiscard]] bool file_header_read(struct record_reader *reader, struct recording *recording,
                                    struct error *error);
