// Any text that is detected as that of `perf script` is read or rejected.
#include "agg/formats/perf_script/layout.h"
#include "tests/support/imported.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct perf_script_layout layout;
    if (!perf_script_detect_layout(line_reader_open(bytes_of(data, size)), &layout))
        return -1;
    imported_read_and_write(data, size);
    return 0;
}
