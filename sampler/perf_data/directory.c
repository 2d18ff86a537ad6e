#include "sampler/perf_data/directory.h"

#include "base/alloc.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>

static bool count_parts(const char *path, size_t *count, struct error *error)
{
    DIR *directory = opendir(path);
    if (!directory)
        return error_fail(error, "cannot list %s: %m", path);
    *count = 0;
    for (const struct dirent *entry; (entry = readdir(directory));)
        *count += fnmatch("data.+([0-9])", entry->d_name, FNM_EXTMATCH) == 0;
    closedir(directory);
    return *count <= DIRECTORY_PARTS_MAX ||
           error_fail(error,
                      "%s has %zu files data.N, over the limit of %zu; record with --threads=core",
                      path, *count, DIRECTORY_PARTS_MAX);
}

// Without O_NONBLOCK, opening a FIFO would wait for a writer.
static FILE *open_part(const char *directory, size_t index, struct error *error)
{
    AUTO_FREE char *path = alloc_printf("%s/data.%zu", directory, index);
    int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (descriptor < 0) {
        error_fail(error, "cannot open %s: %m; %s", path,
                   errno == EMFILE ? "raise the limit with 'ulimit -n'"
                                   : "every file that 'perf record --threads' wrote is needed");
        return nullptr;
    }
    struct stat status;
    bool is_regular = fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode);
    FILE *stream = is_regular ? fdopen(descriptor, "r") : nullptr;
    if (!stream) {
        close(descriptor);
        error_fail(error, "%s is not a regular file; copy the whole directory again", path);
    }
    return stream;
}

bool directory_open_parts(const char *path, struct input *input, struct directory_part **parts,
                          struct error *error)
{
    size_t count = 0;
    if (!count_parts(path, &count, error))
        return false;
    for (size_t index = 0; index < count; index++) {
        FILE *stream = open_part(path, index, error);
        if (!stream)
            return false;
        struct directory_part part = {};
        record_reader_init(&part.reader, input);
        part.reader.stream = stream;
        arrput(*parts, part);
    }
    return true;
}

void directory_close_parts(struct directory_part *parts)
{
    for (size_t i = 0; i < arrlenu(parts); i++)
        record_reader_deinit(&parts[i].reader);
    arrfree(parts);
}

struct directory_part *directory_find_lagging_part(struct directory_part *parts)
{
    struct directory_part *lagging = nullptr;
    for (size_t i = 0; i < arrlenu(parts); i++)
        if (!parts[i].has_ended && (!lagging || parts[i].newest_time < lagging->newest_time))
            lagging = &parts[i];
    return lagging;
}
