// The input is the files of `perf record --threads`, `data` first, with a separator between them.
#include "tests/support/recorded.h"

#define SEPARATOR "NEXTFILE"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes rest = bytes_of(data, size), files[4];
    size_t count = 0;
    for (const uint8_t *end; count + 1 < countof(files) &&
                             (end = memmem(rest.data, rest.size, SEPARATOR, strlen(SEPARATOR)));) {
        files[count++] = bytes_split(&rest, end - rest.data);
        bytes_take(&rest, strlen(SEPARATOR));
    }
    files[count] = rest;
    struct imported imported = imported_from_perf_directory(files[0], files + 1, count);
    imported_deinit(&imported);
    return 0;
}
