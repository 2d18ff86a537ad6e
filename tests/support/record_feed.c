#include "tests/support/record_feed.h"

#include "agg/snapshot.h"
#include "base/alloc.h"
#include "symbols/lookup.h"
#include "symbols/object.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

struct record_feed *feed_create(struct collector_options options)
{
    struct record_feed *feed = ALLOC(struct record_feed);
    feed->synthetic_run = synthetic_run_create((struct histogram_options){0});
    feed->synthetic_run->run.event_count = GROUP_MAX;
    synthetic_run_advance(feed->synthetic_run, MILLISECOND);
    options.process_info = options.process_info ?: &process_info_recorded;
    options.machine = MACHINE_NATIVE;
    feed->collector = collector_create(&options, &feed->synthetic_run->sink);
    feed->time = feed->synthetic_run->now;
    feed_set_task(feed, 10, 10);
    return feed;
}

void feed_destroy(struct record_feed *feed)
{
    snapshot_unref(feed->snapshot);
    collector_destroy(feed->collector);
    synthetic_run_destroy(feed->synthetic_run);
    free(feed);
}

stream_index feed_add_stream(struct record_feed *feed, struct stream stream)
{
    stream.attr.sample_type |= FEED_FIELDS;
    stream.attr.sample_id_all = true;
    stream_index index = collector_add_stream(feed->collector, &stream);
    feed->id = index + 1;
    collector_add_id(feed->collector, index, feed->id);
    return index;
}

void feed_set_task(struct record_feed *feed, pid_t pid, pid_t tid)
{
    feed->pid = pid;
    feed->tid = tid;
}

static void append(uint64_t **words, const void *data, size_t size)
{
    for (size_t at = 0; at < size; at += sizeof **words) {
        uint64_t word = 0;
        memcpy(&word, (const char *)data + at, MIN(size - at, sizeof word));
        arrput(*words, word);
    }
}

// The record gets a block of just its size, so that a sanitizer sees any read past it.
static void send_record(struct record_feed *feed, uint32_t type, uint16_t misc, uint64_t *words)
{
    size_t size = arrlenu(words) * sizeof *words;
    AUTO_FREE struct perf_event_header *record = alloc_bytes(sizeof *record + size);
    *record = (struct perf_event_header){type, misc, sizeof *record + size};
    memcpy(record + 1, words, size);
    collector_handle_record(feed->collector, record);
    arrfree(words);
}

void feed_sideband(struct record_feed *feed, uint32_t type, uint16_t misc, const uint64_t *body,
                   size_t size, const char *text)
{
    uint64_t *words = nullptr;
    append(&words, body, size);
    if (text)
        append(&words, text, strlen(text) + 1);
    append(&words, WORDS(HALVES(feed->pid, feed->tid), feed->time, feed->cpu, feed->id));
    send_record(feed, type, misc, words);
}

static uint16_t get_cpu_mode(run_address address)
{
    return address >= FEED_KERNEL ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
}

void feed_mmap(struct record_feed *feed, run_address start, uint64_t size, const char *path)
{
    // The inode lets the collector open a file that exists.
    struct stat status;
    if (stat(path, &status) != 0)
        status = (struct stat){0};
    feed_sideband(feed, PERF_RECORD_MMAP2, get_cpu_mode(start),
                  WORDS(HALVES(feed->pid, feed->tid), start, size, 0,
                        HALVES(major(status.st_dev), minor(status.st_dev)), status.st_ino, 0,
                        HALVES(PROT_EXEC, MAP_PRIVATE)),
                  path);
}

void feed_comm(struct record_feed *feed, const char *name, bool is_exec)
{
    feed_sideband(feed, PERF_RECORD_COMM, is_exec ? PERF_RECORD_MISC_COMM_EXEC : 0,
                  WORDS(HALVES(feed->pid, feed->tid)), name);
}

void feed_fork(struct record_feed *feed, pid_t pid, pid_t tid)
{
    feed_sideband(feed, PERF_RECORD_FORK, 0,
                  WORDS(HALVES(pid, feed->pid), HALVES(tid, feed->tid), feed->time), nullptr);
}

