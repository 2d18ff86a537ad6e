#include "sampler/collector/records/raw_sample.h"

#include <sys/param.h>

// Newer than the kernel headers that we build with.
static constexpr uint64_t SAMPLE_BRANCH_COUNTERS = UINT64_C(1) << 19;
static constexpr uint64_t CONTEXT_USER_DEFERRED = (uint64_t)-640;

static constexpr size_t WORD = sizeof(uint64_t);

static void skip_words(struct bytes *bytes, uint64_t fields)
{
    bytes_take(bytes, record_count_fields(fields) * WORD);
}

static uint64_t read_optional_word(struct bytes *bytes, bool is_present)
{
    return is_present ? bytes_u64(bytes) : 0;
}

// The kernel pads each field. One that is not padded would leave the later arrays unaligned.
static void require_alignment(struct bytes *bytes, uint64_t field_size)
{
    if (field_size % WORD)
        bytes_take(bytes, UINT64_MAX);
}

struct record_origin record_read_origin(struct bytes *bytes, uint64_t fields, run_address *address)
{
    struct record_origin origin = RECORD_ORIGIN_UNKNOWN;
    if (fields & PERF_SAMPLE_TID) {
        origin.pid = (pid_t)bytes_u32(bytes);
        origin.tid = (pid_t)bytes_u32(bytes);
    }
    if (fields & PERF_SAMPLE_TIME)
        origin.time = record_read_time(bytes);
    if (fields & PERF_SAMPLE_ADDR)
        *address = bytes_u64(bytes);
    origin.id = read_optional_word(bytes, fields & PERF_SAMPLE_ID);
    skip_words(bytes, fields & PERF_SAMPLE_STREAM_ID);
    if (fields & PERF_SAMPLE_CPU) {
        uint32_t cpu = bytes_u32(bytes);
        bytes_u32(bytes);
        origin.cpu = (cpu_index)MIN(cpu, CPU_UNKNOWN);
    }
    return origin;
}

static struct raw_sample_readings parse_readings(struct bytes *bytes, uint64_t format)
{
    uint64_t times = format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING);
    struct raw_sample_readings readings = {
        .count = 1,
        .stride = 1 + record_count_fields(format & (PERF_FORMAT_ID | PERF_FORMAT_LOST))};
    size_t id_offset = 1;
    if (format & PERF_FORMAT_GROUP) {
        readings.count = bytes_u64(bytes);
        skip_words(bytes, times);
    } else {
        readings.stride += record_count_fields(times);
        id_offset += record_count_fields(times);
    }
    readings.id_offset = format & PERF_FORMAT_ID ? id_offset : 0;
    readings.first =
        (const uint64_t *)bytes_take_array(bytes, readings.count, readings.stride * WORD);
    return readings;
}

static struct raw_sample_chain split_chain(struct record_words words,
                                           const struct perf_event_attr *attr)
{
    struct raw_sample_chain chain = {0};
    size_t address_count = 0;
    for (size_t i = 0; i < words.count;) {
        uint64_t context =
            words.values[i] >= PERF_CONTEXT_MAX ? words.values[i++] : PERF_CONTEXT_USER;
        struct record_words part = {words.values + i, 0};
        for (; i < words.count && words.values[i] < PERF_CONTEXT_MAX; i++)
            part.count++;
        address_count += part.count;
        if (context == PERF_CONTEXT_KERNEL)
            chain.kernel = part;
        else if (context == PERF_CONTEXT_USER)
            chain.user = part;
        else if (context == CONTEXT_USER_DEFERRED && part.count)
            chain.cookie = part.values;
    }
    // Before Linux 4.7, which made the limit configurable, the markers counted towards it.
    chain.is_truncated = attr->sample_max_stack ? address_count >= attr->sample_max_stack
                                                : words.count >= PERF_MAX_STACK_DEPTH;
    return chain;
}

void raw_sample_set_user_chain(struct raw_sample *sample, struct record_words words)
{
    struct raw_sample_chain chain = split_chain(words, sample->attr);
    sample->chain.user = chain.user;
    sample->chain.is_truncated = chain.is_truncated;
}

