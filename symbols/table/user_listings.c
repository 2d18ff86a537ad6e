#include "symbols/table/user_listings.h"

#include "symbols/object_impl.h"
#include "symbols/table/listing.h"

enum listing_usage : uint8_t { LISTING_UNUSED, LISTING_REPORTED, LISTING_USED };

struct user_listing {
    const char *argument;
    char *object; // A base name or a path. nullptr for the target's executable.
    struct symbol_table_builder builder; // Empty once `table` is built.
    struct symbol_table table;
    elf_address entry; // Of `_start`, or 0.
    _Atomic enum listing_usage usage;
};

static char *resolve_object_name(const char *argument, size_t length)
{
    char *object = alloc_substring(argument, length);
    char *real = strchr(object, '/') ? realpath(object, nullptr) : nullptr;
    if (!real)
        return object;
    free(object);
    return real;
}

static void add_function(void *context, const struct listing_symbol *listed)
{
    struct user_listing *listing = context;
    if (!listed->is_code)
        return;
    symbol_table_add(&listing->builder, listed->symbol);
    if (text_span_equals((struct text_span){listed->symbol.name, listed->symbol.length}, "_start"))
        listing->entry = listed->symbol.start;
}

static bool load_listing(struct user_listing *listing, const char *argument, struct error *error)
{
    const char *equals = access(argument, F_OK) == 0 ? nullptr : strchr(argument, '=');
    const char *path = equals ? equals + 1 : argument;
    listing->argument = argument;
    if (equals && equals != argument)
        listing->object = resolve_object_name(argument, equals - argument);

    bool was_read = listing_read(path, add_function, listing, error);
    bool is_full = listing->builder.is_full;
    listing->table = symbol_table_finish(&listing->builder);
    if (was_read && is_full)
        return error_fail(error, "%s holds more than the limit of %zu MB of symbols", path,
                          SYMBOL_TABLE_BYTES_MAX / MIB);
    if (was_read && !listing->table.count)
        return error_fail(error,
                          "no symbols of functions in %s; --syms takes the output of `nm` or "
                          "`objdump -t` on an unstripped file, or a System.map",
                          path);
    return was_read;
}

bool user_listings_load(struct objects *objects, struct error *error)
{
    const char **arguments = objects->options->listings;
    arrfit(objects->listings, arrlenu(arguments));
    for (size_t i = 0; i < arrlenu(arguments); i++)
        if (!load_listing(&objects->listings[i], arguments[i], error))
            return false;
    return true;
}

void user_listings_free(struct objects *objects)
{
    for (size_t i = 0; i < arrlenu(objects->listings); i++) {
        free(objects->listings[i].object);
        symbol_table_deinit(&objects->listings[i].table);
    }
    arrfree(objects->listings);
}

// The target may be a shell or another wrapper, which must not get the names of the program.
static bool applies_to(const struct user_listing *listing, const char *path,
                       elf_address target_entry)
{
    if (!listing->object)
        return target_entry && (!listing->entry || listing->entry == target_entry);
    return strcmp(listing->object, path) == 0 || strcmp(listing->object, basename(path)) == 0;
}

const struct symbol_table *user_listings_find(struct objects *objects, const char *path,
                                              elf_address target_entry)
{
    for (size_t i = arrlenu(objects->listings); i--;) {
        struct user_listing *listing = &objects->listings[i];
        if (!applies_to(listing, path, target_entry))
            continue;
        if (atomic_exchange(&listing->usage, LISTING_USED) == LISTING_REPORTED)
            notices_withdraw(objects->notices, listing->argument);
        return &listing->table;
    }
    return nullptr;
}

void user_listings_report_unused(struct objects *objects)
{
    for (size_t i = 0; i < arrlenu(objects->listings); i++) {
        struct user_listing *listing = &objects->listings[i];
        if (listing->usage != LISTING_UNUSED)
            continue;
        notices_post(objects->notices, listing->argument,
                     "--syms %s fits no object sampled so far; write --syms OBJECT=FILE, with the "
                     "name that the dso column shows",
                     listing->argument);
        // Meanwhile another thread may have reported the listing too, or found its object.
        enum listing_usage usage = LISTING_UNUSED;
        if (!atomic_compare_exchange_strong(&listing->usage, &usage, LISTING_REPORTED) &&
            usage == LISTING_USED)
            notices_withdraw(objects->notices, listing->argument);
    }
}
