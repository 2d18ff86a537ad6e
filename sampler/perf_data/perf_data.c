#include "sampler/perf_data/perf_data.h"

#include "base/alloc.h"
#include "base/text.h"
#include "sampler/perf_data/directory.h"
#include "sampler/perf_data/file_header.h"
#include "sampler/perf_data/off_cpu_sample.h"
#include "sampler/perf_data/record_queue.h"
#include "sampler/perf_data/recorded_events.h"
#include "sampler/perf_data/tracing.h"
#include "sampler/source/source.h"
#include "symbols/kernel/running.h"
#include "symbols/object.h"

#include <event-parse.h>
#include <sys/utsname.h>

// The records of one ring buffer are out of order by much less than this.
static constexpr nanos PART_DISORDER_MAX = 100 * MILLISECOND;

struct perf_data_source {
    struct source_driver source;
    const struct perf_data_options *options;
    struct directory_part *parts; // stb_ds array. Empty unless it is from `perf record --threads`.
    struct record_reader reader;
    struct record_view record; // The next one to handle, if `has_record`.
    bool has_record;
    struct recording recording;
    struct stream streams[RECORDING_EVENTS_MAX];
    const struct recording_event *off_cpu_event; // Or nullptr.
    struct tep_handle *formats;
    size_t registered_file_count;
    struct record_queue queue;
    bool has_samples;
    nanos last_sample_time;
};

static void register_build_ids(struct perf_data_source *file)
{
    while (file->registered_file_count < arrlenu(file->recording.files)) {
        const struct recording_file *entry = &file->recording.files[file->registered_file_count++];
        collector_add_build_id(file->source.collector, entry->path, &entry->build_id);
    }
}

// The profile spans only the samples: sideband records may come long before or after them.
static void deliver_record(struct perf_data_source *file, const struct perf_event_header *record,
                           nanos time)
{
    struct source_driver *source = &file->source;
    if (record->type == PERF_RECORD_SAMPLE) {
        if (!file->has_samples)
            source_begin(source, time);
        file->has_samples = true;
        file->last_sample_time = MAX(file->last_sample_time, time);
        if (file->last_sample_time - source->slice_start >= SECOND)
            source_close_slice(source, file->last_sample_time);
    }
    collector_handle_record(source->collector, record);
}

static void deliver_ready_records(struct perf_data_source *file)
{
    for (struct record_queue_entry next; record_queue_pop(&file->queue, &next);) {
        if (file->queue.has_overflowed && next.time < file->last_sample_time)
            notices_post(file->source.sink->notices, "perf.data order",
                         "%s is too far out of order to sort in %zu MB, so some samples may have "
                         "wrong names; record with a smaller -m",
                         file->source.run.target, RECORD_QUEUE_BYTES_MAX / MIB);
        deliver_record(file, next.record, next.time);
        free(next.record);
    }
}

static bool is_off_cpu_sample(const struct perf_data_source *file,
                              const struct perf_event_header *record)
{
    const struct recording_event *event = file->off_cpu_event;
    if (!event || record->type != PERF_RECORD_SAMPLE)
        return false;
    uint64_t id = raw_sample_peek_id(record, event->attr.sample_type);
    bool is_found = arrlenu(file->recording.events) == 1;
    for (size_t i = 0; i < arrlenu(event->ids) && !is_found; i++)
        is_found = event->ids[i] == id;
    return is_found;
}

// Returns the record's time, or 0 if it has none.
static nanos handle_kernel_record(struct perf_data_source *file, struct bytes record)
{
    struct perf_event_header *aligned = memcpy(alloc_bytes(record.size), record.data, record.size);
    bool is_off_cpu = is_off_cpu_sample(file, aligned);
    if (is_off_cpu && file->off_cpu_event->attr.sample_type & PERF_SAMPLE_RAW) {
        AUTO_FREE struct perf_event_header *original = aligned;
        aligned = off_cpu_sample_convert(original, &file->off_cpu_event->attr);
        if (!aligned)
            return 0;
    }
    nanos time = collector_get_record_time(file->source.collector, aligned);
    if (time) {
        record_queue_push(&file->queue, aligned, time);
        deliver_ready_records(file);
        return time;
    }
    // The records that perf synthesizes for existing tasks have no time. Its totals of off-CPU
    // time have an out-of-range one, so that they sort last.
    if (is_off_cpu) {
        record_queue_flush(&file->queue);
        deliver_ready_records(file);
        time = file->has_samples ? file->last_sample_time : file->queue.newest;
    }
    deliver_record(file, aligned, time);
    free(aligned);
    return 0;
}

