#include "agg/formats/cpuprofile/cpuprofile.h"
#include "agg/formats/cpuprofile/document.h"
#include "agg/formats/cpuprofile/nodes.h"
#include "base/line_reader.h"
#include "base/sort.h"

#include <inttypes.h>
#include <math.h>

// Ten years, in microseconds.
static constexpr double DURATION_MAX = 10 * 365 * 24 * 3600 * 1e6;

struct cpuprofile_reader {
    struct import *import;
    struct cpuprofile_nodes tree;
    struct sort_item *samples; // stb_ds array of each sample's time and node index, sorted.
    nanos end_time;
    uint64_t frame_budget;
};

bool cpuprofile_detect(struct bytes prefix)
{
    struct bytes rest = line_reader_open(prefix).rest;
    for (const char *expected = "{\""; *expected; expected++) {
        uint8_t character;
        while (isspace(character = bytes_u8(&rest)))
            continue;
        if (character != (uint8_t)*expected)
            return false;
    }
    return true;
}

static bool fail_corrupt(const struct cpuprofile_reader *reader, const char *defect)
{
    return error_fail(reader->import->error,
                      "%s is a damaged .cpuprofile: it has %s; copy or save it again",
                      reader->import->input->name, defect);
}

// `elapsed` is in microseconds from startTime.
static nanos convert_time(double elapsed)
{
    return IMPORT_START + llround(MAX(elapsed, 0) * MICROSECOND);
}

// A delta is negative where V8 has queued samples out of order.
static bool read_samples(struct cpuprofile_reader *reader, const json_t *profile)
{
    const json_t *ids = json_object_get(profile, "samples");
    const json_t *deltas = json_object_get(profile, "timeDeltas");
    if (json_array_size(ids) != json_array_size(deltas))
        return fail_corrupt(reader, "different numbers of samples and timeDeltas");
    double elapsed = 0;
    for (size_t i = 0; i < json_array_size(ids); i++) {
        cpuprofile_node_index node = cpuprofile_nodes_find(&reader->tree, json_array_get(ids, i));
        if (node == ID_NONE)
            return fail_corrupt(reader, "a sample of a missing node");
        const json_t *delta = json_array_get(deltas, i);
        elapsed += json_number_value(delta);
        if (!json_is_number(delta) || fabs(elapsed) > DURATION_MAX)
            return fail_corrupt(reader, "an invalid time delta");
        arrput(reader->samples, ((struct sort_item){convert_time(elapsed), node}));
    }
    sort_by_key(reader->samples, arrlenu(reader->samples));
    double duration = json_number_value(json_object_get(profile, "endTime")) -
                      json_number_value(json_object_get(profile, "startTime"));
    if (duration > DURATION_MAX)
        return fail_corrupt(reader, "an invalid endTime");
    reader->end_time =
        MAX(convert_time(duration), reader->samples ? (nanos)arrlast(reader->samples).key : 0);
    return true;
}

// V8 samples its thread at intervals of wall time, whether or not it is running. A sample stands
// for the time until the next one. The time before the first one is the profiler's own start-up.
static bool add_samples(struct cpuprofile_reader *reader)
{
    struct import *import = reader->import;
    import->run.event_count = 1;
    import->run.events[0] =
        (struct event_info){"wall", .type = VALUE_TYPE_WAIT_TIME, .has_stacks = true};
    size_t count = arrlenu(reader->samples);
    import_begin(import, count ? (nanos)reader->samples[0].key : IMPORT_START);
    struct sample_task task = import_make_task("node");
    AUTO_ARRAY struct frame *stack = nullptr;
    for (size_t i = 0; i < count && !input_is_cancelled(import->input); i++) {
        struct sort_item item = reader->samples[i];
        nanos next_time = i + 1 < count ? (nanos)reader->samples[i + 1].key : reader->end_time;
        struct sample sample = {
            .time = (nanos)item.key, .period = next_time - item.key, .count = 1, .task = &task};
        if (reader->tree.nodes[item.index].is_idle)
            label_values_set_number(&sample.labels, LABEL_STATE, STATE_SLEEPING);
        cpuprofile_nodes_build_stack(&reader->tree, item.index, &stack);
        if (!arrlenu(stack))
            arrput(stack, import_get_no_stack_frame(import));
        if (ckd_sub(&reader->frame_budget, reader->frame_budget, arrlenu(stack)))
            return error_fail(import->error,
                              "%s is over the limit of %" PRIu64
                              " times its size in frames; record a shorter profile",
                              import->input->name, IMPORT_BUDGET_PER_BYTE);
        if (!import_add_sample(import, sample, stack, arrlenu(stack)))
            return false;
    }
    import_end(import, reader->end_time, nullptr);
    return true;
}

static bool read_document(struct cpuprofile_reader *reader, struct content *content)
{
    struct import *import = reader->import;
    json_auto_t *document = cpuprofile_parse_document(import, content);
    if (!document)
        return false;
    reader->frame_budget = (content_get_bytes(content).size + MIB) * IMPORT_BUDGET_PER_BYTE;
    // The result of the inspector's Profiler.stop has the profile as a member.
    const json_t *profile = json_object_get(document, "profile") ?: document;
    static const char *const ARRAYS[] = {"nodes", "samples", "timeDeltas"};
    for (size_t i = 0; i < countof(ARRAYS); i++)
        if (!json_is_array(json_object_get(profile, ARRAYS[i])))
            return error_fail(
                import->error,
                "%s is not a profile that stacktop reads: of JSON files it reads only "
                ".cpuprofile, and this one has no array \"%s\"",
                import->input->name, ARRAYS[i]);
    const char *defect =
        cpuprofile_nodes_read(&reader->tree, import, json_object_get(profile, "nodes"));
    return defect ? fail_corrupt(reader, defect) : read_samples(reader, profile);
}

bool cpuprofile_read(struct import *import, struct content *content)
{
    struct cpuprofile_reader reader = {.import = import};
    bool is_read = read_document(&reader, content) && add_samples(&reader);
    cpuprofile_nodes_deinit(&reader.tree);
    arrfree(reader.samples);
    return is_read;
}
