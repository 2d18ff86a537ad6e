// For --doctor: checks what can be sampled on this host, and what would permit more.
#pragma once

#include "sampler/kernel/kernel.h"

enum doctor_status : uint8_t { DOCTOR_SUPPORTED, DOCTOR_LIMITED, DOCTOR_UNSUPPORTED };

struct doctor_diagnostic {
    const char *topic;
    enum doctor_status status;
    char detail[400]; // The result and, for a restriction, the minimal remedy.
};

// Returns an stb_ds array. Sets `can_sample` to whether any sampling is possible.
struct doctor_diagnostic *doctor_check_host(const struct kernel_ops *kernel, bool *can_sample);
