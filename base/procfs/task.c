#include "base/procfs/task.h"

#include "base/text_span.h"

#include <dirent.h>
#include <sys/stat.h>

static void skip_fields(struct text_span *span, int count)
{
    while (count--)
        text_span_take_field(span);
}

// "PID (COMM) STATE PPID ...", where COMM can contain any byte, parentheses too.
bool procfs_parse_stat(struct bytes text, struct procfs_stat *stat)
{
    constexpr uint64_t PF_EXITING = 4;
    constexpr uint64_t PF_FORKNOEXEC = 0x40;
    const char *first = text.size ? memchr(text.data, '(', text.size) : nullptr;
    const char *last = first ? memrchr(text.data, ')', text.size) : nullptr;
    if (!last || last < first)
        return false;
    *stat = (struct procfs_stat){};
    memcpy(stat->comm, first + 1, MIN((size_t)(last - first - 1), sizeof stat->comm - 1));
    struct text_span rest = {last, text.size - (size_t)(last - (const char *)text.data)};
    text_span_skip(&rest, 1);
    struct text_span state = text_span_take_field(&rest);
    stat->is_zombie = text_span_equals(state, "Z") || text_span_equals(state, "X");
    stat->parent = (pid_t)text_span_take_decimal(&rest);
    skip_fields(&rest, 4); // pgrp to tpgid
    uint64_t flags = text_span_take_decimal(&rest);
    stat->is_exiting = flags & PF_EXITING;
    stat->is_forked_without_exec = flags & PF_FORKNOEXEC;
    skip_fields(&rest, 10); // minflt to nice
    stat->thread_count = (uint32_t)text_span_take_decimal(&rest);
    skip_fields(&rest, 1); // itrealvalue
    stat->start_ticks = text_span_take_decimal(&rest);
    bool is_complete = rest.length;
    skip_fields(&rest, 4); // vsize to startcode
    stat->code_end = text_span_take_decimal(&rest);
    stat->stack_start = text_span_take_decimal(&rest);
    return is_complete;
}

bool procfs_read_stat(pid_t pid, struct procfs_stat *stat)
{
    char text[1024];
    size_t length = procfs_read(pid, PROCFS_PROCESS, "stat", text, sizeof text);
    return procfs_parse_stat(bytes_of(text, length), stat);
}

static uint64_t parse_last_decimal(struct text_span span)
{
    uint64_t number = 0;
    while (span.length)
        number = text_span_take_decimal(&span);
    return number;
}

// The task chooses its name, on the first line, and the kernel escapes only newlines in it. So
// lines are split at newlines alone, and not by line_reader_next.
bool procfs_parse_status(struct bytes text, struct procfs_status *status)
{
    *status = (struct procfs_status){};
    bool has_user = false;
    while (text.size) {
        const uint8_t *newline = memchr(text.data, '\n', text.size);
        struct text_span value = {(const char *)text.data,
                                  newline ? (size_t)(newline - text.data) : text.size};
        bytes_take(&text, value.length + (newline != nullptr));
        struct text_span key = text_span_take_field(&value);
        if (text_span_equals(key, "State:") && value.length) {
            status->state = value.text[0];
        } else if (text_span_equals(key, "Tgid:")) {
            status->pid = status->inner_pid = (pid_t)text_span_take_decimal(&value);
        } else if (text_span_equals(key, "NStgid:")) {
            status->inner_pid = (pid_t)parse_last_decimal(value);
        } else if (text_span_equals(key, "Pid:") || text_span_equals(key, "NSpid:")) {
            status->inner_tid = (pid_t)parse_last_decimal(value);
        } else if (text_span_equals(key, "PPid:")) {
            status->parent = (pid_t)text_span_take_decimal(&value);
        } else if (text_span_equals(key, "Uid:")) { // Real, effective, saved, file system.
            skip_fields(&value, 1);
            status->user = (uid_t)text_span_take_decimal(&value);
            status->file_user = (uid_t)parse_last_decimal(value);
            has_user = value.length;
        } else if (text_span_equals(key, "Gid:")) {
            status->file_group = (gid_t)parse_last_decimal(value);
        } else if (text_span_equals(key, "CapEff:")) {
            text_span_take_hex(&value, &status->capabilities);
        } else if (text_span_ends_with(key, "voluntary_ctxt_switches:")) {
            status->switch_count += text_span_take_decimal(&value);
        } else if (text_span_equals(key, "Seccomp:")) {
            status->has_seccomp = text_span_take_decimal(&value);
        }
    }
    return status->state && has_user;
}

bool procfs_read_status(pid_t pid, pid_t tid, struct procfs_status *status)
{
    char text[8 * KIB];
    size_t length = procfs_read(pid, tid, "status", text, sizeof text);
    return procfs_parse_status(bytes_of(text, length), status);
}

bool procfs_read_comm(pid_t pid, pid_t tid, char comm[PROCFS_COMM_SIZE])
{
    char text[PROCFS_COMM_SIZE];
    size_t length = procfs_read(pid, tid, "comm", text, sizeof text);
    if (length)
        *(char *)mempcpy(comm, text, length - (text[length - 1] == '\n')) = 0;
    return length;
}

static pid_t *list_numeric_entries(const char *path)
{
    DIR *directory = opendir(path);
    if (!directory)
        return nullptr;
    pid_t *ids = nullptr;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        pid_t id = (pid_t)strtol(entry->d_name, nullptr, 10);
        if (id > 0)
            arrput(ids, id);
    }
    closedir(directory);
    return ids;
}

pid_t *procfs_list_processes(void)
{
    return list_numeric_entries("/proc");
}

pid_t *procfs_list_threads(pid_t pid)
{
    AUTO_FREE char *path = alloc_printf("/proc/%d/task", pid);
    return list_numeric_entries(path);
}

pid_t *procfs_list_children(void)
{
    AUTO_FREE char *text = procfs_read_text(AT_FDCWD, "/proc/thread-self/children");
    pid_t *pids = nullptr;
    for (struct text_span rest = {text, text ? strlen(text) : 0}; rest.length;)
        arrput(pids, (pid_t)text_span_take_decimal(&rest));
    return pids;
}

bool procfs_has_root(pid_t pid)
{
    AUTO_FREE char *root = procfs_read_link(pid, PROCFS_PROCESS, "root");
    return root;
}

bool procfs_is_own_process(pid_t pid)
{
    AUTO_CLOSE int file = procfs_open(pid, PROCFS_PROCESS, "stat", O_RDONLY);
    struct stat status;
    return file >= 0 && fstat(file, &status) == 0 && status.st_uid == geteuid();
}

// "NUMBER ARGUMENTS... SP IP", or "running".
bool procfs_parse_syscall(const char *text, run_address *stack_pointer,
                          run_address *instruction_pointer)
{
    const char *last = strrchr(text, ' ');
    const char *previous = last ? memrchr(text, ' ', (size_t)(last - text)) : nullptr;
    if (!previous)
        return false;
    *stack_pointer = strtoull(previous, nullptr, 16);
    *instruction_pointer = strtoull(last, nullptr, 16);
    return true;
}

// Each line is "[<0>] name+0x1c/0x90".
size_t procfs_parse_kernel_stack(char *text, const char *names[], size_t capacity)
{
    size_t count = 0;
    for (char *line; count < capacity && (line = strsep(&text, "\n"));) {
        strsep(&line, " ");
        const char *name = strsep(&line, "+");
        if (line)
            names[count++] = name;
    }
    return count;
}
