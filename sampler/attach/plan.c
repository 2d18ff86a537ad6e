#include "sampler/attach/plan.h"

#include "base/text.h"
#include "sampler/attach/thinning.h"
#include "sampler/event_spec/cycle_rate.h"
#include "sampler/unwind/unwind.h"

#include <errno.h>

static void choose_frequency(struct plan *plan, const struct resolved_target *target)
{
    constexpr size_t TOTAL_FREQUENCY_MAX = 8000;
    static const uint32_t frequencies[] = {499, 249, 99, 49};
    const size_t last = countof(frequencies) - 1;
    struct cpu_set cpus = cpu_set_intersect(&plan->cpus, &plan->context.access->online);
    size_t count = cpu_set_count(&cpus), step = 0;
    if (target->tids && !target->pids)
        count = MIN(count, arrlenu(target->tids));
    while (step < last && frequencies[step] * count > TOTAL_FREQUENCY_MAX)
        step++;
    plan->context.default_frequency = frequencies[step];
}

bool plan_init(struct plan *plan, const struct access *access,
               const struct sampling_options *options, const struct resolved_target *target,
               struct notices *notices, struct error *error)
{
    *plan = (struct plan){.context = {.access = access, .options = options, .notices = notices},
                          .cpus = target->cpus};
    plan->context.probe_access = *access;
    if (target->kind != TARGET_MACHINE)
        plan->context.probe_access.level = MIN(access->level, ACCESS_KERNEL_MODE);
    choose_frequency(plan, target);
    if (options->period > INT64_MAX)
        return error_usage(error, "the period %zu is too large: it must be below 2^63",
                           (size_t)options->period);
    if (options->branches && options->call_graph == SAMPLING_CALL_GRAPH_LBR)
        return error_usage(error, "--call-graph lbr needs the branch record that -b and -j use");
    return attributes_parse_branches(options->branches, &plan->context.branch_types, error);
}

static struct channel make_sideband_channel(const struct plan *plan, enum channel_purpose purpose,
                                            const char *name)
{
    return (struct channel){
        .purpose = purpose,
        .name = name,
        .cpus = cpu_set_get_full(), // A task may map a file or wake up on an unsampled CPU.
        .stream = {.attr = attributes_make_base(plan->context.access), .role = STREAM_SIDEBAND},
    };
}

static void add_sideband(const struct plan *plan, struct channel **channels)
{
    struct channel channel = make_sideband_channel(plan, CHANNEL_SIDEBAND, "the sideband event");
    struct perf_event_attr *attr = &channel.stream.attr;
    attr->mmap = attr->mmap2 = attr->comm = attr->comm_exec = attr->task = 1;
    attr->ksymbol = plan->context.access->has_ksymbol;
    arrput(*channels, channel);
}

static void add_thinned_channels(struct channel channel, struct channel **channels)
{
    for (; channel.period_index < THINNING_PERIOD_COUNT; channel.period_index++) {
        channel.stream.attr.sample_period = thinning_periods[channel.period_index];
        arrput(*channels, channel);
    }
}

void plan_add_waits(const struct plan *plan, event_index event, struct event_info *info,
                    struct channel **channels)
{
    const struct attributes_context *context = &plan->context;
    struct channel channel = make_sideband_channel(plan, CHANNEL_SWITCHES, info->name);
    channel.stream.role = STREAM_WAITS;
    channel.stream.event = event;
    channel.stream.attr.context_switch = 1;
    arrput(*channels, channel);

    info->type = VALUE_TYPE_WAIT_TIME;
    info->thinned_by = 1;
    info->has_stacks = context->options->call_graph != SAMPLING_CALL_GRAPH_NONE;
    if (!*info->opened_as)
        TEXT_COPY(info->opened_as, "context-switch records and samples");
    if (context->options->target.cpus)
        notices_post(context->notices, "waits and CPUs",
                     "A waiting thread is on no CPU, so -C does not narrow %s.", info->name);
    if (context->access->level < ACCESS_KERNEL_MODE) {
        notices_post(context->notices, "wait stacks", "Short waits have no stacks: %s.",
                     access_get_advice(context->access, ACCESS_KERNEL_MODE).text);
        return;
    }
    channel.purpose = CHANNEL_WAIT_STACKS;
    channel.stream.attr = attributes_make_wait_stacks(context);
    add_thinned_channels(channel, channels);
}

