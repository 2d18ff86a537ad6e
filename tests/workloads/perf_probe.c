// perf_probe process|cpu: exits with 0 if the user may open a sampling event for that target.
#include <linux/perf_event.h>
#include <sched.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    struct perf_event_attr attributes = {
        .size = sizeof attributes,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = 1000000,
        .disabled = 1,
        .exclude_kernel = 1,
    };
    pid_t pid = argc > 1 && strcmp(argv[1], "cpu") == 0 ? -1 : 0;
    return syscall(SYS_perf_event_open, &attributes, pid, sched_getcpu(), -1, 0) < 0;
}
