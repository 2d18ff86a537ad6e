// Writes a gzipped pprof file incrementally. Concatenated protobuf messages parse as one, so each
// fragment is a small Profile message, and none is retained.
#pragma once

#include "base/string_pool.h"
#include "pprof.pb-c.h"

#include <zlib.h>

struct encoder {
    FILE *stream;
    z_stream deflater;
    uint8_t *pending; // An stb_ds array of bytes that are packed but not compressed.
    struct string_pool strings;
};

void encoder_init(struct encoder *encoder, FILE *stream);
void encoder_finish(struct encoder *encoder); // Writes the string table, and frees all memory.

void encoder_write_fragment(struct encoder *encoder, const Pprof__Profile *fragment);
int64_t encoder_intern_string(struct encoder *encoder, const char *text); // nullptr has index 0.

// Writes one element of a repeated field of Profile.
#define ENCODER_WRITE_ELEMENT(encoder, field, element)                                             \
    do {                                                                                           \
        typeof(element) element_ = (element);                                                      \
        Pprof__Profile fragment_ = PPROF__PROFILE__INIT;                                           \
        fragment_.n_##field = 1;                                                                   \
        fragment_.field = &element_;                                                               \
        encoder_write_fragment(encoder, &fragment_);                                               \
    } while (0)
