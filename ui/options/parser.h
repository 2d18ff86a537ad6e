// The parser's state, which resolve.c validates once all arguments are read.
#pragma once

#include "ui/options/options.h"
#include "ui/options/table.h"

struct options_parser {
    struct options *options;
    struct error *error;
    bool on_terminal;
    bool given[OPT_END];
    bool fields_add; // --fields began with +.
    size_t max_memory;
    int unread; // The argument that argp is at.
};

// Rejects conflicting options, and derives the settings that depend on several.
bool options_resolve(const struct options_parser *parser);
