// Reads a capture, which is untrusted: the interpreter may have been between two stores.
#pragma once

#include "base/bytes.h"
#include "sampler/capture/descriptor.h"

struct capture {
    enum capture_status status;
    size_t frame_count, frame_value_count;
    const uint64_t *thread_values; // CAPTURE_THREAD_VALUES_MAX of them, even if it is absent.
    const uint64_t *frame_values;
};

// `bytes` is aligned to 8. The capture is absent unless its frames have `frame_value_count` values.
static inline struct capture capture_parse(struct bytes bytes, size_t frame_value_count)
{
    static const uint64_t NO_VALUES[CAPTURE_THREAD_VALUES_MAX] = {};
    const struct capture absent = {.thread_values = NO_VALUES};
    auto header = (const struct capture_header *)bytes_take(&bytes, sizeof(struct capture_header));
    if (bytes.failed || header->frame_value_count != frame_value_count)
        return absent;
    auto values = (const uint64_t *)bytes_take_array(&bytes, header->frame_count,
                                                     frame_value_count * sizeof(uint64_t));
    return bytes.failed ? absent
                        : (struct capture){header->status, header->frame_count, frame_value_count,
                                           header->thread_values, values};
}

// The values of a frame. `index` is below `frame_count`, and 0 for the innermost.
static inline const uint64_t *capture_get_frame(const struct capture *capture, size_t index)
{
    return capture->frame_values + index * capture->frame_value_count;
}