static bool happens_only_in_kernel(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_TRACEPOINT ||
           (attr->type == PERF_TYPE_SOFTWARE && (attr->config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
                                                 attr->config == PERF_COUNT_SW_CPU_MIGRATIONS ||
                                                 attr->config == PERF_COUNT_SW_CGROUP_SWITCHES));
}

static void add_channels(const struct event_encoding *encoding, struct channel channel,
                         struct channel **channels)
{
    const struct perf_event_attr *attr = &channel.stream.attr;
    if (encoding->has_auxiliary_leader) {
        struct channel auxiliary = channel;
        auxiliary.purpose = CHANNEL_AUXILIARY;
        auxiliary.stream.attr = attributes_make_auxiliary(attr, encoding->auxiliary_config);
        auxiliary.in_group = channel.in_group = true;
        arrins(*channels, 0, auxiliary); // The first event opened leads its group.
    }
    if (channel_is_thinned(&channel))
        add_thinned_channels(channel, channels);
    else
        arrput(*channels, channel);
}

// Replaces the kernel's frequency mode with a fixed period where one can be chosen. Returns false
// if the event is a cycle counter that does not count.
static bool choose_period(const struct plan *plan, const struct event_encoding *encoding,
                          struct channel *channel)
{
    const struct sampling_options *options = plan->context.options;
    struct perf_event_attr *attr = &channel->stream.attr;
    if (!attr->freq)
        return true;
    bool is_default = !options->frequency && !options->period && !encoding->attr.sample_period;
    if (event_attr_is_clock(attr)) {
        channel->counts_per_second = SECOND;
    } else if (attr->type == PERF_TYPE_HARDWARE && attr->config == PERF_COUNT_HW_CPU_CYCLES) {
        int64_t rate = cycle_rate_measure(&plan->context.probe_access, attr);
        if (!rate)
            return false;
        channel->counts_per_second = MAX(rate, 0);
    } else if (attr->type == PERF_TYPE_SOFTWARE && is_default && !channel->in_group &&
               !attr->context_switch) {
        attr->freq = 0;
        attr->sample_period = 1;
        attr->sample_type &= ~(uint64_t)PERF_SAMPLE_PERIOD; // It would select every occurrence.
        if (attr->config != PERF_COUNT_SW_PAGE_FAULTS_MAJ)  // Rare, so not thinned with the others.
            channel->purpose = CHANNEL_OCCURRENCES;
        return true;
    }
    channel->has_default_rate = is_default;
    channel_set_frequency(channel, attr->sample_freq);
    return true;
}

// An event may exist on only one core type, so each CPU is tried until one has it.
static int negotiate_on_cpus(const struct attributes_context *context,
                             const struct event_spec *event, const struct event_encoding *encoding,
                             struct channel *channel)
{
    struct cpu_set cpus = cpu_set_intersect(&channel->cpus, &context->access->online);
    int open_errno = ENOENT;
    for (int cpu = -1; open_errno == ENOENT && cpu_set_iterate(&cpus, &cpu);)
        open_errno = attributes_negotiate(context, event, encoding, cpu, &channel->stream.attr);
    if (open_errno != EINVAL || context->probe_access.level == context->access->level)
        return open_errno;
    struct attributes_context cpu_wide = *context; // Tasks can be filtered from whole CPUs.
    cpu_wide.probe_access = *context->access;
    return negotiate_on_cpus(&cpu_wide, event, encoding, channel);
}

