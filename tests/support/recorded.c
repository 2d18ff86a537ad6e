#include "tests/support/recorded.h"

#include "base/alloc.h"
#include "sampler/perf_data/perf_data.h"

static struct imported read_content(struct bytes content, enum perf_data_input_kind input_kind,
                                    const atomic_bool *cancelled, const char *directory)
{
    static const struct objects_options symbol_options = {.memory_limit = 64 * MIB};
    struct imported imported = {.sink.notices = notices_create()};
    struct sink *sink = &imported.sink;
    sink->objects = objects_create(&symbol_options, sink->notices, nullptr, &imported.error);
    sink->histogram = histogram_create((struct histogram_options){0});
    AUTO_FREE void *copy = alloc_copy(content.data, content.size, content.size + 1);
    AUTO_FCLOSE FILE *stream = fmemopen(copy, content.size, "r");
    struct input input = {.stream = stream,
                          .name = "input",
                          .size = input_kind == PERF_DATA_AS_FILE ? content.size : 0,
                          .cancelled = cancelled};
    struct perf_data_options options = {
        .memory_limit = 16 * MIB, .directory = directory, .is_directory = directory};
    if (perf_data_read(&input, &options, sink, &imported.error))
        imported.result = query_sink(sink, &(struct scope){0});
    imported.profile = imported.result.profile;
    return imported;
}

struct imported imported_from_perf_data(struct bytes content, enum perf_data_input_kind input_kind,
                                        const atomic_bool *cancelled)
{
    return read_content(content, input_kind, cancelled, nullptr);
}

struct imported imported_from_perf_directory(struct bytes content, const struct bytes *parts,
                                             size_t part_count)
{
    char directory[] = "/tmp/stacktop-test-XXXXXX";
    if (!mkdtemp(directory))
        abort();
    AUTO_FREE char **paths = ALLOC_ARRAY(char *, part_count + 1);
    for (size_t i = 0; i < part_count; i++) {
        paths[i] = alloc_printf("%s/data.%zu", directory, i);
        AUTO_FCLOSE FILE *stream = fopen(paths[i], "w");
        if (!stream || (parts[i].size && !fwrite(parts[i].data, parts[i].size, 1, stream)))
            abort();
    }
    struct imported imported = read_content(content, PERF_DATA_AS_FILE, nullptr, directory);
    for (size_t i = 0; i < part_count; i++) {
        unlink(paths[i]);
        free(paths[i]);
    }
    rmdir(directory);
    return imported;
}

// libtraceevent loses a token when it refuses a damaged format.
// NOLINTBEGIN(bugprone-reserved-identifier,misc-use-internal-linkage): the sanitizer chose the
// name.
const char *__lsan_default_suppressions(void);

const char *__lsan_default_suppressions(void)
{
    return "leak:libtraceevent.so";
}
// NOLINTEND(bugprone-reserved-identifier,misc-use-internal-linkage)
