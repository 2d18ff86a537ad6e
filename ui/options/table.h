// The one table of options, for parsing, --help, the manual and completion.
#pragma once

#include "base/error.h"
#include "ui/present/format.h"

#include <argp.h>

// Options without a letter.
enum option_key : int {
    OPT_LAST_LETTER = UINT8_MAX,
#define HEADING(...)
#define SHORT(...)
#define ALIAS(...)
#define LONG(name, ...) name,
#include "ui/options/table.def"
#undef HEADING
#undef SHORT
#undef ALIAS
#undef LONG
    OPT_END,
};

// An entry without a key is a heading, and one without a heading either is the end.
extern const struct argp_option option_table[];

static inline bool option_has_letter(const struct argp_option *option)
{
    return option->key <= OPT_LAST_LETTER;
}

// Neither a heading nor one of perf's aliases.
static inline bool option_is_listed(const struct argp_option *option)
{
    return option->key && !(option->flags & OPTION_HIDDEN);
}

const struct argp_option *option_find(int key); // Or nullptr.

struct formatted_value option_get_name(int key); // "-F" or "--duration", for errors.

// Sets `error` to the reason that argp rejected `argument`. Returns false.
bool option_reject(const char *argument, struct error *error);
