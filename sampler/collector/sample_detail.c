#include "sampler/collector/sample_detail.h"

#include <event-parse.h>

struct sample_detail {
    struct kernel_maps *kernel_maps;
    struct frame data_address, branch_from, branch_to;
    struct trace_seq trace_line;
    // libtraceevent reads strings up to a NUL that a record need not have.
    uint8_t trace_copy[UINT16_MAX + 1];
};

struct sample_detail *sample_detail_create(struct kernel_maps *kernel_maps)
{
    struct sample_detail *detail = ALLOC(struct sample_detail);
    detail->kernel_maps = kernel_maps;
    trace_seq_init(&detail->trace_line);
    return detail;
}

void sample_detail_destroy(struct sample_detail *detail)
{
    trace_seq_destroy(&detail->trace_line);
    free(detail);
}

// Newer than the kernel headers that we build with.
enum { LEVEL_NUMBER_L2_MISS_BUFFER = 5, LEVEL_NUMBER_MEMORY_CACHE = 6, LEVEL_NUMBER_UNCACHED = 8 };

// A word may set several bits of a field: the first matching flag is used.
struct data_source_flag {
    uint32_t bits;
    uint8_t value;
};

static uint8_t find_first_flag(const struct data_source_flag *flags, uint32_t bits)
{
    while (flags->bits && !(flags->bits & bits))
        flags++;
    return flags->value;
}

static enum mem_op decode_op(union perf_mem_data_src source)
{
    static const struct data_source_flag flags[] = {{PERF_MEM_OP_LOAD, MEM_OP_LOAD},
                                                    {PERF_MEM_OP_STORE, MEM_OP_STORE},
                                                    {PERF_MEM_OP_PFETCH, MEM_OP_PREFETCH},
                                                    {PERF_MEM_OP_EXEC, MEM_OP_EXEC},
                                                    {0, MEM_OP_NA}};
    return find_first_flag(flags, source.mem_op);
}

static enum mem_level decode_level_number(union perf_mem_data_src source)
{
    static const uint8_t levels[16] = {
        [PERF_MEM_LVLNUM_L1] = MEM_LEVEL_L1,
        [PERF_MEM_LVLNUM_L2] = MEM_LEVEL_L2,
        [PERF_MEM_LVLNUM_L3] = MEM_LEVEL_L3,
        [PERF_MEM_LVLNUM_L4] = MEM_LEVEL_L4,
        [LEVEL_NUMBER_L2_MISS_BUFFER] = MEM_LEVEL_FILL_BUFFER,
        [LEVEL_NUMBER_MEMORY_CACHE] = MEM_LEVEL_L4,
        [LEVEL_NUMBER_UNCACHED] = MEM_LEVEL_UNCACHED,
        [PERF_MEM_LVLNUM_CXL] = MEM_LEVEL_CXL,
        [PERF_MEM_LVLNUM_IO] = MEM_LEVEL_IO,
        [PERF_MEM_LVLNUM_ANY_CACHE] = MEM_LEVEL_ANY_CACHE,
        [PERF_MEM_LVLNUM_LFB] = MEM_LEVEL_FILL_BUFFER,
        [PERF_MEM_LVLNUM_RAM] = MEM_LEVEL_RAM,
        [PERF_MEM_LVLNUM_PMEM] = MEM_LEVEL_PMEM,
    };
    enum mem_level level = levels[source.mem_lvl_num];
    if (!source.mem_remote)
        return level;
    if (level >= MEM_LEVEL_L1 && level <= MEM_LEVEL_ANY_CACHE)
        return MEM_LEVEL_REMOTE_CACHE;
    return level == MEM_LEVEL_RAM ? MEM_LEVEL_REMOTE_RAM : level;
}

