#include "tests/support/imported.h"

#include "base/alloc.h"

static struct query_result run_query(struct query query)
{
    struct query_engine *engine = query_engine_create();
    struct query_result result;
    query_engine_run(engine, &query, nullptr, &result);
    query_engine_destroy(engine);
    return result;
}

struct query_result query_sink(const struct sink *sink, const struct scope *scope)
{
    struct snapshot *snapshot = histogram_take_snapshot(sink->histogram);
    struct query_result result =
        run_query((struct query){snapshot, *scope, .needs_samples = true,
                                 .name_timeout = 60 * SECOND, .objects = sink->objects});
    snapshot_unref(snapshot);
    return result;
}

struct query_result query_table(const struct profile *profile, const struct ranking *ranking)
{
    return run_query((struct query){profile->snapshot, profile->scope, .needs_table = true,
                                    .ranking = *ranking});
}

struct imported imported_from(const void *data, size_t size)
{
    static const struct objects_options symbol_options = {.memory_limit = 64 * MIB};
    struct imported imported = {.sink.notices = notices_create()};
    struct sink *sink = &imported.sink;
    sink->objects = objects_create(&symbol_options, sink->notices, nullptr, &imported.error);
    sink->histogram = histogram_create((struct histogram_options){0});
    AUTO_FREE void *copy = alloc_copy(data, size, size + 1);
    AUTO_FCLOSE FILE *stream = fmemopen(copy, size, "r");
    struct input input = {.stream = stream, .name = "input"};
    if (formats_read(&input, 0, sink, &imported.error))
        imported.result = query_sink(sink, &(struct scope){.lines = true});
    imported.profile = imported.result.profile;
    return imported;
}

void imported_deinit(struct imported *imported)
{
    query_result_deinit(&imported->result);
    histogram_destroy(imported->sink.histogram);
    objects_destroy(imported->sink.objects);
    notices_destroy(imported->sink.notices);
}

char *profile_write_folded(const struct profile *profile)
{
    char *text = nullptr;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    AUTO_RESULT struct query_result result =
        run_query((struct query){profile->snapshot, profile->scope, .needs_command_trees = true});
    folded_write(stream, result.commands);
    fclose(stream);
    return text;
}

void imported_read_and_write(const void *data, size_t size)
{
    AUTO_IMPORTED struct imported imported = imported_from(data, size);
    if (imported.profile)
        free(profile_write_folded(imported.profile));
}

char *profile_write_pprof(const struct profile *profile, struct notices *notices, size_t *size)
{
    char *data = nullptr;
    struct error error;
    FILE *stream = open_memstream(&data, size);
    AUTO_RESULT struct query_result result =
        run_query((struct query){profile->snapshot, profile->scope, .needs_samples = true});
    if (!pprof_write(stream, &result, notices, &error))
        abort();
    fclose(stream);
    return data;
}
