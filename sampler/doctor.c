#include "sampler/doctor.h"

#include "sampler/bpf/program.h"
#include "sampler/event_spec/providers.h"
#include "sampler/event_spec/tracepoints.h"
#include "sampler/kernel/access.h"
#include "sampler/ring/ring_set.h"

#include <sys/utsname.h>

static PRINTF_LIKE(3, 4) struct doctor_diagnostic
    make_diagnostic(const char *topic, enum doctor_status status, const char *format, ...)
{
    struct doctor_diagnostic diagnostic = {.topic = topic, .status = status};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(diagnostic.detail, sizeof diagnostic.detail, format, arguments);
    va_end(arguments);
    return diagnostic;
}

static struct doctor_diagnostic check_system(const struct access *access)
{
    struct utsname system;
    uname(&system);
    return make_diagnostic("kernel", DOCTOR_SUPPORTED,
                           "Linux %s, %zu CPUs, perf_event_paranoid %ld", system.release,
                           cpu_set_count(&access->online),
                           procfs_read_sysctl(access->kernel->root, "perf_event_paranoid", 2));
}

static struct doctor_diagnostic check_level(const struct access *access, enum access_level level,
                                            const char *topic)
{
    if (access->level >= level)
        return make_diagnostic(topic, DOCTOR_SUPPORTED, "can be sampled");
    return make_diagnostic(topic, DOCTOR_UNSUPPORTED, "%s", access_get_advice(access, level).text);
}

static bool can_sample_cycles(const struct access *access, unsigned precision, uint64_t branches)
{
    struct perf_event_attr attr = kernel_get_dummy_attr();
    attr.type = PERF_TYPE_HARDWARE;
    attr.config = PERF_COUNT_HW_CPU_CYCLES;
    attr.sample_period = 1000003;
    attr.precise_ip = precision;
    attr.exclude_kernel = attr.exclude_hv = access->level < ACCESS_KERNEL_MODE;
    attr.sample_type = branches ? PERF_SAMPLE_BRANCH_STACK : 0;
    attr.branch_sample_type = branches;
    int cpu = cpu_set_get_first(&access->online);
    if (access_try_open(access, attr, cpu) == 0)
        return true;
    attr.exclude_guest = 1;
    return access_try_open(access, attr, cpu) == 0;
}

static struct doctor_diagnostic check_counters(const struct access *access)
{
    const char *topic = "hardware counters";
    if (!can_sample_cycles(access, 0, 0))
        return make_diagnostic(
            topic, DOCTOR_LIMITED,
            "none can be sampled, as in most virtual machines; cpu-clock is used");
    unsigned precision = access->ignores_precision ? 0 : 3;
    while (precision && !can_sample_cycles(access, precision, 0))
        precision--;
    return make_diagnostic(topic, DOCTOR_SUPPORTED, "cycles, at a precision of up to %u",
                           precision);
}

static struct doctor_diagnostic check_branches(const struct access *access)
{
    bool is_supported = can_sample_cycles(access, 0, PERF_SAMPLE_BRANCH_ANY);
    return make_diagnostic(
        "branch records", is_supported ? DOCTOR_SUPPORTED : DOCTOR_UNSUPPORTED, "%s",
        is_supported ? "-b and -j work" : "-b, -j and --call-graph lbr need hardware support");
}

static struct doctor_diagnostic check_memory_events(const struct access *access)
{
    struct event_spec event = {0};
    struct error ignored;
    bool is_supported =
        pmu_find_event(access->kernel, "mem-loads", &event, &ignored) == EVENT_LOOKUP_FOUND ||
        pmu_exists(access->kernel, "ibs_op");
    arrfree(event.encodings);
    return make_diagnostic("memory events", is_supported ? DOCTOR_SUPPORTED : DOCTOR_UNSUPPORTED,
                           "%s",
                           is_supported ? "--mem works" : "--mem needs Intel PEBS or AMD IBS");
}

static struct doctor_diagnostic check_waits(const struct access *access)
{
    if (access->level >= ACCESS_KERNEL_MODE)
        return make_diagnostic("waiting time", DOCTOR_SUPPORTED,
                               "off-cpu and wall work, with stacks");
    return make_diagnostic("waiting time", DOCTOR_LIMITED, "short waits have no stacks: %s",
                           access_get_advice(access, ACCESS_KERNEL_MODE).text);
}

static struct doctor_diagnostic check_tracepoints(const struct access *access)
{
    struct tracepoints tracepoints = {.kernel = access->kernel};
    struct error error;
    if (!tracepoints_open(&tracepoints, &error))
        return make_diagnostic("tracepoints", DOCTOR_UNSUPPORTED, "%.399s", error.message);
    tracepoints_deinit(&tracepoints);
    return check_level(access, ACCESS_KERNEL_MODE, "tracepoints");
}

