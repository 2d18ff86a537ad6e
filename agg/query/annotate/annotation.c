#include "agg/query/annotate/annotation.h"

#include "agg/query/annotate/fusion.h"
#include "agg/query/annotate/source_lines.h"
#include "base/text.h"
#include "symbols/jit/code_map.h"
#include "symbols/lookup.h"
#include "symbols/object.h"

#include <inttypes.h>

static constexpr size_t CODE_SIZE_MAX = 2 * MIB;

static const char *intern_clean(struct annotation *annotation, const char *text)
{
    AUTO_FREE char *clean = text ? text_clean(text) : nullptr;
    return string_pool_intern_text(&annotation->texts, clean);
}

struct annotation *annotation_create(struct code_range range, enum disassembler_syntax syntax)
{
    struct annotation *annotation = ALLOC(struct annotation);
    annotation->range = range;
    annotation->syntax = syntax;
    annotation->has_line_items = object_get_info(range.object)->language != LANGUAGE_NATIVE;
    annotation->dso = intern_clean(annotation, object_get_info(object_ref(range.object))->name);
    return annotation;
}

void annotation_destroy(struct annotation *annotation)
{
    if (!annotation)
        return;
    object_unref(annotation->range.object);
    arrfree(annotation->items);
    arena_deinit(&annotation->lookup_strings);
    string_pool_deinit(&annotation->texts);
    source_files_deinit(&annotation->sources);
    free(annotation);
}

static void link_jumps(struct annotation *annotation)
{
    for (size_t i = 0; i < arrlenu(annotation->items); i++) {
        struct annotation_item *item = &annotation->items[i];
        uint64_t offset = item->code.target - annotation->address;
        bool recurses = item->code.flow == INSTRUCTION_FLOW_CALL && offset == 0;
        if (item->code.reference != INSTRUCTION_REFERENCE_CODE ||
            offset >= annotation->range.size || recurses)
            continue;
        item->jump_to = annotation_find_item(annotation, offset);
        annotation->items[item->jump_to].jumps_here++;
    }
}

static void add_instructions(struct annotation *annotation, struct disassembler *disassembler,
                             struct bytes code)
{
    while (code.size) {
        struct instruction_text text;
        struct annotation_item item = {.offset = annotation->range.size - code.size,
                                       .jump_to = ANNOTATION_NO_ITEM};
        item.code =
            disassembler_next(disassembler, &code, annotation->address + item.offset, &text);
        item.mnemonic = string_pool_intern_text(&annotation->texts, text.mnemonic);
        item.operands = string_pool_intern_text(&annotation->texts, text.operands);
        arrput(annotation->items, item);
    }
    link_jumps(annotation);
}

static bool decode_range(struct annotation *annotation, struct error *error)
{
    const struct code_range *range = &annotation->range;
    if (range->size > CODE_SIZE_MAX)
        return error_fail(error, "the function is over %zu MiB long", CODE_SIZE_MAX / MIB);
    // Without a size one byte is read, since the object's own reason is the more useful one.
    size_t size = MAX(range->size, 1);
    AUTO_FREE uint8_t *code = alloc_bytes(size);
    if (!object_read_code(range->object, range->start, size, code, error))
        return false;
    if (!range->size)
        return error_fail(error, "no symbol or unwind table says where this function ends");
    struct disassembler *disassembler =
        disassembler_create(object_get_info(range->object)->machine, annotation->syntax, error);
    if (!disassembler)
        return false;
    arrclear(annotation->items);
    add_instructions(annotation, disassembler, bytes_of(code, size));
    disassembler_destroy(disassembler);
    return true;
}

static void list_hits(struct annotation *annotation, const struct hit *hits)
{
    arrclear(annotation->items);
    for (size_t i = 0; i < arrlenu(hits); i++) {
        struct annotation_item item = {.offset = hits[i].offset - annotation->range.start,
                                       .jump_to = ANNOTATION_NO_ITEM};
        item.code.address = annotation->address + item.offset;
        if (object_get_info(annotation->range.object)->kind == OBJECT_JIT)
            item.code.address &= CODE_ADDRESS_MASK;
        arrput(annotation->items, item);
    }
}

static void record_lookup(struct annotation *annotation, enum lookup_state lookup)
{
    annotation->names_pending |= lookup == LOOKUP_PENDING;
}

