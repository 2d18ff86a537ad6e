#include "sampler/kernel/kernel.h"

#include <linux/mount.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>

static int real_open_event(const struct kernel_ops *, const struct perf_event_attr *attr,
                           struct perf_target perf_target, int group_leader)
{
    struct perf_event_attr copy = *attr; // The kernel writes to it when it rejects the size.
    unsigned long flags = PERF_FLAG_FD_CLOEXEC | (perf_target.is_cgroup ? PERF_FLAG_PID_CGROUP : 0);
    return syscall(SYS_perf_event_open, &copy, perf_target.task, perf_target.cpu, group_leader,
                   flags);
}

static int real_control(const struct kernel_ops *, int event, unsigned long request,
                        uintptr_t value)
{
    return ioctl(event, request, value);
}

static ssize_t real_read_event(const struct kernel_ops *, int event, uint64_t *words, size_t size)
{
    return read(event, words, size);
}

static void *real_map_ring(const struct kernel_ops *, int event, size_t size)
{
    return mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, event, 0);
}

// A detached mount: no other process sees it, and it is unmounted when the descriptor closes.
static int mount_private_tracefs(void)
{
    AUTO_CLOSE int context = syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);
    if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, nullptr, nullptr, 0) < 0)
        return -1;
    return syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);
}

static int real_open_tracefs(const struct kernel_ops *)
{
    static const char *const mount_points[] = {"/sys/kernel/tracing", "/sys/kernel/debug/tracing"};
    for (size_t i = 0; i < countof(mount_points); i++) {
        AUTO_CLOSE int directory = open(mount_points[i], O_PATH | O_CLOEXEC);
        if (directory >= 0 && faccessat(directory, "events", X_OK, AT_EACCESS) == 0)
            return fcntl(directory, F_DUPFD_CLOEXEC, 0);
    }
    return mount_private_tracefs();
}

const struct kernel_ops kernel_real = {
    .root = "",
    .open_event = real_open_event,
    .control = real_control,
    .read_event = real_read_event,
    .map_ring = real_map_ring,
    .open_tracefs = real_open_tracefs,
};

struct kernel_reading kernel_read_event(const struct kernel_ops *kernel, int event)
{
    uint64_t words[4] = {};
    kernel->read_event(kernel, event, words, sizeof words);
    return (struct kernel_reading){words[0], (nanos)words[1], (nanos)words[2], words[3]};
}

long kernel_read_rate_limit(const struct kernel_ops *kernel)
{
    long limit = procfs_read_sysctl(kernel->root, "perf_event_max_sample_rate", 100000);
    return MAX(limit, 1);
}

struct perf_event_attr kernel_get_dummy_attr(void)
{
    return (struct perf_event_attr){
        .size = sizeof(struct perf_event_attr),
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };
}
