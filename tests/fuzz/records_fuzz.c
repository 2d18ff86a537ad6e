// The input is two events' attributes, then records: a type, a misc, a length in words, a body.
#include "base/alloc.h"
#include "base/bytes.h"
#include "base/procfs/memory.h"
#include "sampler/collector/tasks/cgroups.h"

#include "tests/support/record_feed.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void add_stream(struct record_feed *feed, struct bytes *input, event_index event)
{
    struct stream stream = {.event = event};
    uint8_t flags = bytes_u8(input);
    stream.role = flags & 1 ? STREAM_WAITS : STREAM_SAMPLES;
    stream.per_task = flags & 2;
    stream.attr.sample_id_all = !(flags & 4);
    stream.attr.inherit = !(flags & 8);
    stream.attr.build_id = !(flags & 16);
    stream.attr.precise_ip = flags >> 6;
    stream.attr.sample_type = bytes_u32(input);
    stream.attr.branch_sample_type = bytes_u32(input);
    stream.attr.sample_regs_user = stream.attr.sample_regs_intr = bytes_u32(input);
    stream.attr.sample_stack_user = bytes_u16(input);
    stream.attr.read_format = bytes_u8(input);
    collector_add_id(feed->collector, collector_add_stream(feed->collector, &stream), event);
}

static void feed_next(struct record_feed *feed, struct bytes *input)
{
    struct perf_event_header header = {.type = bytes_u8(input) % 32};
    header.misc = bytes_u16(input);
    header.size = sizeof header + bytes_u8(input) * sizeof(uint64_t);
    AUTO_FREE struct perf_event_header *record = alloc_bytes(header.size);
    *record = header;
    bytes_copy(input, record + 1, header.size - sizeof header);
    nanos time = collector_get_record_time(feed->collector, record);
    feed->time = MAX(feed->time, time);
    collector_handle_record(feed->collector, record);
    if (!header.type)
        collector_close_slice(feed->collector, feed->time, (struct interval_counts){0});
}

static void parse_as_proc_text(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = alloc_substring((const char *)data, size);
    struct procfs_mapping mapping;
    (void)procfs_parse_mapping(text, &mapping);
    free(cgroup_choose_path(text));
    free(cgroup_get_container_name(text));
    cgroup_contains("/a", text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes input = bytes_of(data, size);
    struct record_feed *feed =
        feed_create((struct collector_options){.max_stack = bytes_u8(&input), .parallelism = true});
    add_stream(feed, &input, 0);
    add_stream(feed, &input, 1);
    while (input.size)
        feed_next(feed, &input);
    collector_end_waits(feed->collector, 0, feed->time);
    feed_destroy(feed);
    if (size)
        parse_as_proc_text(data, size);
    return 0;
}
