// Linked into the static program only, in place of glibc's dlopen and dlerror. Those would load a
// second C library into the process, which works only if it is the very one that was linked.
#include <stddef.h>

// NOLINTBEGIN(misc-use-internal-linkage): the linker resolves calls to these.
void *static_dlopen(const char *file, int mode) __asm__("__wrap_dlopen");
const char *static_dlerror(void) __asm__("__wrap_dlerror");
// NOLINTEND(misc-use-internal-linkage)

void *static_dlopen(const char *, int)
{
    return nullptr;
}

const char *static_dlerror(void)
{
    return "the static build cannot load libraries; use the ordinary build or its package";
}
