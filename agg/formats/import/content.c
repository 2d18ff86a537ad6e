#include "agg/formats/import/content.h"

#include "base/alloc.h"

#include <zlib.h>

static constexpr size_t CHUNK_BYTES = 64 * KIB;
static constexpr int GZIP_WINDOW_BITS = MAX_WBITS + 16;

// This calls inflate, since gzread needs a descriptor at the file's start, cannot be cancelled, and
// reports neither the members nor the compressed size of a pipe.
struct content {
    struct input *input;
    struct error *error;
    uint8_t *bytes; // stb_ds array.
    uint64_t input_size, output_size;
    size_t member_count; // Complete gzip members.
    bool is_gzip, is_between_members, has_ended;
    z_stream inflater; // Its input is the unread part of `chunk`, for a plain file too.
    uint8_t chunk[CHUNK_BYTES];
};

static bool refill_chunk(struct content *content)
{
    struct input *input = content->input;
    z_stream *inflater = &content->inflater;
    if (!inflater->avail_in && !input_is_cancelled(input)) {
        inflater->next_in = content->chunk;
        inflater->avail_in = fread(content->chunk, 1, CHUNK_BYTES, input->stream);
        content->input_size += inflater->avail_in;
        input->done += inflater->avail_in;
    }
    return inflater->avail_in;
}

struct content *content_open(struct input *input, struct error *error)
{
    struct content *content = ALLOC(struct content);
    content->input = input;
    content->error = error;
    if (inflateInit2(&content->inflater, GZIP_WINDOW_BITS) != Z_OK)
        alloc_abort(0);
    content->is_gzip = refill_chunk(content) && memcmp(content->chunk, "\x1f\x8b", 2) == 0;
    return content;
}

void content_close(struct content *content)
{
    inflateEnd(&content->inflater);
    arrfree(content->bytes);
    free(content);
}

static void copy_chunk(struct content *content)
{
    z_stream *inflater = &content->inflater;
    content->has_ended = !refill_chunk(content);
    if (!content->has_ended)
        memcpy(arraddnptr(content->bytes, inflater->avail_in), inflater->next_in,
               inflater->avail_in);
    content->output_size += inflater->avail_in;
    inflater->avail_in = 0;
}

static bool inflate_chunk(struct content *content)
{
    z_stream *inflater = &content->inflater;
    content->has_ended = !refill_chunk(content) &&
                         (content->is_between_members || input_is_cancelled(content->input));
    if (content->has_ended)
        return true;
    inflater->next_out = arraddnptr(content->bytes, CHUNK_BYTES);
    inflater->avail_out = CHUNK_BYTES;
    int status = inflate(inflater, Z_NO_FLUSH);
    stbds_header(content->bytes)->length -= inflater->avail_out;
    content->output_size += CHUNK_BYTES - inflater->avail_out;
    content->is_between_members = status == Z_STREAM_END;
    content->member_count += content->is_between_members;
    if (content->is_between_members)
        status = inflateReset(inflater);
    return status == Z_OK ||
           error_fail(content->error, "%s is damaged (gzip: %s); copy or save it again",
                      content->input->name, inflater->msg ?: "unexpected end of file");
}

static bool check_size(const struct content *content)
{
    const struct input *input = content->input;
    if (MAX(input->size, MAX(content->input_size, content->output_size)) > CONTENT_BYTES_MAX)
        return error_fail(
            content->error,
            "%s is over the limit of %zu MiB for a profile; save a shorter or narrower one",
            input->name, CONTENT_BYTES_MAX / MIB);
    if (content->output_size >
        MAX(CONTENT_UNCHECKED_BYTES, content->input_size * CONTENT_RATIO_MAX))
        return error_fail(content->error,
                          "%s expands past the limit of %d times its size, like a compression "
                          "bomb; if you trust it, gunzip it first",
                          input->name, CONTENT_RATIO_MAX);
    return true;
}

bool content_load(struct content *content, size_t size)
{
    bool is_valid = true;
    for (uint64_t start = content->output_size;
         is_valid && !content->has_ended && content->output_size - start < size;) {
        if (content->is_gzip)
            is_valid = inflate_chunk(content);
        else
            copy_chunk(content);
        is_valid = is_valid && check_size(content);
    }
    if (ferror(content->input->stream))
        return error_fail(content->error, "cannot read %s: %m", content->input->name);
    return is_valid;
}

bool content_has_ended(const struct content *content)
{
    return content->has_ended;
}

bool content_is_concatenated(const struct content *content)
{
    return content->member_count > 1;
}

struct bytes content_get_bytes(const struct content *content)
{
    return bytes_of(content->bytes, arrlenu(content->bytes));
}

void content_discard_prefix(struct content *content, size_t size)
{
    if (size)
        arrdeln(content->bytes, 0, size);
}
