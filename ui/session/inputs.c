#include "ui/session/inputs.h"

#include "agg/formats/formats.h"
#include "agg/merge.h"
#include "base/clock.h"
#include "base/text.h"
#include "sampler/perf_data/perf_data.h"
#include "ui/io/signals.h"
#include "ui/io/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

enum { PROGRESS_MS = 250 };

#define DIRECTORY_ERROR                                                                            \
    "%s is a directory, and not one that 'perf record' wrote; pass the files in it to --input"

struct input_file {
    const struct session *session;
    struct input input;
    int descriptor;
    const char *directory; // That of a named file.
    bool is_directory;     // The user named the directory, and this is its file `data`.
    uint8_t start[PERF_DATA_MAGIC_SIZE];
    size_t start_size;
    struct bytes unread_start; // A pipe cannot be rewound, so its start is read again from here.
    atomic_bool cancelled;
    struct wakeup finished;
};

// A stop signal reads as the end of the file.
static ssize_t read_pipe(void *cookie, char *data, size_t size)
{
    struct input_file *file = cookie;
    if (file->unread_start.size) {
        size = MIN(size, file->unread_start.size);
        bytes_copy(&file->unread_start, data, size);
        return (ssize_t)size;
    }
    struct pollfd watched = {.fd = file->descriptor, .events = POLLIN};
    while (!signals_pending_stop())
        if (poll(&watched, 1, PROGRESS_MS) > 0)
            return read(file->descriptor, data, size);
    return 0;
}

static FILE *open_pipe(struct input_file *file)
{
    while (file->start_size < sizeof file->start) {
        ssize_t size = read_pipe(file, (char *)file->start + file->start_size,
                                 sizeof file->start - file->start_size);
        if (size < 0)
            return nullptr;
        if (size == 0)
            break;
        file->start_size += (size_t)size;
    }
    file->unread_start = bytes_of(file->start, file->start_size);
    return fopencookie(file, "r", (cookie_io_functions_t){.read = read_pipe});
}

static FILE *open_stream(struct input_file *file)
{
    struct stat status;
    if (fstat(file->descriptor, &status) != 0)
        return nullptr;
    if (!S_ISREG(status.st_mode) || lseek(file->descriptor, 0, SEEK_CUR) != 0)
        return open_pipe(file);
    ssize_t size = pread(file->descriptor, file->start, sizeof file->start, 0);
    if (size < 0)
        return nullptr;
    file->start_size = (size_t)size;
    file->input.size = (uint64_t)status.st_size;
    int duplicate = dup(file->descriptor);
    return duplicate < 0 ? nullptr : fdopen(duplicate, "r");
}

static void show_progress(const struct input_file *file)
{
    const struct input *input = &file->input;
    uint64_t done = atomic_load(&input->done);
    if (input->size && !file->is_directory && done <= input->size)
        messages_show_progress(file->session->messages, "reading %s: %.0f%% of %.0f MB",
                               basename(input->name), 100.0 * (double)done / (double)input->size,
                               (double)input->size / 1e6);
    else
        messages_show_progress(file->session->messages, "reading %s: %.1f MB", input->name,
                               (double)done / 1e6);
}

// Runs on a worker while the main thread reads the file.
static void monitor_progress(void *argument, const atomic_bool *)
{
    struct input_file *file = argument;
    struct pollfd finished = {.fd = file->finished.descriptor, .events = POLLIN};
    while (poll(&finished, 1, PROGRESS_MS) <= 0) {
        atomic_store(&file->cancelled, signals_pending_stop() != 0);
        show_progress(file);
    }
    messages_clear_progress(file->session->messages);
}

static bool read_content(struct input_file *file, const struct sink *sink, struct error *error)
{
    const struct sampling_options *sampling = &file->session->options->sampling;
    struct perf_data_options options = {.max_stack = sampling->max_stack,
                                        .memory_limit = sampling->memory_limit,
                                        .directory = file->directory,
                                        .is_directory = file->is_directory};
    if (perf_data_recognise(bytes_of(file->start, file->start_size)))
        return perf_data_read(&file->input, &options, sink, error);
    if (file->is_directory)
        return error_fail(error, DIRECTORY_ERROR, file->input.name);
    return formats_read(&file->input, sampling->max_stack, sink, error);
}

static bool read_with_progress(struct input_file *file, const struct sink *sink,
                               struct error *error)
{
    if (!wakeup_init(&file->finished, error))
        return false;
    struct worker monitor;
    bool ok = worker_init(&monitor, error);
    if (ok) {
        worker_submit(&monitor, monitor_progress, file);
        ok = read_content(file, sink, error);
        wakeup_signal(&file->finished);
    }
    worker_deinit(&monitor);
    wakeup_deinit(&file->finished);
    return ok;
}

