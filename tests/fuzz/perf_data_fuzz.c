#include "tests/support/recorded.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct imported imported =
        imported_from_perf_data(bytes_of(data, size), PERF_DATA_AS_FILE, nullptr);
    imported_deinit(&imported);
    return 0;
}
