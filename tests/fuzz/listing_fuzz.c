// Any text is a listing of some symbols, each of which can be found and demangled.
#include "base/alloc.h"
#include "symbols/naming/demangle.h"
#include "symbols/table/listing.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct symbol_table_builder builder = {0};
    AUTO_ARRAY uint64_t *starts = nullptr;
    struct line_reader lines = line_reader_open(bytes_of(data, size));
    struct listing_symbol listed;
    for (struct text_span line; line_reader_next(&lines, &line);)
        if (listing_parse_line(line, &listed)) {
            symbol_table_add(&builder, listed.symbol);
            arrput(starts, listed.symbol.start);
        }
    struct symbol_table table = symbol_table_finish(&builder);
    AUTO_ARENA struct arena strings = {};
    struct lookup_symbol symbol;
    for (size_t i = 0; i < arrlenu(starts); i++)
        if (symbol_table_find(&table, starts[i], &symbol, &strings) && symbol.name)
            demangle_name(symbol.name, &strings);
    symbol_table_deinit(&table);
    return 0;
}
