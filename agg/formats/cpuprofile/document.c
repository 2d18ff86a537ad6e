#include "agg/formats/cpuprofile/document.h"

#include "base/line_reader.h"

static constexpr size_t DOCUMENT_BYTES_MAX = 256 * MIB;

// A parsed value takes about 50 bytes, and an object or array about 250.
static constexpr size_t VALUE_COUNT_MAX = 1 << 24;
static constexpr size_t CONTAINER_COUNT_MAX = 1 << 22;

struct document_source {
    struct bytes rest;
    const struct input *input;
};

static bool fail_limit(const struct import *import, size_t limit, const char *unit)
{
    return error_fail(import->error,
                      "%s is over the limit of %zu %s for a .cpuprofile; record a shorter one, or "
                      "raise --cpu-prof-interval",
                      import->input->name, limit, unit);
}

static bool load_document(const struct import *import, struct content *content)
{
    if (import->input->size <= DOCUMENT_BYTES_MAX && !content_load(content, DOCUMENT_BYTES_MAX))
        return false;
    struct bytes text = content_get_bytes(content);
    if (MAX(import->input->size, text.size) > DOCUMENT_BYTES_MAX)
        return fail_limit(import, DOCUMENT_BYTES_MAX / MIB, "MiB");
    size_t value_count = 0, container_count = 0;
    for (size_t i = 0; i < text.size; i++) {
        value_count += text.data[i] == ',';
        container_count += text.data[i] == '{' || text.data[i] == '[';
    }
    if (value_count > VALUE_COUNT_MAX)
        return fail_limit(import, VALUE_COUNT_MAX, "values");
    return container_count <= CONTAINER_COUNT_MAX ||
           fail_limit(import, CONTAINER_COUNT_MAX, "objects and arrays");
}

static size_t read_chunk(void *buffer, size_t size, void *argument)
{
    struct document_source *source = argument;
    size = input_is_cancelled(source->input) ? 0 : MIN(size, source->rest.size);
    bytes_copy(&source->rest, buffer, size);
    return size;
}

json_t *cpuprofile_parse_document(const struct import *import, struct content *content)
{
    if (!load_document(import, content))
        return nullptr;
    // line_reader_open removes a byte-order mark.
    struct document_source source = {line_reader_open(content_get_bytes(content)).rest,
                                     import->input};
    json_error_t error;
    json_t *document = json_load_callback(read_chunk, &source, JSON_ALLOW_NUL, &error);
    if (!document && input_is_cancelled(import->input))
        error_fail(import->error, "interrupted before %s was read", import->input->name);
    else if (!document)
        error_fail(import->error,
                   "%s is not valid JSON at line %d, column %d (%s); copy or save it again",
                   import->input->name, error.line, error.column, error.text);
    return document;
}