void feed_exit(struct record_feed *feed)
{
    feed_sideband(feed, PERF_RECORD_EXIT, 0,
                  WORDS(HALVES(feed->pid, 1), HALVES(feed->tid, 1), feed->time), nullptr);
}

void feed_sample_with_fields(struct record_feed *feed, run_address ip, const uint64_t *rest,
                             size_t size)
{
    uint64_t *words = nullptr;
    append(&words, WORDS(feed->id, ip, HALVES(feed->pid, feed->tid), feed->time, feed->cpu));
    append(&words, rest, size);
    send_record(feed, PERF_RECORD_SAMPLE, get_cpu_mode(ip), words);
}

void feed_sample(struct record_feed *feed, run_address ip)
{
    feed_sample_with_fields(feed, ip, nullptr, 0);
}

// Looks the frame up as a query does.
static void print_named_frame(FILE *out, struct frame frame)
{
    struct arena strings = {0};
    struct lookup_symbol symbol;
    struct lookup_source source;
    object_find_symbol(frame.object, frame.offset, &symbol, &strings);
    object_find_source(frame.object, frame.offset, &source, &strings);
    fprintf(out, ";%s:%s:%u", object_get_info(frame.object)->name, symbol.name,
            source.frames[0].line);
    arena_deinit(&strings);
}

static char *format_sample(const struct sample *sample, const struct label_values *labels)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    static const char states[] = "RSPI";
    fprintf(out, "%d %c %s/%d/%d", sample->event,
            states[label_values_get(&sample->labels, LABEL_STATE).number],
            label_values_get(labels, LABEL_COMM).text,
            (int)label_values_get(labels, LABEL_PID).number,
            (int)label_values_get(labels, LABEL_TID).number);
    for (size_t i = sample->depth; i--;) {
        struct frame frame = sample->frames[i];
        if (frame.kind == FRAME_KIND_RUNTIME)
            print_named_frame(out, frame);
        else if (frame.object)
            fprintf(out, ";%s+%" PRIx64, object_get_info(frame.object)->name, frame.offset);
        else if (frame.kind == FRAME_KIND_TRUNCATED)
            fputs(";[truncated]", out);
        else
            fprintf(out, ";%" PRIx64, frame.offset);
    }
    fclose(out);
    return text;
}

static void add_slice(const struct snapshot *snapshot, const struct slice *slice,
                      const char *pattern, struct feed_totals *sum)
{
    struct frame *frames = nullptr;
    interval_counts_add(&sum->counts, slice->counts);
    for (size_t i = 0; i < slice->item_count; i++) {
        struct sample sample = snapshot_expand_item(snapshot, slice->items[i], &frames);
        struct label_values labels =
            label_set_unpack(snapshot->task_labels[snapshot->cells[slice->items[i].cell].task]);
        AUTO_FREE char *text = format_sample(&sample, &labels);
        if (fnmatch(pattern, text, 0) == 0) {
            sum->count += sample.count;
            sum->period += sample.period;
            sum->labels = sample.labels;
            sum->task_labels = labels;
        }
    }
    arrfree(frames);
}

struct feed_totals feed_sum_matching(struct record_feed *feed, const char *pattern)
{
    collector_close_slice(feed->collector, ++feed->time, (struct interval_counts){0});
    snapshot_unref(feed->snapshot);
    feed->snapshot = histogram_take_snapshot(feed->synthetic_run->sink.histogram);

    AUTO_FREE char *escaped = alloc_zeroed(2, strlen(pattern) + 1);
    for (char *out = escaped; *pattern; *out++ = *pattern++) {
        if (*pattern == '[')
            *out++ = '\\';
    }
    struct feed_totals sum = {0};
    for (size_t i = 0; i < arrlenu(feed->snapshot->slices); i++)
        add_slice(feed->snapshot, feed->snapshot->slices[i], escaped, &sum);
    return sum;
}
