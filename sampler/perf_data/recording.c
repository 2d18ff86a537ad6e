#include "sampler/perf_data/recording.h"

#include "base/alloc.h"
#include "base/text.h"

static constexpr size_t BUILD_ID_FIELD_SIZE = 24;
static constexpr uint16_t MISC_HAS_BUILD_ID_SIZE = 1 << 15;
static constexpr uint64_t EVENT_UPDATE_NAME = 2;

void recording_deinit(struct recording *recording)
{
    for (size_t i = 0; i < arrlenu(recording->events); i++)
        arrfree(recording->events[i].ids);
    for (size_t i = 0; i < arrlenu(recording->files); i++)
        free(recording->files[i].path);
    arrfree(recording->events);
    arrfree(recording->files);
    arrfree(recording->tracing_data);
}

void recording_add_event(struct recording *recording, struct bytes attr, struct bytes ids)
{
    recording->has_too_many_events |= arrlenu(recording->events) == RECORDING_EVENTS_MAX;
    if (recording->has_too_many_events || attr.size < PERF_ATTR_SIZE_VER0)
        return;
    struct recording_event event = {.leader = arrlenu(recording->events)};
    bytes_copy(&attr, &event.attr, MIN(attr.size, sizeof event.attr));
    while (ids.size >= sizeof(uint64_t))
        arrput(event.ids, bytes_u64(&ids));
    arrput(recording->events, event);
}

static void set_event_name(struct recording *recording, uint64_t id, struct bytes name)
{
    for (size_t i = 0; i < arrlenu(recording->events); i++) {
        struct recording_event *event = &recording->events[i];
        if (event->ids && event->ids[0] == id)
            TEXT_COPY(event->name, bytes_string(&name));
    }
}

// Before Linux 5.10 no size was recorded, and a shorter id was padded with zeros.
static uint8_t get_unpadded_size(const uint8_t *id)
{
    static const uint8_t zeros[4];
    uint8_t size = BUILD_ID_MAX;
    while (size && memcmp(id + size - sizeof zeros, zeros, sizeof zeros) == 0)
        size -= sizeof zeros;
    return size;
}

void recording_add_build_ids(struct recording *recording, struct bytes records)
{
    while (records.size) {
        struct perf_event_header header;
        bytes_copy(&records, &header, sizeof header);
        struct bytes body = bytes_split(&records, header.size - sizeof header);
        bytes_u32(&body); // The machine's pid.
        const uint8_t *id = bytes_take(&body, BUILD_ID_FIELD_SIZE);
        const char *path = bytes_string(&body);
        if (body.failed ||
            (header.misc & PERF_RECORD_MISC_CPUMODE_MASK) >= PERF_RECORD_MISC_GUEST_KERNEL)
            continue;
        struct recording_file file = {.path = alloc_string(path)};
        file.build_id.size = header.misc & MISC_HAS_BUILD_ID_SIZE
                                 ? MIN(id[BUILD_ID_MAX], BUILD_ID_MAX)
                                 : get_unpadded_size(id);
        memcpy(file.build_id.bytes, id, file.build_id.size);
        arrput(recording->files, file);
    }
}

// A length, then that many bytes of text and padding.
static const char *read_text(struct bytes *bytes)
{
    struct bytes text = bytes_split(bytes, bytes_u32(bytes));
    return bytes_string(&text);
}

static void read_tracing_data(struct recording *recording, struct bytes content)
{
    if (content.size && !recording->tracing_data)
        memcpy(arraddnptr(recording->tracing_data, content.size), content.data, content.size);
}

static void read_host(struct recording *recording, struct bytes content)
{
    TEXT_COPY(recording->run.host, read_text(&content));
}

static void read_kernel(struct recording *recording, struct bytes content)
{
    TEXT_COPY(recording->run.kernel, read_text(&content));
}

static void read_architecture(struct recording *recording, struct bytes content)
{
    const char *name = read_text(&content);
    if (strcmp(name, "x86_64") == 0)
        recording->machine = MACHINE_X86_64;
    else if (strlen(name) == 4 && name[0] == 'i' && strcmp(&name[2], "86") == 0)
        recording->machine = MACHINE_I386;
    else if (strcmp(name, "aarch64") == 0 || strcmp(name, "arm64") == 0)
        recording->machine = MACHINE_AARCH64;
    else
        recording->machine = MACHINE_UNKNOWN;
}

static void read_cpu_count(struct recording *recording, struct bytes content)
{
    recording->possible_cpus = bytes_u32(&content);
    uint32_t online = bytes_u32(&content);
    recording->run.cpu_count = MIN(online, CPUS_MAX);
}

static void read_cpu_name(struct recording *recording, struct bytes content)
{
    TEXT_COPY(recording->run.cpu.name, read_text(&content));
}

