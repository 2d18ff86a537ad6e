#include "agg/formats/perf_script/stack.h"

#include <fnmatch.h>

// On x86-64, also with five-level paging, and on aarch64.
static constexpr run_address KERNEL_START = 0xff00'0000'0000'0000;

void perf_script_stack_deinit(struct perf_script_stack *stack)
{
    arrfree(stack->entries);
    arrfree(stack->frames);
    arena_deinit(&stack->strings);
}

void perf_script_stack_clear(struct perf_script_stack *stack)
{
    arrclear(stack->entries);
    arena_reset(&stack->strings);
    stack->has_overflowed = false;
}

static const char *copy_text(struct perf_script_stack *stack, struct text_span text)
{
    return text.length ? arena_copy_string(&stack->strings, text.text, text.length) : nullptr;
}

void perf_script_stack_push(struct perf_script_stack *stack, const struct perf_script_frame *frame)
{
    stack->has_overflowed = arrlenu(stack->entries) > STACK_DEPTH_MAX;
    if (stack->has_overflowed)
        return;
    struct perf_script_entry entry = {frame->address, copy_text(stack, frame->symbol),
                                      copy_text(stack, frame->object),
                                      .is_inlined = frame->is_inlined};
    arrput(stack->entries, entry);
}

// Without line information, perf prints "??:0" or "OBJECT[ADDRESS]".
bool perf_script_stack_set_source(struct perf_script_stack *stack, struct text_span source)
{
    if (!arrlenu(stack->entries) || stack->has_overflowed)
        return stack->has_overflowed;
    struct perf_script_entry *entry = &arrlast(stack->entries);
    if (text_span_ends_with(source, " (inlined)")) {
        source.length -= strlen(" (inlined)");
        entry->is_inlined = true;
    }
    const char *colon = text_span_find_last(source, ":");
    if (!colon)
        return true;
    struct text_span number = {colon + 1, source.text + source.length - colon - 1};
    uint64_t line = text_span_take_decimal(&number);
    if (line && line <= UINT32_MAX) {
        entry->file = copy_text(stack, (struct text_span){source.text, colon - source.text});
        entry->line = (uint32_t)line;
    }
    return true;
}

// Objects are named as in perf.data.
static struct object *intern_object(struct import *import, const char *path, run_address address)
{
    path = path ?: IMPORT_UNKNOWN;
    bool is_module = strstr(path, ".ko") && address >= KERNEL_START;
    bool is_kernel = strncmp(path, "[kernel.", strlen("[kernel.")) == 0 ||
                     (address >= KERNEL_START && !is_module &&
                      (*path != '[' || strcmp(path, IMPORT_UNKNOWN) == 0));
    if (is_kernel)
        path = IMPORT_KERNEL;
    else if (strncmp(path, "/tmp/perf-", strlen("/tmp/perf-")) == 0 &&
             fnmatch("*[0-9].map", path, 0) == 0)
        path = "[jit]";
    return import_intern_object(import, path, is_kernel || address >= KERNEL_START);
}

static struct frame intern_frame(struct import *import, struct object *object,
                                 const struct perf_script_entry *entry)
{
    if (!entry->symbol)
        return import_define_unnamed(object, entry->address, false);
    // The text does not say where an unnamed function starts, so it cannot have a row of its own.
    if (strcmp(entry->symbol, IMPORT_UNKNOWN) == 0)
        return import_define_unnamed(object, 0, true);
    return import_intern_frame(import, object, entry->symbol, entry->file, entry->line);
}

void perf_script_stack_resolve(struct perf_script_stack *stack, struct import *import)
{
    size_t depth = arrlenu(stack->entries);
    arrsetlen(stack->frames, depth);
    struct object *object = nullptr;
    for (size_t i = depth; i--;) {
        const struct perf_script_entry *entry = &stack->entries[i];
        // An inlined function is in the object of the next frame, if that has the same address.
        if (!object || !entry->is_inlined || entry->address != entry[1].address)
            object = intern_object(import, entry->object, entry->address);
        stack->frames[i] = intern_frame(import, object, entry);
    }
    if (!depth)
        arrput(stack->frames, import_get_no_stack_frame(import));
}