// Returns 0 if any of its encodings opens, else the errno. ENODATA: it opens and does not count.
static int add_samples(const struct plan *plan, const struct event_spec *event, event_index index,
                       struct event_info *info, struct channel **channels)
{
    int result = ENOENT;
    for (size_t i = 0; i < arrlenu(event->encodings); i++) {
        const struct event_encoding *encoding = &event->encodings[i];
        struct channel channel = {
            .purpose = CHANNEL_SAMPLES,
            .stream = {.role = STREAM_SAMPLES, .event = index, .tracepoint = event->tracepoint},
            .name = info->name,
            .cpus = cpu_set_intersect(&encoding->cpus, &plan->cpus),
            .filter = event->filter,
            .in_group = event->in_group,
            .group = event->leader,
        };
        struct perf_event_attr *attr = &channel.stream.attr;
        int open_errno = negotiate_on_cpus(&plan->context, event, encoding, &channel);
        if (open_errno == ENOENT)
            continue;
        if (open_errno)
            return open_errno;
        attr->context_switch = index == 0 && plan->context.options->parallelism;
        channel.is_cycles = event_attr_is_cycles(attr);
        if (!choose_period(plan, encoding, &channel))
            return ENODATA;
        attributes_describe(attr, info);
        info->has_cpu_time = channel.is_cycles;
        info->frequency = channel.frequency;
        info->period = channel.frequency ? 0 : info->period;
        info->type = event_attr_is_clock(attr)    ? VALUE_TYPE_CPU_TIME
                     : event_attr_is_cycles(attr) ? VALUE_TYPE_CYCLES
                                                  : VALUE_TYPE_COUNT;
        add_channels(encoding, channel, channels);
        result = 0;
    }
    return result;
}

static bool needs_branches(const struct sampling_options *options)
{
    return options->branches || options->call_graph == SAMPLING_CALL_GRAPH_LBR;
}

static bool try_clock_fallback(const struct plan *plan, struct event_spec *event, int open_errno)
{
    bool is_missing = open_errno == ENOENT || open_errno == ENXIO || open_errno == ENODEV ||
                      open_errno == EOPNOTSUPP || open_errno == ENODATA;
    struct perf_event_attr *attr = &event->encodings[0].attr;
    if (!is_missing || !event_attr_is_cycles(attr) || attr->config != PERF_COUNT_HW_CPU_CYCLES ||
        plan->context.options->memory || needs_branches(plan->context.options))
        return false;
    if (open_errno == ENODATA)
        notices_post(plan->context.notices, "no cycles",
                     "The counter for %s opens but does not count, so cpu-clock is used instead.",
                     event->name);
    else if (!event->is_default)
        notices_post(plan->context.notices, "no cycles",
                     "This machine cannot sample %s, so cpu-clock is used instead.", event->name);
    const struct event_modifiers *modifiers = &event->modifiers;
    bool is_one_mode = modifiers->user != modifiers->kernel;
    snprintf(event->name, sizeof event->name, "cpu-clock%s",
             is_one_mode ? (modifiers->user ? ":u" : ":k") : "");
    attr->type = PERF_TYPE_SOFTWARE;
    attr->config = PERF_COUNT_SW_CPU_CLOCK;
    return true;
}

static bool fail_without_branch_records(struct error *error)
{
    return error_fail(error, "-b, -j and --call-graph lbr need a hardware event, on a processor "
                             "that records those branches (most virtual machines do not)");
}

static bool add_event(const struct plan *plan, struct event_spec *event, event_index index,
                      struct event_info *info, struct channel **channels, struct error *error)
{
    const struct access *access = plan->context.access;
    *info = (struct event_info){.leader = event->leader,
                                .has_parallelism = plan->context.options->parallelism};
    if (event->encodings) {
        AUTO_FREE char *action = alloc_printf("sample %s, which counts in the kernel", event->name);
        if ((event->modifiers.kernel || happens_only_in_kernel(&event->encodings[0].attr)) &&
            !access_require(access, ACCESS_KERNEL_MODE, action, error))
            return false;
        int open_errno = add_samples(plan, event, index, info, channels);
        if (open_errno && try_clock_fallback(plan, event, open_errno))
            open_errno = add_samples(plan, event, index, info, channels);
        if (needs_branches(plan->context.options) &&
            (open_errno == EOPNOTSUPP || (open_errno == ENOENT && event->is_default)))
            return fail_without_branch_records(error);
        if (open_errno)
            return access_fail_open(access->kernel, open_errno, event->name, error);
    }
    TEXT_COPY(info->name, event->name);
    if (event->kind != EVENT_SPEC_COUNTER)
        plan_add_waits(plan, index, info, channels);
    return true;
}

