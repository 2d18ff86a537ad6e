#include "sampler/kernel/access.h"

#include <errno.h>
#include <linux/capability.h>
#include <sys/resource.h>

struct perf_target access_get_probe_target(const struct access *access, int cpu)
{
    return (struct perf_target){.task = access->level == ACCESS_CPU_WIDE ? KERNEL_ALL_TASKS : 0,
                                .cpu = cpu};
}

int access_try_open(const struct access *access, struct perf_event_attr attr, int cpu)
{
    const struct kernel_ops *kernel = access->kernel;
    attr.disabled = 1;
    AUTO_CLOSE int event =
        kernel->open_event(kernel, &attr, access_get_probe_target(access, cpu), -1);
    return event < 0 ? errno : 0;
}

// A tickless kernel timed every idle period until Linux 7.2. Since then it times only those in
// which it stops the tick. The timer_migration sysctl exists only with CONFIG_NO_HZ_COMMON.
static bool has_exact_idle_time(const struct kernel_ops *kernel)
{
    AUTO_FREE char *release = KERNEL_READ_FILE(kernel, "/proc/sys/kernel/osrelease");
    AUTO_FREE char *command_line = KERNEL_READ_FILE(kernel, "/proc/cmdline");
    return release && strverscmp(release, "7.2") < 0 &&
           procfs_read_sysctl(kernel->root, "timer_migration", -1) >= 0 &&
           !(command_line && strstr(command_line, "nohz=off"));
}

static bool has_arm_core_pmu(const struct kernel_ops *kernel)
{
    AUTO_PROCFS_NAMES char **names = KERNEL_LIST_DIRECTORY(kernel, "/sys/bus/event_source/devices");
    bool is_found = false;
    for (size_t i = 0; i < arrlenu(names); i++)
        is_found |= strncmp(names[i], "armv", 4) == 0 || strncmp(names[i], "apple_", 6) == 0;
    return is_found;
}

static void probe_features(struct access *access, int cpu)
{
    const struct perf_event_attr plain = kernel_get_dummy_attr();
    struct perf_event_attr lost = plain, threads = plain, weights = plain, ksymbol = plain,
                           cgroups = plain;
    lost.read_format = PERF_FORMAT_LOST;
    threads.inherit = threads.inherit_thread = 1;
    weights.sample_type = PERF_SAMPLE_WEIGHT_STRUCT;
    ksymbol.ksymbol = 1;
    cgroups.sample_type = PERF_SAMPLE_CGROUP;
    access->has_lost_counts = !access_try_open(access, lost, cpu);
    access->has_inherit_thread = !access_try_open(access, threads, cpu);
    access->has_weight_struct = !access_try_open(access, weights, cpu);
    access->has_ksymbol = !access_try_open(access, ksymbol, cpu);
    access->has_cgroup_ids = !access_try_open(access, cgroups, cpu);
    access->has_exact_idle_time = has_exact_idle_time(access->kernel);
    access->ignores_precision = has_arm_core_pmu(access->kernel);
}

struct access access_probe(const struct kernel_ops *kernel)
{
    struct access access = {.kernel = kernel, .online = cpu_set_read_online(kernel)};
    int cpu = cpu_set_get_first(&access.online);
    for (access.level = ACCESS_CPU_WIDE; access.level > ACCESS_NONE; access.level--) {
        struct perf_event_attr attr = kernel_get_dummy_attr();
        attr.exclude_kernel = access.level == ACCESS_USER_MODE;
        int open_errno = access_try_open(&access, attr, cpu);
        if (!open_errno) {
            probe_features(&access, cpu);
            break;
        }
        access.open_errno = open_errno;
    }
    return access;
}

static PRINTF_LIKE(1, 2) struct access_advice format_advice(const char *format, ...)
{
    struct access_advice advice;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(advice.text, sizeof advice.text, format, arguments);
    va_end(arguments);
    return advice;
}

