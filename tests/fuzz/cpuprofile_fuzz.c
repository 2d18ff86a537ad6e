// Any text that starts as a JSON object is read as a .cpuprofile or rejected.
#include "agg/formats/cpuprofile/cpuprofile.h"
#include "tests/support/imported.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!cpuprofile_detect(bytes_of(data, size)))
        return -1;
    imported_read_and_write(data, size);
    return 0;
}