static void parse_branches(struct bytes *bytes, uint64_t branch_type, struct raw_sample *sample)
{
    sample->branch_count = bytes_u64(bytes);
    read_optional_word(bytes, branch_type & PERF_SAMPLE_BRANCH_HW_INDEX);
    sample->branches = (const struct perf_branch_entry *)bytes_take_array(
        bytes, sample->branch_count, sizeof *sample->branches);
    if (branch_type & SAMPLE_BRANCH_COUNTERS)
        bytes_take_array(bytes, sample->branch_count, WORD);
}

static const uint64_t *parse_registers(struct bytes *bytes, uint64_t mask, uint8_t *abi)
{
    *abi = (uint8_t)bytes_u64(bytes);
    return *abi ? (const uint64_t *)bytes_take(bytes, WORD * __builtin_popcountll(mask)) : nullptr;
}

// The record reserves the requested size, but the bytes that the kernel could not read are stale.
static struct bytes parse_stack(struct bytes *bytes)
{
    struct bytes stack = bytes_split(bytes, bytes_u64(bytes));
    require_alignment(bytes, stack.size);
    uint64_t filled = read_optional_word(bytes, stack.size);
    stack.size = MIN(stack.size, filled);
    return stack;
}

// Flattened, so that `bytes` stays in registers.
[[gnu::flatten]] bool raw_sample_parse(const struct perf_event_header *record,
                                       const struct perf_event_attr *attr,
                                       struct raw_sample *sample)
{
    struct bytes bytes = record_get_body(record);
    *sample =
        (struct raw_sample){.attr = attr, .cpu_mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK};
    uint64_t type = attr->sample_type;
    uint64_t identifier = read_optional_word(&bytes, type & PERF_SAMPLE_IDENTIFIER);
    sample->ip = read_optional_word(&bytes, type & PERF_SAMPLE_IP);
    sample->origin = record_read_origin(&bytes, type, &sample->address);
    sample->origin.id = type & PERF_SAMPLE_ID ? sample->origin.id : identifier;
    sample->period = type & PERF_SAMPLE_PERIOD ? bytes_u64(&bytes) : attr->sample_period;
    if (type & PERF_SAMPLE_READ)
        sample->readings = parse_readings(&bytes, attr->read_format);
    if (type & PERF_SAMPLE_CALLCHAIN)
        sample->chain = split_chain(record_read_words(&bytes), attr);
    if (type & PERF_SAMPLE_RAW) {
        sample->trace_data = bytes_split(&bytes, bytes_u32(&bytes));
        require_alignment(&bytes, sizeof(uint32_t) + sample->trace_data.size);
    }
    if (type & PERF_SAMPLE_BRANCH_STACK)
        parse_branches(&bytes, attr->branch_sample_type, sample);
    if (type & PERF_SAMPLE_REGS_USER)
        sample->registers = parse_registers(&bytes, attr->sample_regs_user, &sample->register_abi);
    if (type & PERF_SAMPLE_STACK_USER)
        sample->stack = parse_stack(&bytes);
    sample->weight = read_optional_word(&bytes, type & PERF_SAMPLE_WEIGHT_TYPE);
    sample->data_source = read_optional_word(&bytes, type & PERF_SAMPLE_DATA_SRC);
    skip_words(&bytes, type & PERF_SAMPLE_TRANSACTION);
    if (type & PERF_SAMPLE_REGS_INTR)
        parse_registers(&bytes, attr->sample_regs_intr, &(uint8_t){0});
    skip_words(&bytes, type & PERF_SAMPLE_PHYS_ADDR);
    // Page sizes and AUX data follow the cgroup, and are not used.
    sample->cgroup = read_optional_word(&bytes, type & PERF_SAMPLE_CGROUP);
    return !bytes.failed;
}

nanos raw_sample_peek_time(const struct perf_event_header *record, uint64_t sample_type)
{
    struct bytes bytes = record_get_body(record);
    skip_words(&bytes, sample_type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID));
    return sample_type & PERF_SAMPLE_TIME ? record_read_time(&bytes) : 0;
}

uint64_t raw_sample_peek_id(const struct perf_event_header *record, uint64_t sample_type)
{
    struct bytes bytes = record_get_body(record);
    if (sample_type & PERF_SAMPLE_IDENTIFIER)
        return bytes_u64(&bytes);
    skip_words(&bytes, sample_type & (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                                      PERF_SAMPLE_ADDR));
    return read_optional_word(&bytes, sample_type & PERF_SAMPLE_ID);
}