static struct access_advice get_paranoid_advice(const struct access *access,
                                                enum access_level level)
{
    const struct kernel_ops *kernel = access->kernel;
    long needed = ACCESS_CPU_WIDE - level;
    long paranoid = procfs_read_sysctl(kernel->root, "perf_event_paranoid", 2);
    // Capabilities that were granted in a user namespace do not apply to perf events.
    bool is_contained = procfs_is_in_user_namespace(kernel->root);
    uint64_t capabilities = is_contained ? 0 : procfs_read_own_status(kernel->root).capabilities;
    // Debian's and Ubuntu's levels above 2 are overridden only by CAP_SYS_ADMIN.
    bool needs_admin = paranoid > 2 && access->level == ACCESS_NONE;
    bool is_capable =
        capabilities >> CAP_SYS_ADMIN & 1 || (!needs_admin && capabilities >> CAP_PERFMON & 1);
    if (paranoid <= needed || is_capable)
        return format_advice("a security module (SELinux, AppArmor) denies perf_event_open; allow "
                             "it in the policy for this program");
    return format_advice("kernel.perf_event_paranoid is %ld; run %s or with %s, or set "
                         "`sysctl kernel.perf_event_paranoid=%ld`",
                         paranoid,
                         is_contained     ? "as root outside this user namespace"
                         : geteuid() == 0 ? "with root's usual capabilities"
                                          : "with sudo",
                         needs_admin ? "CAP_SYS_ADMIN" : "CAP_PERFMON", needed);
}

struct access_advice access_get_advice(const struct access *access, enum access_level level)
{
    int open_errno = access->open_errno;
    if ((open_errno == EPERM || open_errno == ENOSYS) &&
        procfs_read_own_status(access->kernel->root).has_seccomp)
        return format_advice("a seccomp filter blocks perf_event_open; allow that call (for "
                             "Docker, start the container with --cap-add PERFMON)");
    if (open_errno == ENOSYS)
        return format_advice("this kernel has no perf events; it needs CONFIG_PERF_EVENTS");
    if (open_errno == EACCES || open_errno == EPERM)
        return get_paranoid_advice(access, level);
    if (open_errno == EMFILE)
        return format_advice("the limit on open files is reached; raise `ulimit -n`");
    return format_advice("perf_event_open fails (%s); it needs Linux 4.18 or later",
                         strerror(open_errno));
}

bool access_require(const struct access *access, enum access_level level, const char *action,
                    struct error *error)
{
    return access->level >= level ||
           error_fail(error, "cannot %s: %s", action, access_get_advice(access, level).text);
}

static const char *describe_errno(int open_errno)
{
    switch (open_errno) {
    case ENOENT:
    case ENXIO:
    case ENODEV:
        return "this machine has no such counter (most virtual machines have none); "
               "--list-events shows what can be opened";
    case EOPNOTSUPP:
        return "this machine's counters cannot sample it in that way";
    case EINVAL:
        return "the kernel cannot sample it, at all, with these options or in a group this large";
    case ENODATA:
        return "the counter opens but does not count";
    case EBUSY:
        return "another program has exclusive use of the counters";
    default:
        return strerror(open_errno);
    }
}

bool access_fail_open(const struct kernel_ops *kernel, int open_errno, const char *name,
                      struct error *error)
{
    if (open_errno == EMFILE)
        return error_fail(
            error, "cannot open %s: the limit of %zu open files is reached; raise `ulimit -n`",
            name, access_raise_file_limit());
    if (open_errno == EACCES || open_errno == EPERM)
        return error_fail(error,
                          "cannot open %s: it needs more privilege (kernel.perf_event_paranoid is "
                          "%ld); run with sudo or with CAP_PERFMON",
                          name, procfs_read_sysctl(kernel->root, "perf_event_paranoid", 2));
    return error_fail(error, "cannot open %s: %s", name, describe_errno(open_errno));
}

size_t access_raise_file_limit(void)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    return limit.rlim_cur;
}
