// Symbols sorted by address. A table is built once, and is packed to about half its plain size.
#pragma once

#include "symbols/lookup.h"

constexpr size_t SYMBOL_TABLE_BYTES_MAX = 256 * MIB;

constexpr size_t SYMBOL_TABLE_NAME_MAX = 4096;

// Of several symbols at one address, the highest rank gives the name.
enum symbol_rank : uint8_t {
    SYMBOL_RANK_UNNAMED,
    SYMBOL_RANK_WEAK,
    SYMBOL_RANK_LOCAL,
    SYMBOL_RANK_GLOBAL
};

struct symbol_table_entry {
    const char *name; // Not NUL-terminated.
    size_t length;
    uint64_t start;
    uint64_t size;
    bool is_open_ended; // It ends at the next symbol, and `size` is only a limit.
    enum symbol_rank rank;
    bool may_be_folded;    // Another such symbol with its start may be a different function.
    const char *qualifier; // Appended to the name: see symbols/naming/qualified_name.h. Or nullptr.
};

// The zero value is empty. A finished table is immutable, so any thread may search it.
struct symbol_table {
    struct symbol_table_block *blocks; // An stb_ds array, as is `packed`.
    uint8_t *packed;
    size_t count;
};

// The zero value is empty. Not thread-safe.
struct symbol_table_builder {
    // A larger ELF table, unless this is 0, contributes only the symbols around `requested`.
    size_t complete_size_max;
    const uint64_t *requested; // A sorted stb_ds array.
    bool is_partial;           // Set once such a table was added.

    struct sort_item *starts; // Each with the index of its candidate.
    struct symbol_table_candidate *candidates;
    char *names;
    bool is_unsorted;
    bool is_full; // Symbols past SYMBOL_TABLE_BYTES_MAX were left out.
};

// Symbols may be added in any order. Finishing resolves aliases, labels and missing sizes.
void symbol_table_add(struct symbol_table_builder *builder, struct symbol_table_entry symbol);
struct symbol_table
symbol_table_finish(struct symbol_table_builder *builder); // Leaves the builder empty.

// Sets `symbol`, whose start is an address of the table's, only if one contains `address`.
bool symbol_table_find(const struct symbol_table *table, uint64_t address,
                       struct lookup_symbol *symbol, struct arena *strings);

// Removes all but the symbols that contain one of `addresses`, a sorted stb_ds array, and those
// nested in them. So a lookup finds either the same symbol as before, or none.
void symbol_table_retain(struct symbol_table *table, const uint64_t *addresses);

bool symbol_table_equals(const struct symbol_table *a, const struct symbol_table *b);
size_t symbol_table_get_size(const struct symbol_table *table);
void symbol_table_deinit(struct symbol_table *table); // Leaves it empty.