// "GenuineIntel,6,78,3" on x86.
static void read_cpu_id(struct recording *recording, struct bytes content)
{
    struct cpu_model *cpu = &recording->run.cpu;
    AUTO_FREE char *text = alloc_string(read_text(&content));
    char *rest = strchr(text, ',');
    if (!rest)
        return;
    *rest = '\0';
    TEXT_COPY(cpu->vendor, text);
    cpu->family = strtoul(rest + 1, &rest, 10);
    cpu->model = *rest ? strtoul(rest + 1, nullptr, 10) : 0;
}

static void read_event_names(struct recording *recording, struct bytes content)
{
    uint32_t count = bytes_u32(&content);
    uint32_t attr_size = bytes_u32(&content);
    for (size_t i = 0; i < count && i < arrlenu(recording->events); i++) {
        bytes_take(&content, attr_size);
        uint32_t id_count = bytes_u32(&content);
        TEXT_COPY(recording->events[i].name, read_text(&content));
        bytes_take_array(&content, id_count, sizeof(uint64_t));
    }
}

static void skip_texts(struct bytes *content)
{
    for (uint32_t count = bytes_u32(content); count && !content->failed; count--)
        read_text(content);
}

static void read_cpu_topology(struct recording *recording, struct bytes content)
{
    skip_texts(&content); // The CPUs of each socket, and of each core.
    skip_texts(&content);
    for (uint32_t cpu = 0; cpu < recording->possible_cpus && cpu < CPUS_MAX; cpu++) {
        bytes_u32(&content); // Its core.
        uint32_t socket = bytes_u32(&content);
        recording->run.socket_of[cpu] = socket <= UINT8_MAX ? socket : 0;
    }
}

static void read_groups(struct recording *recording, struct bytes content)
{
    uint32_t count = bytes_u32(&content);
    for (size_t group = 0; group < count && group < arrlenu(recording->events); group++) {
        read_text(&content);
        size_t leader = bytes_u32(&content);
        size_t end = leader + bytes_u32(&content);
        for (size_t i = leader; i < end && i < arrlenu(recording->events); i++)
            recording->events[i].leader = leader;
    }
}

static void read_clock(struct recording *recording, struct bytes content)
{
    bytes_u64(&content); // A version, and the clock's id.
    uint64_t wall = bytes_u64(&content);
    uint64_t sample_clock = bytes_u64(&content);
    if (!content.failed && wall <= INT64_MAX / 2 && sample_clock <= INT64_MAX / 2)
        recording->run.wall_offset = (nanos)wall - (nanos)sample_clock;
}

static void read_stat(struct recording *recording, struct bytes)
{
    recording->is_counts_only = true;
}

static void read_directory(struct recording *recording, struct bytes)
{
    recording->is_directory = true;
}

static void (*const feature_readers[])(struct recording *, struct bytes) = {
    [RECORDING_FEATURE_TRACING_DATA] = read_tracing_data,
    [RECORDING_FEATURE_BUILD_IDS] = recording_add_build_ids,
    [RECORDING_FEATURE_HOST] = read_host,
    [RECORDING_FEATURE_KERNEL] = read_kernel,
    [RECORDING_FEATURE_ARCHITECTURE] = read_architecture,
    [RECORDING_FEATURE_CPU_COUNT] = read_cpu_count,
    [RECORDING_FEATURE_CPU_NAME] = read_cpu_name,
    [RECORDING_FEATURE_CPU_ID] = read_cpu_id,
    [RECORDING_FEATURE_EVENT_NAMES] = read_event_names,
    [RECORDING_FEATURE_CPU_TOPOLOGY] = read_cpu_topology,
    [RECORDING_FEATURE_GROUPS] = read_groups,
    [RECORDING_FEATURE_STAT] = read_stat,
    [RECORDING_FEATURE_DIRECTORY] = read_directory,
    [RECORDING_FEATURE_CLOCK] = read_clock,
};

bool recording_supports_feature(uint64_t feature)
{
    return feature < countof(feature_readers) && feature_readers[feature];
}

void recording_add_feature(struct recording *recording, uint64_t feature, struct bytes content)
{
    if (recording_supports_feature(feature))
        feature_readers[feature](recording, content);
}

void recording_add_record(struct recording *recording, const struct record_view *record)
{
    struct bytes body = record->body;
    if (record->header.type == RECORD_TYPE_ATTR) {
        struct bytes size = bytes_from(body, offsetof(struct perf_event_attr, size));
        struct bytes attr = bytes_split(&body, bytes_u32(&size));
        recording_add_event(recording, attr, body);
    } else if (record->header.type == RECORD_TYPE_FEATURE) {
        uint64_t feature = bytes_u64(&body);
        recording_add_feature(recording, feature, body);
    } else if (record->header.type == RECORD_TYPE_TRACING_DATA) {
        recording_add_feature(recording, RECORDING_FEATURE_TRACING_DATA, record->payload);
    } else if (record->header.type == RECORD_TYPE_EVENT_UPDATE &&
               bytes_u64(&body) == EVENT_UPDATE_NAME) {
        uint64_t id = bytes_u64(&body);
        set_event_name(recording, id, body);
    }
}
