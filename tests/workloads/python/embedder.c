// embedder LIBRARY ARGUMENT...: loads libpython at run time, and runs it with those arguments.
#include <dlfcn.h>
#include <stdio.h>

[[gnu::noinline]] static int run_interpreter(void *library, int count, char **arguments)
{
    int (*run_main)(int, char **) = dlsym(library, "Py_BytesMain");
    return run_main(count, arguments) != 0;
}

int main(int count, char **arguments)
{
    void *library = count > 2 ? dlopen(arguments[1], RTLD_NOW | RTLD_GLOBAL) : nullptr;
    if (!library) {
        fprintf(stderr, "embedder: %s\n", dlerror() ?: "expected LIBRARY ARGUMENT...");
        return 2;
    }
    return run_interpreter(library, count - 1, arguments + 1);
}
