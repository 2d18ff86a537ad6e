#include "base/procfs/system.h"

#include "base/text_span.h"

#include <sys/stat.h>

long procfs_read_sysctl(const char *root, const char *name, long fallback)
{
    AUTO_FREE char *text = procfs_read_text(AT_FDCWD, "%s/proc/sys/kernel/%s", root, name);
    return text && *text ? strtol(text, nullptr, 10) : fallback;
}

uint64_t procfs_read_uevent_count(const char *root)
{
    AUTO_FREE char *text = procfs_read_text(AT_FDCWD, "%s/sys/kernel/uevent_seqnum", root);
    return text ? strtoull(text, nullptr, 10) : 0;
}

struct procfs_status procfs_read_own_status(const char *root)
{
    AUTO_FREE char *text = procfs_read_text(AT_FDCWD, "%s/proc/self/status", root);
    struct procfs_status status;
    procfs_parse_status(bytes_of(text, text ? strlen(text) : 0), &status);
    return status;
}

bool procfs_is_in_user_namespace(const char *root)
{
    AUTO_FREE char *map = procfs_read_text(AT_FDCWD, "%s/proc/self/uid_map", root);
    return map && !strstr(map, " 4294967295");
}

bool procfs_is_in_pid_namespace(void)
{
    constexpr ino_t INITIAL_NAMESPACE_INODE = 0xeffffffc; // The kernel's PROC_PID_INIT_INO.
    struct stat status;
    return stat("/proc/self/ns/pid", &status) == 0 && status.st_ino != INITIAL_NAMESPACE_INODE;
}

struct procfs_lines procfs_open_system_file(const char *root, const char *name)
{
    AUTO_FREE char *path = alloc_printf("%s/proc/%s", root, name);
    return procfs_lines_open(open(path, O_RDONLY | O_CLOEXEC));
}

// Stops at the first blank line: reading every CPU is slow on a large machine.
struct procfs_cpu_model procfs_read_cpu_model(const char *root)
{
    struct procfs_cpu_model cpu = {};
    AUTO_PROCFS_LINES struct procfs_lines lines = procfs_open_system_file(root, "cpuinfo");
    for (const char *line; (line = procfs_lines_next(&lines)) && *line;) {
        sscanf(line, "vendor_id : %15[^\n]", cpu.vendor);
        sscanf(line, "model name : %95[^\n]", cpu.name);
        sscanf(line, "cpu family : %u", &cpu.family);
        sscanf(line, "model : %u", &cpu.model);
    }
    return cpu;
}

nanos procfs_ticks_to_nanos(uint64_t ticks)
{
    return (nanos)(ticks * (uint64_t)(SECOND / sysconf(_SC_CLK_TCK)));
}

// "cpuN USER NICE SYSTEM IDLE IOWAIT IRQ SOFTIRQ ...", after one line of totals.
struct procfs_cpu_time *procfs_list_cpu_times(const char *root)
{
    struct procfs_cpu_time *times = nullptr;
    AUTO_PROCFS_LINES struct procfs_lines lines = procfs_open_system_file(root, "stat");
    for (const char *line; (line = procfs_lines_next(&lines)) && strncmp(line, "cpu", 3) == 0;) {
        if (!isdigit((unsigned char)line[3]))
            continue;
        struct text_span rest = {line + 3, strlen(line + 3)};
        struct procfs_cpu_time time = {.cpu = (unsigned)text_span_take_decimal(&rest)};
        for (int i = 0; i < 3; i++)
            text_span_take_decimal(&rest);
        uint64_t ticks = text_span_take_decimal(&rest);
        time.idle = procfs_ticks_to_nanos(ticks + text_span_take_decimal(&rest));
        arrput(times, time);
    }
    return times;
}

// "NAME SIZE REFERENCES DEPENDENTS STATE ADDRESS".
struct procfs_module *procfs_list_modules(const char *root)
{
    struct procfs_module *modules = nullptr;
    AUTO_PROCFS_LINES struct procfs_lines lines = procfs_open_system_file(root, "modules");
    for (const char *line; (line = procfs_lines_next(&lines));) {
        struct procfs_module module;
        if (sscanf(line, "%63s %lu %*s %*s %*s %lx", module.name, &module.size, &module.start) ==
                3 &&
            module.start)
            arrput(modules, module);
    }
    return modules;
}
