// This calls deflate, since gzwrite needs a descriptor, and would bypass the handling of
// cancellation and of stalled readers in the caller's stream.
#include "agg/formats/pprof/encoder.h"

static constexpr size_t CHUNK_BYTES = 64 * KIB;
static constexpr int GZIP_WINDOW_BITS = MAX_WBITS + 16;
static constexpr int MEMORY_LEVEL = 8;

void encoder_init(struct encoder *encoder, FILE *stream)
{
    *encoder = (struct encoder){.stream = stream};
    if (deflateInit2(&encoder->deflater, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        alloc_abort(0);
    string_pool_intern(&encoder->strings, "");
}

static void compress_pending(struct encoder *encoder, int flush_mode)
{
    z_stream *deflater = &encoder->deflater;
    deflater->next_in = encoder->pending;
    deflater->avail_in = arrlenu(encoder->pending);
    do {
        __attribute__((uninitialized)) uint8_t chunk[CHUNK_BYTES];
        deflater->next_out = chunk;
        deflater->avail_out = CHUNK_BYTES;
        deflate(deflater, flush_mode);
        fwrite(chunk, 1, CHUNK_BYTES - deflater->avail_out, encoder->stream);
    } while (!deflater->avail_out);
    arrclear(encoder->pending);
}

void encoder_write_fragment(struct encoder *encoder, const Pprof__Profile *fragment)
{
    size_t size = pprof__profile__get_packed_size(fragment);
    pprof__profile__pack(fragment, arraddnptr(encoder->pending, size));
    if (arrlenu(encoder->pending) >= CHUNK_BYTES)
        compress_pending(encoder, Z_NO_FLUSH);
}

int64_t encoder_intern_string(struct encoder *encoder, const char *text)
{
    return text ? string_pool_intern(&encoder->strings, text) : 0;
}

void encoder_finish(struct encoder *encoder)
{
    // The casts remove const: protobuf-c declares strings as char *, but only reads them.
    for (size_t i = 0; i < arrlenu(encoder->strings.texts); i++)
        ENCODER_WRITE_ELEMENT(encoder, strings, (char *)(uintptr_t)encoder->strings.texts[i]);
    compress_pending(encoder, Z_FINISH);
    deflateEnd(&encoder->deflater);
    arrfree(encoder->pending);
    string_pool_deinit(&encoder->strings);
}
