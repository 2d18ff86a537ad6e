#include "sampler/event_spec/cycle_rate.h"

#include "base/clock.h"

#include <sched.h>

// The maximum over several intervals, because an interrupt or the hypervisor may pause any one.
static int64_t count_while_spinning(const struct kernel_ops *kernel, int event)
{
    constexpr nanos INTERVAL = MILLISECOND / 5;
    constexpr int INTERVAL_COUNT = 3;
    constexpr int ATTEMPTS_MAX = 100;
    double rate = 0;
    struct kernel_reading before = kernel_read_event(kernel, event);
    for (int attempt = 0, count = 0; attempt < ATTEMPTS_MAX && count < INTERVAL_COUNT; attempt++) {
        for (nanos end = clock_now() + INTERVAL; clock_now() < end;)
            continue;
        struct kernel_reading after = kernel_read_event(kernel, event);
        nanos running = after.running - before.running;
        if (running >= INTERVAL / 2) {
            rate = MAX(rate, (double)(after.count - before.count) * SECOND / (double)running);
            count++;
        }
        before = after;
    }
    return (int64_t)rate;
}

int64_t cycle_rate_measure(const struct access *access, const struct perf_event_attr *sampled)
{
    const struct kernel_ops *kernel = access->kernel;
    struct perf_event_attr attr = kernel_get_dummy_attr();
    attr.type = sampled->type;
    attr.config = sampled->config;
    attr.exclude_kernel = attr.exclude_hv = access->level < ACCESS_KERNEL_MODE;
    attr.exclude_guest = sampled->exclude_guest;
    attr.read_format = KERNEL_READ_TIMES;
    int cpu = sched_getcpu();
    AUTO_CLOSE int event =
        kernel->open_event(kernel, &attr, access_get_probe_target(access, cpu), -1);
    cpu_set_t allowed[CPUS_MAX / CPU_SETSIZE + 1], current[countof(allowed)] = {};
    CPU_SET_S(cpu, sizeof current, current);
    if (event < 0 || sched_getaffinity(0, sizeof allowed, allowed) < 0 ||
        sched_setaffinity(0, sizeof current, current) < 0)
        return -1;
    int64_t rate = count_while_spinning(kernel, event);
    sched_setaffinity(0, sizeof allowed, allowed);
    // The core may still be at its idle speed.
    AUTO_FREE char *maximum_khz =
        KERNEL_READ_FILE(kernel, "/sys/devices/system/cpu/cpu%d/cpufreq/cpuinfo_max_freq", cpu);
    return rate && maximum_khz ? MAX(rate, atoll(maximum_khz) * 1000) : rate;
}
