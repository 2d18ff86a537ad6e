#include "base/procfs/file.h"

#include <ctype.h>
#include <dirent.h>

static constexpr size_t TASK_PATH_SIZE = 128;

static const char *format_task_path(char path[TASK_PATH_SIZE], pid_t pid, pid_t tid,
                                    const char *name)
{
    if (tid == PROCFS_PROCESS)
        snprintf(path, TASK_PATH_SIZE, "/proc/%d/%s", pid, name);
    else
        snprintf(path, TASK_PATH_SIZE, "/proc/%d/task/%d/%s", pid, tid, name);
    return path;
}

int procfs_open(pid_t pid, pid_t tid, const char *name, int flags)
{
    char path[TASK_PATH_SIZE];
    return open(format_task_path(path, pid, tid, name), flags | O_CLOEXEC);
}

size_t procfs_read(pid_t pid, pid_t tid, const char *name, char *out, size_t size)
{
    AUTO_CLOSE int file = procfs_open(pid, tid, name, O_RDONLY);
    ssize_t length = file < 0 ? -1 : read(file, out, size - 1);
    out[MAX(length, 0)] = 0;
    return MAX(length, 0);
}

char *procfs_read_link(pid_t pid, pid_t tid, const char *name)
{
    char path[TASK_PATH_SIZE], target[PATH_MAX];
    ssize_t length = readlink(format_task_path(path, pid, tid, name), target, sizeof target);
    return length > 0 ? alloc_substring(target, (size_t)length) : nullptr;
}

char *procfs_read_text(int directory, const char *path_format, ...)
{
    constexpr size_t CHUNK_SIZE = 4096;
    va_list arguments;
    va_start(arguments, path_format);
    AUTO_FREE char *path = alloc_vprintf(path_format, arguments);
    va_end(arguments);
    AUTO_CLOSE int file = openat(directory, path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return nullptr;
    char *text = nullptr;
    size_t size = 0;
    for (ssize_t length = 1; length; size += length) {
        text = alloc_resize(text, size + CHUNK_SIZE);
        length = read(file, text + size, CHUNK_SIZE);
        if (length < 0) {
            free(text);
            return nullptr;
        }
    }
    while (size && isspace((unsigned char)text[size - 1]))
        size--;
    text[size] = 0;
    return text;
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

char **procfs_list_directory(int directory, const char *path_format, ...)
{
    va_list arguments;
    va_start(arguments, path_format);
    AUTO_FREE char *path = alloc_vprintf(path_format, arguments);
    va_end(arguments);
    AUTO_FREE struct dirent **entries = nullptr;
    int count = scandirat(directory, path, &entries, is_visible, versionsort);
    char **names = nullptr;
    for (int i = 0; i < count; i++) {
        arrput(names, alloc_string(entries[i]->d_name));
        free(entries[i]);
    }
    return names;
}

void procfs_free_names(char ***names)
{
    for (size_t i = 0; i < arrlenu(*names); i++)
        free((*names)[i]);
    arrfree(*names);
}

struct procfs_lines procfs_lines_open(int descriptor)
{
    return (struct procfs_lines){.stream = descriptor < 0 ? nullptr : fdopen(descriptor, "r")};
}

void procfs_lines_close(struct procfs_lines *lines)
{
    cleanup_fclose(&lines->stream);
    free(lines->line);
}

const char *procfs_lines_next(struct procfs_lines *lines)
{
    ssize_t length = lines->stream ? getline(&lines->line, &lines->capacity, lines->stream) : -1;
    if (length <= 0)
        return nullptr;
    if (lines->line[length - 1] == '\n')
        lines->line[length - 1] = 0;
    return lines->line;
}