static void name_function(struct annotation *annotation)
{
    struct lookup_symbol symbol;
    record_lookup(annotation, object_find_symbol(annotation->range.object, annotation->range.start,
                                                 &symbol, &annotation->lookup_strings));
    AUTO_FREE char *unnamed =
        symbol.is_lump ? alloc_string(annotation->dso)
                       : alloc_printf("[%s+0x%" PRIx64 "]", annotation->dso, annotation->address);
    annotation->name = intern_clean(annotation, symbol.name ? symbol.name : unnamed);
}

// Stripped code has no names, but its functions are known by their starts, as in the table.
static char *format_unnamed_target(struct annotation *annotation, elf_address target)
{
    struct object *object = annotation->range.object;
    file_offset offset;
    struct lookup_symbol symbol;
    if (!object_address_to_offset(object, target, &offset))
        return nullptr;
    record_lookup(annotation,
                  object_find_symbol(object, offset, &symbol, &annotation->lookup_strings));
    if (!symbol.size || symbol.start != offset)
        return nullptr;
    return alloc_printf("[%s+0x%" PRIx64 "]", annotation->dso, target);
}

static void name_target(struct annotation *annotation, struct annotation_item *item)
{
    elf_address target = item->code.target + annotation->generation;
    struct lookup_symbol symbol;
    record_lookup(annotation, object_find_name(annotation->range.object, target, &symbol,
                                               &annotation->lookup_strings));
    const char *name = symbol.name;
    uint64_t displacement = target - symbol.start;
    AUTO_FREE char *full_name = nullptr;
    if (name)
        full_name =
            displacement ? alloc_printf("%s+0x%" PRIx64, name, displacement) : alloc_string(name);
    else if (item->code.reference == INSTRUCTION_REFERENCE_CODE)
        full_name = format_unnamed_target(annotation, item->code.target);
    item->target_name = intern_clean(annotation, full_name);
}

static struct annotation_source find_source(struct annotation *annotation,
                                            const struct annotation_item *item)
{
    struct object *object = annotation->range.object;
    struct lookup_source source;
    record_lookup(annotation, object_find_source(object, annotation->range.start + item->offset,
                                                 &source, &annotation->lookup_strings));
    const struct lookup_frame *frame = &source.frames[0];
    if (!source.depth || !frame->file || !frame->line)
        return (struct annotation_source){0};
    struct annotation_source position = {.file = intern_clean(annotation, frame->file),
                                         .line = frame->line,
                                         .inlined = intern_clean(annotation, frame->function)};
    AUTO_FREE char *text =
        source_files_get_line(&annotation->sources, object, frame->file, position.line);
    position.text = string_pool_intern_text(&annotation->texts, text);
    return position;
}

static void look_up_names(struct annotation *annotation)
{
    annotation->names_pending = false;
    name_function(annotation);
    for (size_t i = 0; i < arrlenu(annotation->items); i++) {
        struct annotation_item *item = &annotation->items[i];
        if (item->code.reference != INSTRUCTION_REFERENCE_NONE &&
            item->jump_to == ANNOTATION_NO_ITEM)
            name_target(annotation, item);
        item->source = find_source(annotation, item);
        arena_reset(&annotation->lookup_strings);
    }
}

static void sum_hits(struct annotation *annotation, const struct hit *hits,
                     const struct cpu_model *cpu)
{
    struct annotation_item *items = annotation->items;
    for (size_t i = 0; i < arrlenu(items); i++) {
        items[i].period = items[i].samples = 0;
        items[i].is_fused = i + 1 < arrlenu(items) && items[i + 1].code.condition &&
                            fusion_applies(cpu, &items[i].code, &items[i + 1].code);
    }
    annotation->period = annotation->samples = 0;
    for (size_t i = 0; items && i < arrlenu(hits); i++) {
        struct annotation_item *item =
            &items[annotation_find_item(annotation, hits[i].offset - annotation->range.start)];
        item->period += hits[i].period;
        item->samples += hits[i].samples;
        annotation->period += hits[i].period;
        annotation->samples += hits[i].samples;
    }
}

