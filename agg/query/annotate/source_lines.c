#include "agg/query/annotate/source_lines.h"

#include "base/sort.h"
#include "base/text.h"
#include "symbols/object.h"

static constexpr uint32_t CONTEXT_LINE_COUNT = 3;
static constexpr uint32_t GAP_LINE_COUNT_MAX = 200;     // Longer runs without samples are left out.
static constexpr uint32_t DEFINITION_DISTANCE_MAX = 60; // Above the first sampled line.

struct line_sums {
    uint64_t line; // First, for sort_compare_keys.
    struct object *object;
    double period, samples, total_period;
};

// Several objects can hold the function: one for each user, container and merged profile.
static bool is_in_function(const struct annotation *annotation, struct frame frame,
                           struct arena *strings)
{
    if (frame.kind != FRAME_KIND_RUNTIME || !frame.object ||
        strcmp(frame_get_object_name(frame), object_get_info(annotation->range.object)->name) != 0)
        return false;
    struct lookup_symbol symbol, expected;
    arena_reset(strings);
    object_find_symbol(frame.object, frame.offset, &symbol, strings);
    object_find_symbol(annotation->range.object, annotation->range.start, &expected, strings);
    return strcmp(symbol.name ?: "", expected.name ?: "") == 0;
}

// An stb_ds array with an element for each frame of the function. A recursive stack counts for its
// innermost call.
static struct line_sums *sum_frames(struct annotation *annotation, const struct profile *profile)
{
    const struct snapshot *snapshot = profile->snapshot;
    struct line_sums *sums = nullptr;
    // Both hold an index plus one.
    AUTO_FREE uint32_t *sum_by_frame = ALLOC_ARRAY(uint32_t, snapshot->frame_count);
    AUTO_FREE uint32_t *sum_by_stack = ALLOC_BUFFER(uint32_t, snapshot->stack_count);
    for (frame_id id = 0; id < snapshot->frame_count; id++) {
        struct frame frame = snapshot->frames[id];
        if (!is_in_function(annotation, frame, &annotation->lookup_strings))
            continue;
        arrput(sums, ((struct line_sums){.line = (uint32_t)frame.offset, .object = frame.object}));
        sum_by_frame[id] = (uint32_t)arrlenu(sums);
    }
    for (stack_id stack = 0; stack < snapshot->stack_count; stack++) {
        struct stack_node node = snapshot->stacks[stack];
        sum_by_stack[stack] =
            sum_by_frame[node.frame] ?: (node.callers == ID_NONE ? 0 : sum_by_stack[node.callers]);
    }
    for (entry_id id = 0; sums && id < profile->entry_count; id++) {
        const struct profile_entry *entry = &profile->entries[id];
        stack_id stack = snapshot->cells[entry->cell].stack;
        if (entry->member || !sum_by_stack[stack])
            continue;
        struct line_sums *line = &sums[sum_by_stack[stack] - 1];
        line->total_period += entry->period;
        if (sum_by_frame[frame_mode_find_leaf(profile->scope.frames, snapshot, stack)]) {
            line->period += entry->period;
            line->samples += entry->samples;
        }
    }
    return sums;
}

// Files in different directories can share a name. Returns the object of the heaviest line.
static struct object *keep_heaviest_file(struct line_sums *sums, struct object *fallback)
{
    struct line_sums heaviest = {.object = fallback};
    for (size_t i = 0; i < arrlenu(sums); i++)
        heaviest = sums[i].total_period > heaviest.total_period ? sums[i] : heaviest;
    const char *path = object_get_info(heaviest.object)->path;
    for (size_t i = arrlenu(sums); i--;)
        if (sums[i].total_period <= 0 || strcmp(object_get_info(sums[i].object)->path, path) != 0)
            arrdelswap(sums, i);
    arrsort(sums, sort_compare_keys);
    return heaviest.object;
}

