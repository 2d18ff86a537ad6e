#include "sampler/perf_data/file_header.h"

#include "base/alloc.h"

#include <fcntl.h>

#define MAGIC "PERFILE2"
#define MAGIC_SWAPPED "2ELIFREP"
#define MAGIC_FIRST_VERSION "PERFFILE"

// The whole header of the pipe layout. In the file layout, a file_header follows.
struct file_preamble {
    char magic[FILE_HEADER_MAGIC_SIZE];
    uint64_t header_size;
};

static bool has_magic(const void *start, const char *magic)
{
    return memcmp(start, magic, FILE_HEADER_MAGIC_SIZE) == 0;
}

bool file_header_has_magic(struct bytes start)
{
    const uint8_t *magic = bytes_take(&start, FILE_HEADER_MAGIC_SIZE);
    return magic && (has_magic(magic, MAGIC) || has_magic(magic, MAGIC_SWAPPED) ||
                     has_magic(magic, MAGIC_FIRST_VERSION));
}

static bool fail_in_header(const struct input *input, struct error *error)
{
    return error_fail(
        error, "%s is cut short or damaged within its perf.data header; copy or record it again",
        input->name);
}

static bool read_preamble(struct input *input, struct file_preamble *preamble, struct error *error)
{
    size_t size = fread(preamble, 1, sizeof *preamble, input->stream);
    input->done += size;
    if (!file_header_has_magic(bytes_of(preamble, size)))
        return error_fail(error, "%s is not a perf.data file", input->name);
    if (has_magic(preamble->magic, MAGIC_SWAPPED))
        return error_fail(error,
                          "%s is from a big-endian machine, which is not supported; turn it into "
                          "folded stacks with 'perf script report stackcollapse'",
                          input->name);
    if (has_magic(preamble->magic, MAGIC_FIRST_VERSION))
        return error_fail(error,
                          "%s is in the perf.data format from before Linux 3.4, which is not "
                          "supported; record it with a newer perf",
                          input->name);
    return size == sizeof *preamble || fail_in_header(input, error);
}

static FILE *open_temporary(const char *directory)
{
    AUTO_FREE char *path = alloc_printf("%s/stacktop-XXXXXX", directory);
    int descriptor = mkostemp(path, O_CLOEXEC);
    if (descriptor < 0)
        return nullptr;
    unlink(path);
    return fdopen(descriptor, "w+");
}

// The file layout stores event and file names after the records, so reading it needs to seek.
static bool copy_to_temporary(struct input *input, const struct file_preamble *preamble,
                              FILE **copy, struct error *error)
{
    const char *directory = secure_getenv("TMPDIR") ?: "/tmp";
    *copy = open_temporary(directory);
    bool is_copied = *copy && fwrite(preamble, sizeof *preamble, 1, *copy) == 1;
    char buffer[64 * KIB];
    for (size_t size; is_copied && !(input->cancelled && *input->cancelled) &&
                      (size = fread(buffer, 1, sizeof buffer, input->stream));) {
        input->done += size;
        is_copied = fwrite(buffer, 1, size, *copy) == size;
    }
    if (is_copied && fflush(*copy) == 0)
        return true;
    return error_fail(error, "cannot store %s in %s: %m; give the file's name, or set TMPDIR",
                      input->name, directory);
}

struct seekable_file {
    FILE *stream;
    uint64_t size;
};

// Returns a buffer to free, or nullptr if `extent` exceeds the file or `limit` bytes.
static uint8_t *read_extent(const struct seekable_file *file, struct file_header_extent extent,
                            size_t limit)
{
    if (extent.offset > file->size || extent.size > MIN(file->size - extent.offset, limit) ||
        fseeko(file->stream, (off_t)extent.offset, SEEK_SET) != 0)
        return nullptr;
    uint8_t *content = alloc_bytes(extent.size);
    if (fread(content, 1, extent.size, file->stream) == extent.size)
        return content;
    free(content);
    return nullptr;
}

static bool read_events(const struct seekable_file *file, const struct file_header *header,
                        struct recording *recording)
{
    AUTO_FREE uint8_t *content = read_extent(file, header->attrs, RECORD_SECTION_SIZE_MAX);
    if (!content || header->attr_size < PERF_ATTR_SIZE_VER0 + sizeof(struct file_header_extent))
        return false;
    struct bytes entries = bytes_of(content, header->attrs.size);
    size_t remaining_size = RECORD_SECTION_SIZE_MAX;
    while (entries.size >= header->attr_size && !recording->has_too_many_events) {
        struct file_header_extent id_extent;
        struct bytes attr = bytes_split(&entries, header->attr_size - sizeof id_extent);
        bytes_copy(&entries, &id_extent, sizeof id_extent);
        AUTO_FREE uint8_t *ids = read_extent(file, id_extent, remaining_size);
        if (!ids)
            return false;
        remaining_size -= id_extent.size;
        recording_add_event(recording, attr, bytes_of(ids, id_extent.size));
    }
    return true;
}

static bool read_feature(const struct seekable_file *file, uint64_t entry_offset, unsigned feature,
                         struct recording *recording)
{
    struct file_header_extent extent;
    AUTO_FREE uint8_t *entry =
        read_extent(file, (struct file_header_extent){entry_offset, sizeof extent}, sizeof extent);
    if (!entry)
        return false;
    memcpy(&extent, entry, sizeof extent);
    AUTO_FREE uint8_t *content = read_extent(file, extent, RECORD_SECTION_SIZE_MAX);
    if (content)
        recording_add_feature(recording, feature, bytes_of(content, extent.size));
    return content;
}

// The records are followed by one extent for each feature that is present.
static bool read_features(const struct seekable_file *file, const struct file_header *header,
                          struct recording *recording)
{
    uint64_t entry_offset = header->data.offset + header->data.size;
    bool is_complete = true;
    for (unsigned feature = 0; feature < 64; feature++) {
        if (!(header->features[0] >> feature & 1))
            continue;
        if (recording_supports_feature(feature))
            is_complete &= read_feature(file, entry_offset, feature, recording);
        entry_offset += sizeof(struct file_header_extent);
    }
    return is_complete;
}

bool file_header_read(struct record_reader *reader, struct recording *recording,
                      struct error *error)
{
    struct input *input = reader->input;
    struct file_preamble preamble;
    if (!read_preamble(input, &preamble, error))
        return false;
    if (preamble.header_size == sizeof preamble) // The pipe layout.
        return true;
    struct seekable_file file = {input->stream, input->size};
    if (!input->size || ftello(input->stream) != sizeof preamble) {
        if (!copy_to_temporary(input, &preamble, &reader->stream, error))
            return false;
        reader->is_copy = true;
        file = (struct seekable_file){reader->stream, ftello(reader->stream)};
    }
    struct file_header header;
    if (fseeko(file.stream, sizeof preamble, SEEK_SET) != 0 ||
        fread(&header, sizeof header, 1, file.stream) != 1 ||
        !read_events(&file, &header, recording) || header.data.offset > file.size)
        return fail_in_header(input, error);
    reader->remaining_size = header.data.size ? header.data.size : RECORD_READER_SIZE_UNKNOWN;
    reader->is_truncated = !header.data.size || !read_features(&file, &header, recording);
    return fseeko(file.stream, (off_t)header.data.offset, SEEK_SET) == 0 ||
           fail_in_header(input, error);
}
