// Symbols as text: the output of `nm` and `objdump -t`, System.map and kallsyms.
#pragma once

#include "base/line_reader.h"
#include "symbols/table/symbol_table.h"

struct listing_symbol {
    struct symbol_table_entry symbol;
    bool is_code;
    struct text_span module; // Empty unless kallsyms names one.
};

// False for a line that defines no symbol: a heading, an undefined symbol.
bool listing_parse_line(struct text_span line, struct listing_symbol *listed);

// The strings of `listed` are valid only during the call.
typedef void listing_handler(void *context, const struct listing_symbol *listed);

// Streams the symbols of a file. An error's message includes `path`.
bool listing_read(const char *path, listing_handler *handle, void *context, struct error *error);
