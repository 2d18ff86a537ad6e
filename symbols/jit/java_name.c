#include "symbols/jit/java_name.h"

#define LAMBDA_SUFFIX "$$Lambda"

void java_name_normalize_class(char *name)
{
    // A hidden class ends with its address. No identifier starts with a digit.
    char *address = strstr(name, "+0x") ?: strstr(name, "/0x");
    if (address)
        *address = 0;
    // Before JDK 21, lambdas are numbered in the order of their first use.
    char *lambda = strstr(name, LAMBDA_SUFFIX "$");
    if (lambda) {
        char *number = lambda + strlen(LAMBDA_SUFFIX);
        if (!number[strspn(number, "$/0123456789")])
            *number = 0;
    }
    for (char *slash = name; (slash = strchr(slash, '/'));)
        *slash = '.';
}

const char *java_name_from_perf_map(const char *entry, struct arena *strings)
{
    const char *space = strchr(entry, ' '), *parameters = strchr(entry, '(');
    const char *dot = space && parameters && space < parameters
                          ? memrchr(space, '.', parameters - space)
                          : nullptr;
    if (!dot)
        return entry;
    char *name = arena_copy_string(strings, space + 1, parameters - space - 1);
    name[dot - space - 1] = 0;
    java_name_normalize_class(name);
    *(char *)mempcpy(strchr(name, 0), dot, parameters - dot) = 0;
    return name;
}
