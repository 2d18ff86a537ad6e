#include "sampler/target/exit_monitor.h"

#include <errno.h>
#include <sys/syscall.h>

static constexpr unsigned PIDFD_FLAG_THREAD = O_EXCL; // PIDFD_THREAD, from Linux 6.9.

struct exit_monitor_task {
    pid_t id;
    uint64_t start_ticks;
    bool is_thread;
};

void exit_monitor_add_task(struct exit_monitor *monitor, pid_t id, bool is_thread,
                           const struct procfs_stat *cached)
{
    struct procfs_stat stat = cached ? *cached : (struct procfs_stat){};
    if (!cached && !procfs_read_stat(id, &stat))
        stat.start_ticks = 0;
    if (!monitor->tasks)
        monitor->descriptor = -1;
    arrput(monitor->tasks, ((struct exit_monitor_task){id, stat.start_ticks, is_thread}));
}

void exit_monitor_deinit(struct exit_monitor *monitor)
{
    if (monitor->tasks)
        cleanup_close(&monitor->descriptor);
    arrfree(monitor->tasks);
}

static bool is_alive(const struct exit_monitor_task *task)
{
    struct procfs_stat stat;
    errno = 0;
    if (!procfs_read_stat(task->id, &stat))
        return errno == EMFILE || errno == ENFILE;
    return stat.start_ticks == task->start_ticks &&
           (!stat.is_zombie || (!task->is_thread && stat.thread_count > 1));
}

// All must exit, so it is enough to watch one at a time.
bool exit_monitor_have_all_exited(struct exit_monitor *monitor)
{
    if (!monitor->tasks)
        return false;
    while (arrlenu(monitor->tasks)) {
        const struct exit_monitor_task *last = &arrlast(monitor->tasks);
        if (monitor->descriptor < 0)
            monitor->descriptor =
                syscall(SYS_pidfd_open, last->id, last->is_thread ? PIDFD_FLAG_THREAD : 0);
        if (is_alive(last))
            return false;
        cleanup_close(&monitor->descriptor);
        monitor->descriptor = -1;
        (void)arrpop(monitor->tasks);
    }
    return true;
}

int exit_monitor_get_descriptor(const struct exit_monitor *monitor)
{
    return monitor->tasks ? monitor->descriptor : -1;
}

// The pidfd of a process's main thread may not become ready while other threads are alive.
bool exit_monitor_needs_polling(const struct exit_monitor *monitor)
{
    return arrlenu(monitor->tasks) &&
           (monitor->descriptor < 0 || arrlast(monitor->tasks).is_thread);
}
