#include "agg/formats/formats.h"

#include "agg/formats/cpuprofile/cpuprofile.h"
#include "agg/formats/import/lines.h"
#include "agg/formats/perf_script/perf_script.h"
#include "agg/formats/pprof/decoder.h"
#include "agg/formats/unsupported.h"
#include "base/text.h"

// The format, and the dialect of folded stacks, are detected from a prefix of this size.
static constexpr size_t PREFIX_BYTES = 4 * MIB;

// Every pprof file has a NUL, the length of its first string, but that may be beyond the prefix.
// Then the small numbers in its samples appear as control characters.
static bool is_binary(struct bytes prefix)
{
    size_t control_count = 0;
    for (size_t i = 0; i < prefix.size; i++)
        control_count += prefix.data[i] < '\t';
    return memchr(prefix.data, 0, prefix.size) ||
           (prefix.size >= PREFIX_BYTES && control_count > prefix.size / 100);
}

static bool read_text(struct import *import, struct content *content)
{
    if (cpuprofile_detect(content_get_bytes(content)))
        return cpuprofile_read(import, content);
    struct import_lines lines;
    if (!import_lines_init(&lines, import, content))
        return false;
    struct perf_script_layout layout;
    return perf_script_detect_layout(lines.block, &layout) ? perf_script_read(&lines, &layout)
                                                           : folded_read(&lines);
}

static bool read_content(struct import *import, struct content *content)
{
    const char *name = import->input->name;
    if (!content_load(content, PREFIX_BYTES))
        return false;
    struct bytes prefix = content_get_bytes(content);
    if (line_reader_is_utf16(prefix))
        return error_fail(import->error, "%s is UTF-16 text; save it as UTF-8", name);
    if (!unsupported_check_prefix(import, prefix))
        return false;
    if (prefix.size && !is_binary(prefix))
        return read_text(import, content);
    // This many bytes suffice to detect a compression bomb, or a file that is not a profile.
    if (!content_load(content, CONTENT_UNCHECKED_BYTES) ||
        (decoder_is_valid_prefix(content_get_bytes(content)) && !content_load(content, SIZE_MAX)))
        return false;
    if (input_is_cancelled(import->input))
        return error_fail(import->error, "interrupted before %s was read", name);
    if (!prefix.size)
        return error_fail(import->error, "%s is empty; check the command that wrote it", name);
    bool is_read = pprof_read(import, content_get_bytes(content));
    if (!is_read && content_is_concatenated(content))
        error_fail(import->error,
                   "%s is several files joined, not one profile; pass each to --input separately",
                   name);
    return is_read;
}

bool formats_read(struct input *input, uint32_t max_stack, const struct sink *sink,
                  struct error *error)
{
    struct content *content = content_open(input, error);
    struct import import = {input, sink, error, .max_stack = max_stack ?: STACK_DEPTH_MAX,
                            .sources.objects = sink->objects};
    TEXT_COPY(import.run.target, basename(input->name));
    bool is_read = read_content(&import, content);
    import_deinit(&import);
    content_close(content);
    return is_read;
}
