#include "ui/io/output_file.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "ui/io/output.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

static constexpr nanos FIFO_READER_TIMEOUT = 3 * SECOND;
static constexpr int FIFO_RETRY_MS = 20;

enum path_kind : uint8_t {
    PATH_INVALID,
    PATH_FILE,       // A new file takes the name.
    PATH_DESCRIPTOR, // One of ours.
    PATH_STREAM,     // A FIFO or a character device.
};

static bool report_errno(const char *path, struct error *error)
{
    const char *remedy = "choose another path";
    if (errno == ENOENT)
        remedy = "create its directory first";
    else if (errno == ENOSPC || errno == EDQUOT)
        remedy = "free some space or choose another path";
    return error_fail(error, "cannot write %s: %m; %s", path, remedy);
}

int output_file_parse_descriptor(const char *path)
{
    if (strcmp(path, "/dev/stdout") == 0)
        return STDOUT_FILENO;
    if (strcmp(path, "/dev/stderr") == 0)
        return STDERR_FILENO;
    int descriptor = -1, length = 0;
    if (sscanf(path, "/dev/fd/%9d%n", &descriptor, &length) != 1)
        sscanf(path, "/proc/self/fd/%9d%n", &descriptor, &length);
    return path[length] ? -1 : descriptor;
}

static bool is_stream(const struct stat *status)
{
    return S_ISFIFO(status->st_mode) || S_ISCHR(status->st_mode);
}

// Sets errno for PATH_INVALID. Another user's link or FIFO may be an attack on root.
static enum path_kind classify_path(const char *path)
{
    int descriptor = output_file_parse_descriptor(path);
    if (descriptor >= 0) {
        int flags = fcntl(descriptor, F_GETFL);
        errno = EBADF;
        return flags >= 0 && (flags & O_ACCMODE) != O_RDONLY ? PATH_DESCRIPTOR : PATH_INVALID;
    }
    struct stat entry, target;
    if (lstat(path, &entry) != 0)
        return errno == ENOENT && *basename(path) ? PATH_FILE : PATH_INVALID;
    if (stat(path, &target) != 0 || S_ISREG(target.st_mode))
        return PATH_FILE;
    if (is_stream(&target) && (entry.st_uid == geteuid() || entry.st_uid == 0))
        return PATH_STREAM;
    errno = S_ISDIR(target.st_mode) ? EISDIR : EPERM;
    return PATH_INVALID;
}

// In the directory of `path`, so that it can be renamed to it.
static int create_temporary_file(const char *path, char **temporary_path)
{
    *temporary_path = alloc_printf("%.*s.stacktop-XXXXXX", (int)(basename(path) - path), path);
    return mkostemp(*temporary_path, O_CLOEXEC);
}

// The type is checked again after opening, in case the path was swapped for a link to a file.
static bool open_in_place(struct output_file *file, struct error *error)
{
    nanos deadline = clock_now() + FIFO_READER_TIMEOUT;
    const char *path = file->path;
    while ((file->descriptor = open(path, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)) < 0) {
        if (errno != ENXIO)
            return report_errno(path, error);
        if (clock_now() > deadline)
            return error_fail(
                error, "cannot write %s: nothing is reading it; start the reader first", path);
        poll(nullptr, 0, FIFO_RETRY_MS);
    }
    struct stat status;
    return (fstat(file->descriptor, &status) == 0 && is_stream(&status)) ||
           error_fail(error, "cannot write %s: it changed while it was being opened", path);
}

static bool open_descriptor(struct output_file *file, struct error *error)
{
    if (!file->may_overwrite && lstat(file->path, &(struct stat){0}) == 0)
        return error_fail(error, "%s exists already; choose another name", file->path);
    enum path_kind kind = classify_path(file->path);
    if (kind == PATH_STREAM)
        return open_in_place(file, error);
    if (kind == PATH_FILE)
        file->descriptor = create_temporary_file(file->path, &file->temporary_path);
    return kind == PATH_DESCRIPTOR || file->descriptor >= 0 || report_errno(file->path, error);
}

static void release_resources(struct output_file *file)
{
    cleanup_fclose(&file->stream);
    cleanup_close(&file->descriptor);
    free(file->temporary_path);
}

FILE *output_file_open(struct output_file *file, struct error *error)
{
    file->descriptor = -1;
    if (!open_descriptor(file, error)) {
        release_resources(file);
        return nullptr;
    }
    int descriptor =
        file->descriptor >= 0 ? file->descriptor : output_file_parse_descriptor(file->path);
    file->stream = output_open_stream(descriptor, file->cancelled);
    return file->stream;
}

// Sets errno on failure. link, unlike rename, fails if the name exists.
static bool commit_file(const struct output_file *file)
{
    if (fsync(file->descriptor) != 0)
        return false;
    errno = ECANCELED;
    return !(file->cancelled && atomic_load(file->cancelled)) &&
           (file->may_overwrite ? rename : link)(file->temporary_path, file->path) == 0;
}

bool output_file_close(struct output_file *file, bool is_complete, struct error *error)
{
    bool ok = is_complete && output_flush(file->stream, file->path, error);
    if (file->temporary_path) {
        ok = ok && (commit_file(file) || report_errno(file->path, error));
        if (!ok || !file->may_overwrite)
            unlink(file->temporary_path);
    }
    release_resources(file);
    return ok;
}

// Writes a byte, because an empty file can be created even on a full disk.
static bool check_file(const char *path, struct error *error)
{
    AUTO_FREE char *temporary_path = nullptr;
    AUTO_CLOSE int descriptor = create_temporary_file(path, &temporary_path);
    if (descriptor < 0)
        return report_errno(path, error);
    unlink(temporary_path);
    return write(descriptor, "", 1) == 1 || report_errno(path, error);
}

// A FIFO is not opened: closing it again would give its reader an end of file.
bool output_file_check_path(const char *path, struct error *error)
{
    enum path_kind kind = classify_path(path);
    if (kind == PATH_FILE)
        return check_file(path, error);
    return kind == PATH_DESCRIPTOR || (kind == PATH_STREAM && eaccess(path, W_OK) == 0) ||
           report_errno(path, error);
}