static void add_lines(struct annotation *annotation, struct object *object, uint32_t first,
                      uint32_t last)
{
    const char *path = object_get_info(object)->path;
    AUTO_FREE char *file = text_clean(path);
    if (arrlenu(annotation->items))
        first = MAX(first, arrlast(annotation->items).source.line + 1);
    for (uint64_t line = first; line <= last; line++) {
        AUTO_FREE char *text =
            source_files_get_indented_line(&annotation->sources, object, path, (uint32_t)line);
        struct annotation_source source = {
            string_pool_intern_text(&annotation->texts, file), (uint32_t)line,
            string_pool_intern_text(&annotation->texts, text), nullptr};
        arrput(annotation->items,
               ((struct annotation_item){
                   .offset = line, .jump_to = ANNOTATION_NO_ITEM, .source = source}));
    }
}

// The nearest line up to `line` that has the function's own name, or else a few lines above.
static uint32_t find_definition(struct annotation *annotation, struct object *object, uint32_t line)
{
    const char *name = annotation->name + strlen(annotation->name);
    while (name > annotation->name && !strchr(".#:\\", name[-1]))
        name--;
    for (uint32_t above = line; above && line - above < DEFINITION_DISTANCE_MAX; above--) {
        AUTO_FREE char *text = source_files_get_line(&annotation->sources, object,
                                                     object_get_info(object)->path, above);
        if (text && above < line && strstr(text, name))
            return above;
    }
    return line - MIN(line, CONTEXT_LINE_COUNT);
}

// Removes the lines after `last_line` from where the next definition starts: the first that is
// indented no more than the function's own, and is more than a closing `}` or `end`.
static void trim_context(struct annotation *annotation, uint32_t last_line)
{
    const char *definition = annotation->items[annotation_find_item(annotation, 1)].source.text;
    for (size_t i = annotation_find_item(annotation, last_line) + 1;
         definition && i < arrlenu(annotation->items); i++) {
        const char *text = annotation->items[i].source.text;
        size_t indentation = text ? strspn(text, " ") : 0;
        if (text && indentation <= strspn(definition, " "))
            arrsetlen(annotation->items, i + (strlen(text + indentation) <= strlen("end")));
    }
}

void source_lines_update(struct annotation *annotation, const struct profile *profile)
{
    AUTO_ARRAY struct line_sums *sums = sum_frames(annotation, profile);
    struct object *object = keep_heaviest_file(sums, annotation->range.object);
    const char *path = object_get_info(object)->path;
    uint32_t line_count = source_files_count_lines(&annotation->sources, object, path);
    AUTO_FREE char *file = text_clean(path);
    AUTO_FREE char *reason = alloc_printf(
        *path == '[' ? "%s has no source file" : "%s is not among the target's files", file);
    annotation->unavailable_reason =
        line_count ? nullptr : string_pool_intern_text(&annotation->texts, reason);

    arrclear(annotation->items);
    annotation->period = annotation->samples = annotation->total_period = 0;
    uint32_t previous = 0;
    for (size_t i = 0; i < arrlenu(sums); i++) {
        uint32_t line = (uint32_t)sums[i].line, first = line;
        if (line && line <= line_count)
            first = !previous ? find_definition(annotation, object, line)
                    : line - previous <= GAP_LINE_COUNT_MAX ? previous
                                                            : line - CONTEXT_LINE_COUNT;
        add_lines(annotation, object, line ? MAX(first, 1) : 0, line);
        struct annotation_item *item = &annotation->items[annotation_find_item(annotation, line)];
        item->period += sums[i].period;
        item->samples += sums[i].samples;
        item->total_period += sums[i].total_period;
        annotation->period += sums[i].period;
        annotation->samples += sums[i].samples;
        annotation->total_period += sums[i].total_period;
        if (line && line < line_count)
            add_lines(annotation, object, line + 1, MIN(line + CONTEXT_LINE_COUNT, line_count));
        previous = line;
    }
    if (previous)
        trim_context(annotation, previous);
}
