// What toy_interpreter.c exports for the runtime in tests/capture/toy_runtime.c.
#pragma once

enum toy_storage { TOY_STORAGE_UNSET, TOY_STORAGE_GLOBAL, TOY_STORAGE_KEY, TOY_STORAGE_TLS };

struct toy_frame {
    const char *name;
    struct toy_frame *caller;
};

struct toy_thread {
    struct toy_frame *volatile frame;
};