// The caller frees the result.
static char *get_parent_directory(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? alloc_substring(path, MAX(slash - path, 1)) : alloc_string(".");
}

static bool read_file(const struct session *session, const char *path, struct histogram *histogram,
                      struct error *error)
{
    bool is_standard_input = strcmp(path, "-") == 0;
    const char *name = is_standard_input ? "standard input" : path;
    struct stat status;
    bool is_directory = !is_standard_input && stat(path, &status) == 0 && S_ISDIR(status.st_mode);
    AUTO_FREE char *file_path = is_directory ? alloc_printf("%s/data", path) : alloc_string(path);
    // Without O_NONBLOCK, opening a FIFO would wait for a writer and ignore stop signals.
    AUTO_CLOSE int descriptor =
        is_standard_input ? dup(STDIN_FILENO) : open(file_path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    if (descriptor < 0 && is_directory && errno == ENOENT)
        return error_fail(error, DIRECTORY_ERROR, name);
    if (descriptor < 0)
        return error_fail(error, "cannot open %s: %m", name);
    if (isatty(descriptor))
        return error_usage(error, "%s is a terminal; give a file, or pipe a profile in", name);
    AUTO_FREE char *directory = is_standard_input ? nullptr : get_parent_directory(file_path);
    struct input_file file = {session, .input.name = name, .descriptor = descriptor,
                              .directory = directory, .is_directory = is_directory};
    AUTO_FCLOSE FILE *stream = open_stream(&file);
    if (!stream)
        return error_fail(error, "cannot read %s: %m", name);

    file.input.stream = stream;
    file.input.cancelled = &file.cancelled;
    struct sink sink = session->sink;
    sink.histogram = histogram;
    bool ok = read_with_progress(&file, &sink, error);
    if (!signals_pending_stop())
        return ok;
    // Only `perf record` writing to a pipe has no other end. Any other report would be partial.
    if (!ok || file.input.size || !perf_data_recognise(bytes_of(file.start, file.start_size)))
        return error_fail(error, "interrupted while reading %s; nothing was written", name);
    notices_post(sink.notices, "interrupted", "interrupted: only part of the input was read");
    return true;
}

// A file without a host name gets its own name as one, to distinguish it in a merge.
static struct snapshot *read_snapshot(const struct session *session, const char *path,
                                      struct error *error)
{
    struct histogram *histogram = histogram_create((struct histogram_options){
        .budget = session->options->inputs ? session->options->histogram.budget : nullptr});
    struct snapshot *snapshot =
        read_file(session, path, histogram, error) ? histogram_take_snapshot(histogram) : nullptr;
    if (snapshot && !*snapshot->run.host) {
        struct run_info run = snapshot->run;
        TEXT_COPY(run.host, basename(path));
        histogram_set_run_info(histogram, &run);
        snapshot_unref(snapshot);
        snapshot = histogram_take_snapshot(histogram);
    }
    histogram_destroy(histogram);
    return snapshot;
}

static void post_short_run_notices(struct notices *notices, const char **paths,
                                   struct snapshot **snapshots)
{
    double longest = 0;
    for (size_t i = 0; i < arrlenu(snapshots); i++)
        longest = MAX(longest, clock_seconds(merge_get_timeline_length(snapshots, i)));
    for (size_t i = 0; i < arrlenu(snapshots); i++) {
        double duration = clock_seconds(merge_get_timeline_length(snapshots, i));
        if (duration >= 0.001 && duration < 0.95 * longest)
            notices_post(notices, paths[i],
                         "%s covers only the first %.3g s, and its CPU%% is averaged over all %.3g "
                         "s; to compare rates, select that part of the history",
                         basename(paths[i]), duration, longest);
    }
}

static bool merge_files(const struct session *session, struct error *error)
{
    const char **paths = session->options->inputs;
    AUTO_ARRAY struct snapshot **snapshots = nullptr;
    bool ok = true;
    for (size_t i = 0; ok && i < arrlenu(paths); i++) {
        arrput(snapshots, read_snapshot(session, paths[i], error));
        ok = arrlast(snapshots);
    }
    if (ok) {
        merge_runs(session->sink.histogram, snapshots);
        post_short_run_notices(session->sink.notices, paths, snapshots);
    }
    for (size_t i = 0; i < arrlenu(snapshots); i++)
        snapshot_unref(snapshots[i]);
    return ok;
}

bool inputs_read(struct session *session, struct error *error)
{
    const char **paths = session->options->inputs;
    const char *baseline_path = session->options->view.baseline_file;
    session->baseline = baseline_path ? read_snapshot(session, baseline_path, error) : nullptr;
    if (baseline_path && !session->baseline)
        return false;
    if (arrlenu(paths) == 1)
        return read_file(session, paths[0], session->sink.histogram, error);
    return !paths || merge_files(session, error);
}