static enum mem_level decode_level_bits(union perf_mem_data_src source)
{
    static const struct data_source_flag flags[] = {
        {PERF_MEM_LVL_L1, MEM_LEVEL_L1},
        {PERF_MEM_LVL_LFB, MEM_LEVEL_FILL_BUFFER},
        {PERF_MEM_LVL_L2, MEM_LEVEL_L2},
        {PERF_MEM_LVL_L3, MEM_LEVEL_L3},
        {PERF_MEM_LVL_LOC_RAM, MEM_LEVEL_RAM},
        {PERF_MEM_LVL_REM_RAM1 | PERF_MEM_LVL_REM_RAM2, MEM_LEVEL_REMOTE_RAM},
        {PERF_MEM_LVL_REM_CCE1 | PERF_MEM_LVL_REM_CCE2, MEM_LEVEL_REMOTE_CACHE},
        {PERF_MEM_LVL_IO, MEM_LEVEL_IO},
        {PERF_MEM_LVL_UNC, MEM_LEVEL_UNCACHED},
        {0, MEM_LEVEL_NA}};
    return find_first_flag(flags, source.mem_lvl);
}

static enum mem_level decode_level(union perf_mem_data_src source)
{
    enum mem_level level = decode_level_number(source);
    if (level == MEM_LEVEL_NA)
        level = decode_level_bits(source);
    // A miss names the level that did not have the data.
    bool missed = (source.mem_lvl & (PERF_MEM_LVL_HIT | PERF_MEM_LVL_MISS)) == PERF_MEM_LVL_MISS;
    if (missed && (level == MEM_LEVEL_L1 || level == MEM_LEVEL_L2))
        return MEM_LEVEL_L1_MISS;
    return missed && level == MEM_LEVEL_L3 ? MEM_LEVEL_L3_MISS : level;
}

static enum mem_snoop decode_snoop(union perf_mem_data_src source)
{
    constexpr int EXTENDED = 5;
    static const struct data_source_flag flags[] = {
        {PERF_MEM_SNOOP_HITM, MEM_SNOOP_HITM},
        {PERF_MEM_SNOOPX_PEER << EXTENDED, MEM_SNOOP_PEER},
        {PERF_MEM_SNOOPX_FWD << EXTENDED, MEM_SNOOP_FORWARD},
        {PERF_MEM_SNOOP_HIT, MEM_SNOOP_HIT},
        {PERF_MEM_SNOOP_NONE, MEM_SNOOP_NONE},
        {PERF_MEM_SNOOP_MISS, MEM_SNOOP_MISS},
        {0, MEM_SNOOP_NA}};
    return find_first_flag(flags, source.mem_snoop | source.mem_snoopx << EXTENDED);
}

static enum mem_tlb decode_tlb(union perf_mem_data_src source)
{
    if (source.mem_dtlb & (PERF_MEM_TLB_WK | PERF_MEM_TLB_OS))
        return MEM_TLB_MISS;
    if (!(source.mem_dtlb & PERF_MEM_TLB_HIT))
        return source.mem_dtlb & PERF_MEM_TLB_MISS ? MEM_TLB_MISS : MEM_TLB_NA;
    switch (source.mem_dtlb & (PERF_MEM_TLB_L1 | PERF_MEM_TLB_L2)) {
    case PERF_MEM_TLB_L1:
        return MEM_TLB_L1_HIT;
    case PERF_MEM_TLB_L2:
        return MEM_TLB_L2_HIT;
    default:
        return MEM_TLB_HIT;
    }
}

static void set_data_source_labels(uint64_t word, struct label_values *labels)
{
    union perf_mem_data_src source = {.val = word};
    label_values_set_number(labels, LABEL_MEM_OP, decode_op(source));
    label_values_set_number(labels, LABEL_MEM_LEVEL, decode_level(source));
    label_values_set_number(labels, LABEL_MEM_SNOOP, decode_snoop(source));
    label_values_set_number(labels, LABEL_MEM_TLB, decode_tlb(source));
}

static bool is_field_in_bounds(const struct tep_format_field *field, struct bytes raw)
{
    struct bytes rest = bytes_from(raw, (unsigned)field->offset);
    struct bytes value = bytes_split(&rest, (unsigned)field->size);
    if (value.failed || !(field->flags & TEP_FIELD_IS_DYNAMIC))
        return !value.failed;
    uint32_t location = bytes_u32(&value);
    struct bytes data =
        bytes_from(field->flags & TEP_FIELD_IS_RELATIVE ? rest : raw, location & 0xffff);
    return !value.failed && !bytes_split(&data, location >> 16).failed;
}

