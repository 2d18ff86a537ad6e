// Any bytes are read as pprof or refused, and what was read can be saved and reopened.
#include "base/alloc.h"
#include "tests/support/imported.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_IMPORTED struct imported first = imported_from(data, size);
    if (!first.profile)
        return 0;
    AUTO_FREE char *saved = profile_write_pprof(first.profile, first.sink.notices, &size);
    AUTO_IMPORTED struct imported second = imported_from(saved, size);
    if (!second.profile)
        abort();
    return 0;
}
