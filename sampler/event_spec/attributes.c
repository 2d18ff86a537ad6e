#include "sampler/event_spec/attributes.h"

#include "sampler/unwind/unwind.h"

#include <errno.h>

static const struct {
    const char *name;
    uint64_t bit;
} branch_names[] = {
    {"u", PERF_SAMPLE_BRANCH_USER},
    {"k", PERF_SAMPLE_BRANCH_KERNEL},
    {"hv", PERF_SAMPLE_BRANCH_HV},
    {"any", PERF_SAMPLE_BRANCH_ANY},
    {"any_call", PERF_SAMPLE_BRANCH_ANY_CALL},
    {"any_ret", PERF_SAMPLE_BRANCH_ANY_RETURN},
    {"ind_call", PERF_SAMPLE_BRANCH_IND_CALL},
    {"ind_jmp", PERF_SAMPLE_BRANCH_IND_JUMP},
    {"call", PERF_SAMPLE_BRANCH_CALL},
    {"cond", PERF_SAMPLE_BRANCH_COND},
    {"abort_tx", PERF_SAMPLE_BRANCH_ABORT_TX},
    {"in_tx", PERF_SAMPLE_BRANCH_IN_TX},
    {"no_tx", PERF_SAMPLE_BRANCH_NO_TX},
    {"no_flags", PERF_SAMPLE_BRANCH_NO_FLAGS},
    {"no_cycles", PERF_SAMPLE_BRANCH_NO_CYCLES},
    {"save_type", PERF_SAMPLE_BRANCH_TYPE_SAVE},
};

static uint64_t find_branch_bit(const char *name)
{
    for (size_t i = 0; i < countof(branch_names); i++)
        if (strcasecmp(name, branch_names[i].name) == 0)
            return branch_names[i].bit;
    return 0;
}

bool attributes_parse_branches(const char *list, uint64_t *types, struct error *error)
{
    *types = 0;
    AUTO_FREE char *copy = list ? alloc_string(list) : nullptr;
    for (char *rest = copy, *name; (name = strsep(&rest, ","));) {
        if (!find_branch_bit(name))
            return error_usage(error,
                               "unknown branch filter '%s': use any, any_call, any_ret, ind_call, "
                               "ind_jmp, call, cond, u or k",
                               name);
        *types |= find_branch_bit(name);
    }
    if (*types && !(*types & ~PERF_SAMPLE_BRANCH_PLM_ALL))
        *types |= PERF_SAMPLE_BRANCH_ANY;
    return true;
}

struct perf_event_attr attributes_make_base(const struct access *access)
{
    struct perf_event_attr attr = kernel_get_dummy_attr();
    attr.sample_type = KERNEL_COMMON_SAMPLE_FIELDS;
    attr.sample_id_all = 1;
    attr.read_format = KERNEL_READ_TIMES;
    if (access->has_lost_counts)
        attr.read_format |= PERF_FORMAT_LOST;
    return attr;
}

static void request_stack_copy(struct perf_event_attr *attr, uint64_t registers, uint32_t bytes)
{
    attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attr->sample_regs_user = registers;
    attr->sample_stack_user = MIN(roundup(bytes, 8), UINT16_MAX - 7);
}

static void set_stacks(const struct attributes_context *context, struct perf_event_attr *attr)
{
    const struct sampling_options *options = context->options;
    if (options->call_graph == SAMPLING_CALL_GRAPH_NONE)
        return;
    attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
    attr->exclude_callchain_kernel = attr->exclude_kernel; // Else new kernels require privilege.
    long depth = procfs_read_sysctl(context->access->kernel->root, "perf_event_max_stack", 127);
    attr->sample_max_stack = MIN(depth, UINT16_MAX);
    if (options->call_graph == SAMPLING_CALL_GRAPH_LBR && event_attr_is_hardware(attr)) {
        attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
        attr->branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK |
                                   PERF_SAMPLE_BRANCH_NO_CYCLES | PERF_SAMPLE_BRANCH_NO_FLAGS;
        attr->exclude_callchain_user = 1;
    } else if (attr->precise_ip) {
        return; // A precise sample's registers predate the stack copy.
    } else if (options->call_graph == SAMPLING_CALL_GRAPH_FP) {
        request_stack_copy(attr, unwind_get_leaf_register_mask(), UNWIND_LEAF_STACK_BYTES);
    } else {
        request_stack_copy(attr, unwind_get_register_mask(),
                           options->stack_bytes ? options->stack_bytes : UNWIND_STACK_BYTES);
    }
}