static void handle_tool_record(struct perf_data_source *file, const struct record_view *record)
{
    struct notices *notices = file->source.sink->notices;
    const char *name = file->reader.input->name;
    uint32_t type = record->header.type;
    if (type == RECORD_TYPE_AUX_TRACE) {
        notices_post(notices, "perf.data trace",
                     "the hardware trace in %s is left out; turn it into samples with 'perf inject "
                     "--itrace=i100us --strip'",
                     name);
    } else if (type == RECORD_TYPE_BUILD_ID) {
        recording_add_build_ids(&file->recording, record->bytes);
        if (file->source.collector)
            register_build_ids(file);
    } else if (!file->source.collector) {
        recording_add_record(&file->recording, record);
    } else if (type == RECORD_TYPE_END_OF_ROUND && !file->parts) {
        record_queue_end_round(&file->queue);
        deliver_ready_records(file);
    } else if (type == RECORD_TYPE_ATTR) {
        notices_post(notices, "perf.data event",
                     "%s adds an event after its first samples, which is left out; save it first "
                     "with 'perf inject -o FILE'",
                     name);
    }
}

// Handles perf's own records, up to the next one from the kernel.
static void advance_to_kernel_record(struct perf_data_source *file)
{
    for (;;) {
        file->has_record = record_reader_next(&file->reader, &file->record);
        if (!file->has_record || file->record.header.type < RECORD_TYPE_ATTR)
            return;
        handle_tool_record(file, &file->record);
    }
}

// If perf was killed, the header does not say that there are parts.
static bool open_parts(struct perf_data_source *file, struct error *error)
{
    const struct perf_data_options *options = file->options;
    struct input *input = file->reader.input;
    bool needs_parts = file->recording.is_directory;
    if (options->directory && (needs_parts || options->is_directory) &&
        !directory_open_parts(options->directory, input, &file->parts, error))
        return false;
    return file->parts || !needs_parts ||
           error_fail(error,
                      "%s lacks the files data.N with the samples of 'perf record --threads'; pass "
                      "the whole directory to --input",
                      input->name);
}

static bool open_file(struct source_driver *source, struct error *error)
{
    struct perf_data_source *file = (struct perf_data_source *)source;
    const struct recording *recording = &file->recording;
    const char *name = file->reader.input->name;
    if (!file_header_read(&file->reader, &file->recording, error))
        return false;
    advance_to_kernel_record(file); // The description is complete by then, in either layout.
    struct run_info *run = &source->run;
    *run = recording->run;
    TEXT_COPY(run->target, name);
    if (!open_parts(file, error))
        return false;
    if (recording->is_counts_only)
        return error_fail(
            error, "%s has counts from 'perf stat', not samples; record with 'perf record'", name);
    if (!recorded_events_describe(recording, run, file->streams))
        return error_fail(error, "%s has more than %d events, which is the limit; record fewer",
                          name, EVENTS_MAX);
    if (!run->event_count)
        return error_fail(
            error, "%s describes no event that has samples; record it again with 'perf record'",
            name);
    for (size_t i = 0; i < arrlenu(recording->events); i++) {
        source->collector_options.parallelism |= recording->events[i].attr.context_switch;
        if (recording_event_is_off_cpu(&recording->events[i]))
            file->off_cpu_event = &recording->events[i];
    }
    for (size_t i = 0; i < run->event_count; i++)
        run->events[i].has_parallelism = source->collector_options.parallelism;
    source->collector_options.keep_exited_tasks = file->off_cpu_event != nullptr;
    source->collector_options.machine = recording->machine;
    return true;
}

static void register_event(struct perf_data_source *file, const struct recording_event *event,
                           struct stream *stream)
{
    struct source_driver *source = &file->source;
    if (file->formats && stream->attr.type == PERF_TYPE_TRACEPOINT)
        stream->tracepoint = tep_find_event(file->formats, (int)stream->attr.config);
    if (file->recording.machine == MACHINE_UNKNOWN &&
        stream->attr.sample_type & PERF_SAMPLE_STACK_USER)
        notices_post(source->sink->notices, "perf.data machine",
                     "%s is from a kind of CPU whose stacks cannot be unwound here; record with "
                     "--call-graph fp",
                     source->run.target);
    stream_index index = collector_add_stream(source->collector, stream);
    for (size_t i = 0; i < arrlenu(event->ids); i++)
        collector_add_id(source->collector, index, event->ids[i]);
}

