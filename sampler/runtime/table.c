// Each entry is declared here: including its header would make a cycle between the directories.
#include "sampler/runtime/ops.h"

extern const struct runtime_ops java_runtime, node_runtime, python_runtime, ruby_runtime,
    php_runtime;

const struct runtime_ops *const runtime_table[] = {
    &java_runtime, &node_runtime, &python_runtime, &ruby_runtime, &php_runtime, nullptr,
};
