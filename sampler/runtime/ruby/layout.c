#include "sampler/runtime/ruby/layout.h"

#include <stdio.h>

// From vm_core.h, internal/class.h and gc.c. A row also covers the later patch releases.
// clang-format off
static const struct ruby_layout LAYOUTS[] = {
    // version nil frame lines slots  class                                       GC  thread
    {3, 1, 0,  8,  64,   120,  true,  RUBY_CLASS_STORAGE_TABLE,  0,   0,   0x1000, 16, 92,  104, 248},
    {3, 2, 0,  4,  64,   112,  false, RUBY_CLASS_STORAGE_SHAPE,  0,   0,   0x1000, 16, 112, 56,  200},
    {3, 3, 0,  4,  56,   112,  false, RUBY_CLASS_STORAGE_FIELDS, 152, 128, 0x1000, 16, 240, 72,  0},
    {3, 4, 0,  4,  56,   112,  false, RUBY_CLASS_STORAGE_FIELDS, 152, 128, 0x2000, 20, 240, 72,  0},
    {4, 0, 0,  4,  56,   112,  false, RUBY_CLASS_STORAGE_FIELDS, 152, 136, 0x2000, 28, 248, 72,  0},
    {4, 0, 6,  4,  56,   112,  false, RUBY_CLASS_STORAGE_FIELDS, 152, 136, 0x2000, 28, 256, 72,  0},
};
// clang-format on

const struct ruby_layout *ruby_layout_find(const char *version)
{
    unsigned major, minor, patch;
    if (sscanf(version, "%3u.%3u.%3u", &major, &minor, &patch) != 3)
        return nullptr;
    for (size_t i = countof(LAYOUTS); i--;)
        if (LAYOUTS[i].major == major && LAYOUTS[i].minor == minor &&
            LAYOUTS[i].first_patch <= patch)
            return &LAYOUTS[i];
    return nullptr;
}
