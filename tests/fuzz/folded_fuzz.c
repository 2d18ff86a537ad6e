// Any text is read as folded stacks or refused, and what was read can be written.
#include "base/alloc.h"
#include "tests/support/imported.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (memchr(data, 0, size))
        return -1;
    imported_read_and_write(data, size);
    return 0;
}