static void set_precision(const struct attributes_context *context, const struct event_spec *event,
                          struct perf_event_attr *attr)
{
    const struct sampling_options *options = context->options;
    if (!event_attr_is_hardware(attr) || context->access->ignores_precision)
        return;
    bool precision_is_harmless =
        event->is_default && options->call_graph == SAMPLING_CALL_GRAPH_NONE;
    bool use_maximum =
        event->modifiers.use_max_precision || options->memory || precision_is_harmless;
    attr->precise_ip = use_maximum ? 3 : event->modifiers.precision;
    if (attr->precise_ip && options->call_graph == SAMPLING_CALL_GRAPH_DWARF && !options->memory) {
        attr->precise_ip = 0;
        notices_post(context->notices, "precision",
                     "%s is sampled without precision, which --call-graph dwarf cannot use.",
                     event->name);
    }
}

static void limit_rate(const struct attributes_context *context, struct perf_event_attr *attr)
{
    constexpr long TIMER_LIMIT = 100000;
    long limit = kernel_read_rate_limit(context->access->kernel);
    bool is_clock = event_attr_is_clock(attr);
    uint64_t maximum = is_clock ? MIN(limit, TIMER_LIMIT) : limit;
    if (attr->freq ? attr->sample_freq <= maximum
                   : !is_clock || attr->sample_period >= SECOND / maximum)
        return;
    attr->freq = 1;
    attr->sample_freq = maximum;
    notices_post(context->notices, "rate limit",
                 "Sampling at %llu Hz, the kernel's maximum "
                 "(kernel.perf_event_max_sample_rate is %ld).",
                 attr->sample_freq, limit);
}

static void set_rate(const struct attributes_context *context,
                     const struct event_encoding *encoding, struct perf_event_attr *attr)
{
    const struct sampling_options *options = context->options;
    if (encoding->attr.sample_period) {
        attr->freq = encoding->attr.freq;
        attr->sample_period = encoding->attr.sample_period;
    } else if (options->period || (attr->type == PERF_TYPE_TRACEPOINT && !options->frequency)) {
        attr->sample_period = MAX(options->period, 1);
    } else {
        attr->freq = 1;
        attr->sample_freq = options->frequency ? options->frequency : context->default_frequency;
    }
    limit_rate(context, attr);
    // With this field, other software events ignore a fixed period and sample every occurrence.
    if (attr->freq || attr->sample_period == 1 || event_attr_is_hardware(attr) ||
        event_attr_is_clock(attr))
        attr->sample_type |= PERF_SAMPLE_PERIOD;
}

static void set_exclusions(const struct access *access, const struct event_modifiers *modifiers,
                           struct perf_event_attr *attr)
{
    bool has_explicit_modes = modifiers->user || modifiers->kernel || modifiers->hypervisor;
    bool is_user_only = access->level < ACCESS_KERNEL_MODE;
    attr->exclude_user = has_explicit_modes && !modifiers->user;
    attr->exclude_kernel = has_explicit_modes ? !modifiers->kernel : is_user_only;
    attr->exclude_hv = has_explicit_modes ? !modifiers->hypervisor : is_user_only;
    attr->exclude_guest = modifiers->host && !modifiers->guest;
    attr->exclude_host = modifiers->guest && !modifiers->host;
    attr->exclude_idle = modifiers->non_idle;
    attr->pinned = modifiers->pinned;
    attr->exclusive = modifiers->exclusive;
}

static void set_optional_fields(const struct attributes_context *context,
                                struct perf_event_attr *attr)
{
    const struct sampling_options *options = context->options;
    if (context->access->has_cgroup_ids) // A change of the id shows a move to another cgroup.
        attr->sample_type |= PERF_SAMPLE_CGROUP;
    if (options->weights || options->memory)
        attr->sample_type |=
            context->access->has_weight_struct ? PERF_SAMPLE_WEIGHT_STRUCT : PERF_SAMPLE_WEIGHT;
    if (options->memory)
        attr->sample_type |= PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC;
    if (context->branch_types && event_attr_is_hardware(attr)) {
        attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
        attr->branch_sample_type = context->branch_types;
    }
    if (attr->type == PERF_TYPE_TRACEPOINT)
        attr->sample_type |= PERF_SAMPLE_RAW;
}

struct perf_event_attr attributes_make_wait_stacks(const struct attributes_context *context)
{
    struct perf_event_attr attr = attributes_make_base(context->access);
    attr.config = PERF_COUNT_SW_CONTEXT_SWITCHES;
    attr.exclude_kernel = attr.exclude_hv = 0;
    set_stacks(context, &attr);
    return attr;
}

struct perf_event_attr attributes_make_auxiliary(const struct perf_event_attr *sampled,
                                                 uint64_t config)
{
    struct perf_event_attr attr = kernel_get_dummy_attr();
    attr.type = sampled->type;
    attr.config = config;
    attr.exclude_kernel = sampled->exclude_kernel;
    attr.exclude_hv = sampled->exclude_hv;
    return attr;
}