static bool are_fields_in_bounds(const struct tep_format_field *field, struct bytes raw)
{
    while (field && is_field_in_bounds(field, raw))
        field = field->next;
    return !field;
}

// nullptr if `raw` is not a complete record of `event`.
static const char *format_trace(struct sample_detail *detail, struct tep_event *event,
                                struct bytes raw)
{
    struct bytes start = raw;
    if (bytes_u16(&start) != event->id || start.failed || raw.size >= sizeof detail->trace_copy ||
        !are_fields_in_bounds(event->format.common_fields, raw) ||
        !are_fields_in_bounds(event->format.fields, raw))
        return nullptr;
    memcpy(detail->trace_copy, raw.data, raw.size);
    detail->trace_copy[raw.size] = 0;

    struct tep_record record = {.data = detail->trace_copy, .size = (int)raw.size};
    trace_seq_reset(&detail->trace_line);
    tep_print_event(event->tep, &detail->trace_line, &record, "%s", TEP_PRINT_INFO);
    trace_seq_terminate(&detail->trace_line);
    // libtraceevent prints a format that it cannot parse field by field, which is still usable.
    static const char error_prefix[] = "[FAILED TO PARSE] ";
    const char *line = detail->trace_line.buffer;
    return strncmp(line, error_prefix, strlen(error_prefix)) == 0 ? line + strlen(error_prefix)
                                                                  : line;
}

static constexpr uint64_t DETAIL_FIELDS =
    PERF_SAMPLE_ADDR | PERF_SAMPLE_WEIGHT_TYPE | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_RAW;

static struct frame get_code_frame(const struct sample_detail *detail, struct maps *maps,
                                   run_address address, nanos time)
{
    if (address > INT64_MAX)
        return kernel_maps_get_frame(detail->kernel_maps, address);
    return maps ? maps_get_frame(maps, address, time) : (struct frame){.offset = address};
}

void sample_detail_set_labels(struct sample_detail *detail, const struct stream *stream,
                              const struct raw_sample *raw, struct maps *maps,
                              struct label_values *labels)
{
    if (!(stream->attr.sample_type & DETAIL_FIELDS))
        return;
    detail->data_address = maps && raw->address && raw->address <= INT64_MAX
                               ? maps_get_data_frame(maps, raw->address, raw->origin.time)
                               : get_code_frame(detail, maps, raw->address, raw->origin.time);
    label_values_set_address(labels, LABEL_DATA_ADDRESS, &detail->data_address);
    if (stream->attr.sample_type & PERF_SAMPLE_WEIGHT_STRUCT) {
        union perf_sample_weight weight = {.full = raw->weight};
        label_values_set_number(labels, LABEL_WEIGHT1, weight.var1_dw);
        label_values_set_number(labels, LABEL_WEIGHT2, weight.var2_w);
        label_values_set_number(labels, LABEL_WEIGHT3, weight.var3_w);
    } else {
        label_values_set_number(labels, LABEL_WEIGHT1, (uint32_t)MIN(raw->weight, UINT32_MAX));
    }
    set_data_source_labels(raw->data_source, labels);
    if (stream->tracepoint)
        label_values_set_text(labels, LABEL_TRACE,
                              format_trace(detail, stream->tracepoint, raw->trace_data));
}

void sample_detail_set_branch(struct sample_detail *detail, const struct raw_sample *raw,
                              size_t branch_index, struct maps *maps, struct label_values *labels)
{
    const struct perf_branch_entry *branch = &raw->branches[branch_index];
    detail->branch_from = get_code_frame(detail, maps, branch->from, raw->origin.time);
    detail->branch_to = get_code_frame(detail, maps, branch->to, raw->origin.time);
    label_values_set_address(labels, LABEL_BRANCH_FROM, &detail->branch_from);
    label_values_set_address(labels, LABEL_BRANCH_TO, &detail->branch_to);
    label_values_set_number(labels, LABEL_PREDICTION,
                            branch->mispred     ? PREDICTION_WRONG
                            : branch->predicted ? PREDICTION_RIGHT
                                                : PREDICTION_NA);
}