static struct doctor_diagnostic check_bpf(const struct access *)
{
    const char *topic = "interpreter frames";
    struct bpf_capture_program program;
    struct error error;
    if (!bpf_capture_program_load(&program, 1U << BPF_OUTPUT_SAMPLES, &error))
        return make_diagnostic(topic, DOCTOR_LIMITED, "only blocked threads have callers: %.300s",
                               error.message);
    bpf_capture_program_unload(&program);
    return make_diagnostic(topic, DOCTOR_SUPPORTED,
                           "the BPF program for Python, Ruby and PHP can be loaded");
}

static struct doctor_diagnostic check_kernel_symbols(const struct access *access)
{
    const char *topic = "kernel symbols";
    AUTO_PROCFS_LINES struct procfs_lines lines =
        procfs_open_system_file(access->kernel->root, "kallsyms");
    if (!lines.stream)
        return make_diagnostic(topic, DOCTOR_UNSUPPORTED,
                               "/proc/kallsyms cannot be read; give -k VMLINUX");
    const char *line;
    for (int i = 0; i < 100 && (line = procfs_lines_next(&lines)); i++)
        if (strtoull(line, nullptr, 16))
            return make_diagnostic(topic, DOCTOR_SUPPORTED, "/proc/kallsyms shows addresses");
    long restriction = procfs_read_sysctl(access->kernel->root, "kptr_restrict", 0);
    const char *cause = restriction ? "kptr_restrict" : "perf_event_paranoid";
    return make_diagnostic(topic, DOCTOR_UNSUPPORTED, "addresses are hidden (kernel.%s is %ld); %s",
                           cause, procfs_read_sysctl(access->kernel->root, cause, 2),
                           restriction >= 2
                               ? "set `sysctl kernel.kptr_restrict=1` and run with sudo"
                               : "run with sudo or with CAP_SYSLOG");
}

static struct doctor_diagnostic check_locked_memory(const struct access *access)
{
    const char *topic = "locked memory";
    struct ring_request requests[RING_KIND_COUNT] = {
        [RING_SAMPLES] = {.cpus = access->online, .bytes = 2 * MIB, .minimum_bytes = 64 * KIB}};
    struct ring_set rings;
    struct error error;
    struct doctor_diagnostic diagnostic =
        make_diagnostic(topic, DOCTOR_SUPPORTED, "enough for the ring buffers");
    if (!ring_set_init(&rings, access->kernel, access_get_probe_target(access, 0).task, &error) ||
        !ring_set_map(&rings, requests, &error))
        diagnostic = make_diagnostic(topic, DOCTOR_UNSUPPORTED, "%.399s", error.message);
    else if (rings.has_reduced_size)
        diagnostic = make_diagnostic(
            topic, DOCTOR_LIMITED,
            "only ring buffers of %zu KiB fit, so samples may be lost; raise `ulimit -l`",
            rings.rings[0].size / KIB);
    ring_set_deinit(&rings);
    return diagnostic;
}

static struct doctor_diagnostic check_open_files(const struct access *access)
{
    size_t limit = access_raise_file_limit();
    if (access->level == ACCESS_CPU_WIDE)
        return make_diagnostic("open files", DOCTOR_SUPPORTED, "the limit is %zu", limit);
    size_t threads = limit / (4 * cpu_set_count(&access->online));
    return make_diagnostic("open files", threads < 100 ? DOCTOR_LIMITED : DOCTOR_SUPPORTED,
                           "`ulimit -n` allows %zu, enough to follow about %zu threads", limit,
                           threads);
}

struct doctor_diagnostic *doctor_check_host(const struct kernel_ops *kernel, bool *can_sample)
{
    static struct doctor_diagnostic (*const checks[])(const struct access *) = {
        check_counters,       check_branches,      check_memory_events,
        check_waits,          check_tracepoints,   check_bpf,
        check_kernel_symbols, check_locked_memory, check_open_files,
    };
    struct access access = access_probe(kernel);
    *can_sample = access.level > ACCESS_NONE;
    struct doctor_diagnostic *diagnostics = nullptr;
    arrput(diagnostics, check_system(&access));
    arrput(diagnostics, check_level(&access, ACCESS_USER_MODE, "own processes"));
    arrput(diagnostics, check_level(&access, ACCESS_KERNEL_MODE, "kernel code"));
    arrput(diagnostics, check_level(&access, ACCESS_CPU_WIDE, "whole machine"));
    for (size_t i = 0; i < countof(checks) && *can_sample; i++)
        arrput(diagnostics, checks[i](&access));
    return diagnostics;
}