// `perf record -z` and pipes give no build ids, and the kernel and its vdso have no inode to match.
// They are the running ones if the host name and release match. Recorded build ids override these.
static void register_running_kernel(const struct source_driver *source)
{
    struct utsname system;
    uname(&system);
    if (strcmp(source->run.host, system.nodename) != 0 ||
        strcmp(source->run.kernel, system.release) != 0)
        return;
    struct build_id kernel = running_kernel_read_build_id(nullptr);
    collector_add_build_id(source->collector, "[kernel.kallsyms]", &kernel);
    struct object *vdso = objects_get_file(
        source->sink->objects, &(struct objects_mapping){.path = "[vdso]", .pid = getpid()});
    collector_add_build_id(source->collector, "[vdso]", &object_get_info(vdso)->build_id);
    object_unref(vdso);
}

static void register_streams(struct source_driver *source)
{
    struct perf_data_source *file = (struct perf_data_source *)source;
    file->formats = tracing_parse(&file->recording);
    for (size_t i = 0; i < arrlenu(file->recording.events); i++)
        register_event(file, &file->recording.events[i], &file->streams[i]);
    register_running_kernel(source);
    register_build_ids(file);
}

static void report_early_end(const struct perf_data_source *file,
                             const struct record_reader *reader)
{
    const char *cause = record_reader_describe_early_end(reader);
    if (cause)
        notices_post(file->source.sink->notices, "perf.data end",
                     "%s %s: these are the samples before that point", reader->input->name, cause);
}

// Reads until the part is at least PART_DISORDER_MAX further.
static void advance_part(struct perf_data_source *file, struct directory_part *part)
{
    nanos start_time = part->newest_time;
    while (part->newest_time - start_time < PART_DISORDER_MAX) {
        struct record_view record;
        part->has_ended = !record_reader_next(&part->reader, &record);
        if (part->has_ended) {
            report_early_end(file, &part->reader);
            return;
        }
        if (record.header.type >= RECORD_TYPE_ATTR) {
            handle_tool_record(file, &record);
            continue;
        }
        nanos time = handle_kernel_record(file, record.bytes);
        part->newest_time = MAX(part->newest_time, time);
    }
}

// Only a part with a single ring buffer is nearly in time order. Others are sorted in batches.
static void read_parts(struct perf_data_source *file)
{
    bool is_per_cpu = arrlenu(file->parts) == file->recording.run.cpu_count;
    nanos released_time = 0;
    for (struct directory_part *part; (part = directory_find_lagging_part(file->parts));) {
        if (is_per_cpu && part->newest_time - released_time >= 2 * PART_DISORDER_MAX) {
            released_time = part->newest_time - PART_DISORDER_MAX;
            record_queue_release(&file->queue, released_time);
            deliver_ready_records(file);
        }
        advance_part(file, part);
    }
}

static nanos read_records(struct source_driver *source)
{
    struct perf_data_source *file = (struct perf_data_source *)source;
    collector_begin_drain(source->collector);
    for (; file->has_record; advance_to_kernel_record(file))
        handle_kernel_record(file, file->record.bytes);
    report_early_end(file, &file->reader);
    read_parts(file);
    record_queue_flush(&file->queue);
    deliver_ready_records(file);
    return file->last_sample_time ? file->last_sample_time + 1 : 0; // Untimed samples span no time.
}

static void destroy_source(struct source_driver *source)
{
    struct perf_data_source *file = (struct perf_data_source *)source;
    record_queue_deinit(&file->queue);
    tep_free(file->formats);
    recording_deinit(&file->recording);
    record_reader_deinit(&file->reader);
    directory_close_parts(file->parts);
    free(file);
}

bool perf_data_recognise(struct bytes start)
{
    return file_header_has_magic(start);
}

bool perf_data_read(struct input *input, const struct perf_data_options *options,
                    const struct sink *sink, struct error *error)
{
    static const struct source_ops ops = {.open = open_file,
                                          .register_streams = register_streams,
                                          .read = read_records,
                                          .destroy = destroy_source};
    struct perf_data_source *file = ALLOC(struct perf_data_source);
    struct source_driver *source = &file->source;
    file->options = options;
    source->ops = &ops;
    source->sink = sink;
    source->collector_options = (struct collector_options){
        .process_info = &process_info_recorded,
        .keep_idle = true,
        .max_stack = options->max_stack,
        .memory_limit = options->memory_limit,
    };
    record_reader_init(&file->reader, input);
    file->recording.machine = MACHINE_NATIVE;
    bool is_open = source_open(source, error);
    if (is_open)
        source_run(source);
    source_destroy(source);
    return is_open;
}