// The hits, in an stb_ds array. A range without a size takes the one that a late symbol table
// gives, and otherwise starts no later than its samples.
static struct hit *fit_range_to_hits(struct code_range *range, const struct profile *profile)
{
    AUTO_ARENA struct arena strings = {};
    struct lookup_symbol symbol = {};
    if (!range->size)
        object_find_symbol(range->object, range->start, &symbol, &strings);
    if (symbol.size && !symbol.is_lump) {
        range->start = symbol.start;
        range->size = symbol.size;
    }
    if (range->size)
        return hits_find_in_range(profile, range->object, range->start, range->size).hits;
    struct function_hits found = hits_find_in_function(profile, range->function);
    if (found.object != range->object)
        arrfree(found.hits);
    if (arrlenu(found.hits))
        range->start = MIN(range->start, found.hits[0].offset);
    return found.hits;
}

static void find_address(struct annotation *annotation)
{
    const struct code_range *range = &annotation->range;
    if (!object_offset_to_address(range->object, range->start, &annotation->address))
        annotation->address = range->start;
    if (object_get_info(range->object)->kind == OBJECT_JIT)
        annotation->generation = annotation->address & ~CODE_ADDRESS_MASK;
    annotation->address -= annotation->generation;
}

void annotation_update(struct annotation *annotation, const struct profile *profile)
{
    if (annotation->has_line_items) {
        name_function(annotation);
        source_lines_update(annotation, profile);
        return;
    }
    struct code_range *range = &annotation->range;
    AUTO_ARRAY struct hit *hits = fit_range_to_hits(range, profile);
    find_address(annotation);
    uint32_t version = object_get_version(range->object);
    bool is_first = !annotation->name;
    bool is_stale = is_first || annotation->names_pending || version != annotation->version;
    annotation->version = version;

    struct error error;
    if (is_first || (annotation->unavailable_reason && is_stale))
        annotation->unavailable_reason =
            decode_range(annotation, &error) ? nullptr : intern_clean(annotation, error.message);
    if (annotation->unavailable_reason)
        list_hits(annotation, hits);
    if (annotation->unavailable_reason || is_stale)
        look_up_names(annotation);
    sum_hits(annotation, hits, &profile->summary.run->cpu);
}

static int compare_periods(const void *left, const void *right, void *context)
{
    const struct annotation_item *items = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return COMPARE(items[b].total_period, items[a].total_period) ?: COMPARE(items[b].period, items[a].period) ?: COMPARE(a, b);
}

uint32_t *annotation_sort_by_period(const struct annotation *annotation)
{
    uint32_t *order = nullptr;
    for (uint32_t i = 0; i < arrlenu(annotation->items); i++)
        if (annotation->items[i].period > 0 || annotation->items[i].total_period > 0)
            arrput(order, i);
    if (order)
        qsort_r(order, arrlenu(order), sizeof *order, compare_periods, annotation->items);
    return order;
}

bool code_range_find_function(const struct profile *profile, identity function,
                              struct code_range *range)
{
    struct function_hits found = hits_find_in_function(profile, function);
    arrfree(found.hits);
    *range = (struct code_range){found.object, found.start, found.size, function};
    return found.object;
}

static bool find_import_range(const struct annotation_item *item, const struct profile *profile,
                              struct code_range *range)
{
    const char *suffix = item->target_name ? strchrnul(item->target_name, '@') : nullptr;
    if (!suffix || (!*suffix && item->code.reference == INSTRUCTION_REFERENCE_CODE))
        return false;
    AUTO_FREE char *name = alloc_substring(item->target_name, suffix - item->target_name);
    const struct function *function = hits_find_function(profile, name);
    return function && code_range_find_function(profile, function->id, range);
}

bool code_range_find_target(const struct annotation *annotation, const struct annotation_item *item,
                            const struct profile *profile, struct code_range *range,
                            uint64_t *offset)
{
    *offset = 0;
    if (find_import_range(item, profile, range))
        return true;
    struct object *object = annotation->range.object;
    file_offset target;
    struct lookup_symbol symbol;
    if (item->code.reference != INSTRUCTION_REFERENCE_CODE ||
        !object_address_to_offset(object, item->code.target + annotation->generation, &target))
        return false;
    AUTO_ARENA struct arena strings = {};
    object_find_symbol(object, target, &symbol, &strings);
    *range = (struct code_range){.object = object, .start = symbol.start, .size = symbol.size};
    *offset = target - symbol.start;
    return symbol.size;
}