static int try_open(const struct access *access, const struct event_encoding *encoding, int cpu,
                    const struct perf_event_attr *attr)
{
    if (!encoding->has_auxiliary_leader)
        return access_try_open(access, *attr, cpu);
    const struct kernel_ops *kernel = access->kernel;
    struct perf_target perf_target = access_get_probe_target(access, cpu);
    struct perf_event_attr auxiliary = attributes_make_auxiliary(attr, encoding->auxiliary_config);
    auxiliary.disabled = 1;
    AUTO_CLOSE int leader = kernel->open_event(kernel, &auxiliary, perf_target, -1);
    AUTO_CLOSE int event = leader < 0 ? -1 : kernel->open_event(kernel, attr, perf_target, leader);
    return event < 0 ? errno : 0;
}

static bool is_unsupported_feature(int open_errno)
{
    return open_errno == EINVAL || open_errno == EOPNOTSUPP;
}

// Some PMUs require exclude_guest, and others support no exclusion.
static int try_exclusions(const struct access *access, const struct event_encoding *encoding,
                          int cpu, struct perf_event_attr *attr)
{
    int open_errno = try_open(access, encoding, cpu, attr);
    for (int step = 1; step < 4 && is_unsupported_feature(open_errno) && !attr->exclude_host;
         step++) {
        struct perf_event_attr other = *attr;
        other.exclude_guest |= step & 1;
        other.exclude_idle &= !(step & 2);
        if (try_open(access, encoding, cpu, &other) == 0) {
            *attr = other;
            return 0;
        }
    }
    return open_errno;
}

int attributes_negotiate(const struct attributes_context *context, const struct event_spec *event,
                         const struct event_encoding *encoding, int cpu,
                         struct perf_event_attr *attr)
{
    const struct access *access = &context->probe_access;
    *attr = attributes_make_base(access);
    attr->type = encoding->attr.type;
    attr->config = encoding->attr.config;
    attr->config1 = encoding->attr.config1;
    attr->config2 = encoding->attr.config2;
    set_exclusions(access, &event->modifiers, attr);
    set_rate(context, encoding, attr);
    set_precision(context, event, attr);
    set_optional_fields(context, attr);
    set_stacks(context, attr);

    bool is_precision_ignored = access->ignores_precision && event_attr_is_hardware(attr);
    unsigned requested_precision =
        attr->precise_ip || is_precision_ignored ? event->modifiers.precision : 0;
    int open_errno = try_exclusions(access, encoding, cpu, attr);
    while (is_unsupported_feature(open_errno) && attr->precise_ip) {
        attr->precise_ip--;
        set_stacks(context, attr);
        open_errno = try_exclusions(access, encoding, cpu, attr);
    }
    // PERF_SAMPLE_RAW needs more privilege than the tracepoint itself.
    if ((open_errno == EPERM || open_errno == EACCES) && attr->sample_type & PERF_SAMPLE_RAW) {
        attr->sample_type &= ~(uint64_t)PERF_SAMPLE_RAW;
        open_errno = try_open(access, encoding, cpu, attr);
        if (!open_errno)
            notices_post(context->notices, "trace fields",
                         "The fields of %s are hidden: they need CAP_PERFMON, or "
                         "kernel.perf_event_paranoid=-1.",
                         event->name);
    }
    if (open_errno)
        return open_errno;
    if (attr->precise_ip < requested_precision)
        notices_post(context->notices, "precision",
                     "%s is sampled at precision %d, this machine's maximum.", event->name,
                     (int)attr->precise_ip);
    enum sampling_call_graph call_graph = context->options->call_graph;
    if (attr->precise_ip &&
        (call_graph == SAMPLING_CALL_GRAPH_AUTO || call_graph == SAMPLING_CALL_GRAPH_DWARF))
        notices_post(context->notices, "precise stacks",
                     "The callers of %s come from frame pointers, because precise samples cannot "
                     "be unwound from tables.",
                     event->name);
    return 0;
}

void attributes_describe(const struct perf_event_attr *attr, struct event_info *info)
{
    uint64_t fields = attr->sample_type;
    snprintf(info->opened_as, sizeof info->opened_as, "type %u, config %#llx, precision %d%s%s%s%s",
             attr->type, attr->config, (int)attr->precise_ip, attr->exclude_user ? ", no user" : "",
             attr->exclude_kernel ? ", no kernel" : "", attr->exclude_guest ? ", no guests" : "",
             attr->exclude_host ? ", no host" : "");
    info->frequency = attr->freq ? attr->sample_freq : 0;
    info->period = attr->freq ? 0 : attr->sample_period;
    info->is_partial = attr->exclude_user || attr->exclude_kernel;
    info->has_stacks = fields & PERF_SAMPLE_CALLCHAIN;
    info->has_weights = fields & (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT);
    info->has_memory = fields & PERF_SAMPLE_DATA_SRC;
    info->has_branches = fields & PERF_SAMPLE_BRANCH_STACK &&
                         !(attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK);
    info->has_trace = fields & PERF_SAMPLE_RAW;
}
