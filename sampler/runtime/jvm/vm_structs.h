// Parses the tables in which HotSpot describes its own types and fields.
#pragma once

#include "sampler/runtime/jvm/layout.h"

enum jvm_status : uint8_t {
    JVM_STATUS_PENDING, // The JVM has not generated its interpreter yet, or cannot be read.
    JVM_STATUS_UNSUPPORTED,
    JVM_STATUS_READY,
};

bool jvm_has_vm_structs(struct runtime_target *target);

// Unless the result is JVM_STATUS_PENDING, the layout has the version.
enum jvm_status jvm_load_layout(struct jvm_layout *layout, struct runtime_target *target);
