// The running kernel's build id, image and code.
#pragma once

#include "base/error.h"

// Of the kernel (`module` nullptr) or one of its modules. Of size 0 if it is not known.
struct build_id running_kernel_read_build_id(const char *module);

// The path of an installed or built vmlinux, to free, or nullptr. Its build id is not checked.
char *running_kernel_find_image(const struct build_id *build_id, const char *symfs);

// Reads the code from /proc/kcore, so that run-time patches are included.
bool running_kernel_read_code(run_address start, size_t size, uint8_t *out, struct error *error);
