// toy_loader LIBRARY ARGUMENT...: runs toy_interpreter.c from a library, as an embedding host does.
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    void *library = dlopen(argv[1], RTLD_NOW);
    if (!library) {
        fprintf(stderr, "%s\n", dlerror());
        return 1;
    }
    int (*run_interpreter)(int, char **) = dlsym(library, "toy_main");
    return run_interpreter(argc - 1, argv + 1);
}
