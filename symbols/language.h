// The languages whose runtimes have frames of their own.
#pragma once

#include "base/types.h"

#include <string.h>

enum language : uint8_t {
    LANGUAGE_NATIVE,
    LANGUAGE_JAVA,
    LANGUAGE_NODE,
    LANGUAGE_PYTHON,
    LANGUAGE_RUBY,
    LANGUAGE_PHP,
    LANGUAGE_COUNT,
};

// The values of the `runtime` key. Part of the saved format.
static inline const char *language_get_name(enum language language)
{
    static const char *const names[LANGUAGE_COUNT] = {"native", "java", "node",
                                                      "python", "ruby", "php"};
    return names[language];
}

// LANGUAGE_NATIVE for an unknown name.
static inline enum language language_parse(const char *name)
{
    enum language language = LANGUAGE_COUNT - 1;
    while (language && strcmp(language_get_name(language), name) != 0)
        language--;
    return language;
}
