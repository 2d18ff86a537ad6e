#include "symbols/kernel/kallsyms.h"

#include "base/sort.h"
#include "base/string_pool.h"
#include "symbols/table/listing.h"

// There are no sizes, and what follows the last function of a module is not a part of it.
static constexpr size_t FUNCTION_SIZE_MAX = 64 * KIB;

static constexpr size_t PARTS_MAX = 2048;
static constexpr size_t MODULE_NAME_MAX = 64;

struct kallsyms_builder {
    struct kallsyms *result;
    struct string_pool modules;
    struct symbol_table_builder *tables; // By module id.
    run_address *interrupts;
    bool has_symbols; // Even if their addresses are hidden.
};

static bool is_interrupt_entry(struct text_span name)
{
    static const char *const prefixes[] = {
        "asm_sysvec_",
        "fred_sysvec_",
        "__sysvec_",
        "sysvec_",
        "asm_common_interrupt",
        "common_interrupt",
        "do_IRQ",
        "smp_apic_",
        "__do_softirq",
        "handle_softirqs",
        "do_softirq",
        "__irq_exit",
        "irq_exit",
        "handle_irq_event",
        "el1h_64_irq",
        "el1_irq",
        "el1_interrupt",
        "gic_handle_irq",
        "net_rx_action",
        "run_timer_softirq",
    };
    for (size_t i = 0; i < countof(prefixes); i++)
        if (name.text[0] == prefixes[i][0] && text_span_starts_with(name, prefixes[i]))
            return true;
    return false;
}

// Labels that mark where a part of the kernel begins share an address with its first function.
static bool is_boundary(struct text_span name)
{
    return text_span_equals(name, "_text") || text_span_equals(name, "_stext") ||
           text_span_equals(name, "_sinittext") || text_span_ends_with(name, "_text_start");
}

static struct symbol_table_builder *get_module_table(struct kallsyms_builder *builder,
                                                     struct text_span module)
{
    uint32_t id = 0;
    if (module.length && arrlenu(builder->tables) < PARTS_MAX) {
        char name[MODULE_NAME_MAX];
        snprintf(name, sizeof name, "%.*s", (int)module.length, module.text);
        id = string_pool_intern(&builder->modules, name);
    }
    arrfit(builder->tables, id + 1);
    return &builder->tables[id];
}

static void add_symbol(void *context, const struct listing_symbol *listed)
{
    struct kallsyms_builder *builder = context;
    builder->has_symbols = true;
    struct symbol_table_entry symbol = listed->symbol;
    struct text_span name = {symbol.name, symbol.length};
    if (text_span_equals(name, "_text") ||
        (!builder->result->text && text_span_equals(name, "_stext")))
        builder->result->text = symbol.start;
    if (text_span_equals(name, "__sched_text_start"))
        builder->result->scheduler.start = symbol.start;
    if (text_span_equals(name, "__sched_text_end"))
        builder->result->scheduler.end = symbol.start;
    // Padding before each function has a symbol too, and never runs.
    if (!symbol.start || !listed->is_code || text_span_starts_with(name, "__pfx_"))
        return;
    if (is_boundary(name))
        symbol.rank = SYMBOL_RANK_UNNAMED;
    if (is_interrupt_entry(name))
        arrput(builder->interrupts, symbol.start);
    symbol.size = symbol.is_open_ended ? FUNCTION_SIZE_MAX : symbol.size;
    symbol_table_add(get_module_table(builder, listed->module), symbol);
}

static void list_interrupts(struct kallsyms *kallsyms, const run_address *starts)
{
    AUTO_ARENA struct arena strings = {};
    struct lookup_symbol symbol;
    for (size_t i = 0; i < arrlenu(starts); i++)
        if (kallsyms_find(kallsyms, "", starts[i], &symbol, &strings))
            arrput(kallsyms->interrupts,
                   ((struct kallsyms_range){symbol.start, symbol.start + symbol.size}));
    arrsort(kallsyms->interrupts, sort_compare_keys);
}

bool kallsyms_read(struct kallsyms *kallsyms, const char *path, struct error *error)
{
    *kallsyms = (struct kallsyms){0};
    struct kallsyms_builder builder = {.result = kallsyms};
    string_pool_intern(&builder.modules, "");
    bool was_read =
        listing_read(path, add_symbol, &builder, error) &&
        (builder.has_symbols ||
         error_fail(error, "no symbols in %s; it should be a copy of /proc/kallsyms", path));
    for (size_t i = 0; i < arrlenu(builder.tables); i++)
        arrput(kallsyms->parts, ((struct kallsyms_part){alloc_string(builder.modules.texts[i]),
                                                        symbol_table_finish(&builder.tables[i])}));
    list_interrupts(kallsyms, builder.interrupts);
    string_pool_deinit(&builder.modules);
    arrfree(builder.tables);
    arrfree(builder.interrupts);
    return was_read;
}

void kallsyms_deinit(struct kallsyms *kallsyms)
{
    for (size_t i = 0; i < arrlenu(kallsyms->parts); i++) {
        free(kallsyms->parts[i].module);
        symbol_table_deinit(&kallsyms->parts[i].table);
    }
    arrfree(kallsyms->parts);
    arrfree(kallsyms->interrupts);
    kallsyms->text = 0;
}

static bool has_part(const struct kallsyms *kallsyms, const struct kallsyms_part *part)
{
    for (size_t i = 0; i < arrlenu(kallsyms->parts); i++)
        if (strcmp(kallsyms->parts[i].module, part->module) == 0 &&
            (!*part->module || symbol_table_equals(&kallsyms->parts[i].table, &part->table)))
            return true;
    return false;
}

bool kallsyms_merge_older(struct kallsyms *kallsyms, struct kallsyms *older)
{
    constexpr size_t OLDER_MAX = 64;
    bool has_changed = false;
    for (size_t i = 0; i < arrlenu(kallsyms->parts) && !has_changed; i++)
        has_changed = !has_part(older, &kallsyms->parts[i]);
    for (size_t i = 0, count = 0; i < arrlenu(older->parts) && count < OLDER_MAX; i++)
        if (!has_part(kallsyms, &older->parts[i])) {
            arrput(kallsyms->parts, older->parts[i]);
            older->parts[i] = (struct kallsyms_part){0};
            count++;
        }
    return has_changed;
}

void kallsyms_rename_module(struct kallsyms *kallsyms, const char *module, const char *new_name)
{
    for (size_t i = 0; i < arrlenu(kallsyms->parts); i++)
        if (strcmp(kallsyms->parts[i].module, module) == 0) {
            free(kallsyms->parts[i].module);
            kallsyms->parts[i].module = alloc_string(new_name);
        }
}

// Tables overlap where a last function has no end, so the nearest start wins.
bool kallsyms_find(const struct kallsyms *kallsyms, const char *module, run_address address,
                   struct lookup_symbol *symbol, struct arena *strings)
{
    struct lookup_symbol best = {0}, found;
    for (size_t i = 0; i < arrlenu(kallsyms->parts); i++) {
        const struct kallsyms_part *part = &kallsyms->parts[i];
        if ((module && strcmp(part->module, module) != 0) ||
            !symbol_table_find(&part->table, address, &found, strings))
            continue;
        if (found.start > best.start)
            best = found;
        if (found.size < FUNCTION_SIZE_MAX)
            break;
    }
    if (best.name)
        *symbol = best;
    return best.name;
}

bool kallsyms_is_interrupt(const struct kallsyms *kallsyms, run_address address)
{
    size_t below = SORT_UPPER_BOUND(kallsyms->interrupts, address);
    return below && address < kallsyms->interrupts[below - 1].end;
}