// Adds the clocks that time_meter.h describes. A counting clock ignores mode exclusions.
static void add_clocks(const struct plan *plan, struct channel **channels)
{
    struct channel counted =
        make_sideband_channel(plan, CHANNEL_COUNTED_TIME, "the target's clock");
    counted.cpus = plan->cpus;
    counted.stream.attr.config = PERF_COUNT_SW_CPU_CLOCK;
    bool has_counter = false;
    for (size_t i = arrlenu(*channels); i-- > 0;) {
        const struct channel *cycles = &(*channels)[i];
        const struct perf_event_attr *attr = &cycles->stream.attr;
        has_counter |= event_attr_is_hardware(attr);
        if (!cycles->is_cycles || cycles->purpose != CHANNEL_SAMPLES ||
            (plan->context.access->has_exact_idle_time && !attr->exclude_kernel &&
             !attr->exclude_user))
            continue;
        struct channel sampled = counted;
        sampled.purpose = CHANNEL_SAMPLED_TIME;
        sampled.cpus = cycles->cpus;
        sampled.stream.role = STREAM_CPU_TIME;
        sampled.stream.event = cycles->stream.event;
        sampled.stream.attr.exclude_kernel = attr->exclude_kernel;
        sampled.stream.attr.exclude_user = attr->exclude_user;
        // The kernel's frames distinguish interrupt work from idling.
        sampled.stream.attr.sample_type |=
            attr->exclude_kernel ? 0 : attr->sample_type & PERF_SAMPLE_CALLCHAIN;
        sampled.stream.attr.exclude_callchain_user = 1;
        sampled.counts_per_second = 2 * SECOND; // For half the frequency.
        sampled.has_default_rate = cycles->has_default_rate;
        channel_set_frequency(&sampled, cycles->frequency ?: plan->context.default_frequency);
        arrput(*channels, sampled);
    }
    if (has_counter)
        arrput(*channels, counted);
}

static void describe_stacks(const struct channel *channels, struct run_info *run)
{
    TEXT_COPY(run->call_graph, "none");
    for (size_t i = 0; i < arrlenu(channels); i++) {
        const struct perf_event_attr *attr = &channels[i].stream.attr;
        if (!(attr->sample_type & PERF_SAMPLE_CALLCHAIN))
            continue;
        if (attr->sample_stack_user > UNWIND_LEAF_STACK_BYTES)
            snprintf(run->call_graph, sizeof run->call_graph, "dwarf,%u", attr->sample_stack_user);
        else
            TEXT_COPY(run->call_graph, attr->exclude_callchain_user ? "lbr" : "fp");
        return;
    }
}

bool plan_add_events(const struct plan *plan, struct event_spec *events, struct channel **channels,
                     struct run_info *run, struct error *error)
{
    const struct attributes_context *context = &plan->context;
    add_sideband(plan, channels);
    run->event_count = arrlenu(events);
    for (size_t i = 0; i < arrlenu(events); i++)
        if (!add_event(plan, &events[i], i, &run->events[i], channels, error))
            return false;
    bool has_branches = false;
    for (size_t i = 0; i < arrlenu(*channels); i++)
        has_branches |= (*channels)[i].stream.attr.branch_sample_type != 0;
    if (needs_branches(context->options) && !has_branches)
        return fail_without_branch_records(error);
    add_clocks(plan, channels);
    describe_stacks(*channels, run);
    if (context->access->level < ACCESS_KERNEL_MODE)
        notices_post(context->notices, "user mode", "Time in the kernel is left out: %s.",
                     access_get_advice(context->access, ACCESS_KERNEL_MODE).text);
    return true;
}
