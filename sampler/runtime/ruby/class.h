// Names the class or module that owns a method.
#pragma once

#include "sampler/runtime/ruby/heap.h"

struct ruby_qualifier {
    char class_name[RUBY_NAME_SIZE]; // Empty for an anonymous class, or an object's singleton.
    const char *separator;           // "#", "." for a singleton method, or "" without a name.
};

// False if `owner` is not a class or module.
[[nodiscard]] bool ruby_class_read_qualifier(struct ruby_heap *heap, ruby_value owner,
                                             struct ruby_qualifier *qualifier);
