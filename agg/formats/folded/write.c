#include "agg/formats/folded/folded.h"
#include "agg/formats/folded/syntax.h"
#include "agg/query/call_tree/flame.h"
#include "base/arena.h"
#include "base/sort.h"

#include <inttypes.h>
#include <math.h>

static constexpr call_index PREFETCH_DISTANCE = 8;

static void append_text(char **line, const char *text, size_t length)
{
    if (length)
        memcpy(arraddnptr(*line, length), text, length);
}

static void append_escaped(char **line, char character)
{
    char escape[sizeof "\\xNN"];
    append_text(line, escape, sprintf(escape, "\\x%02x", (uint8_t)character));
}

static void append_name(char **line, const char *name)
{
    for (const char *end; (end = strchr(name, ';')); name = end + 1) {
        append_text(line, name, end - name);
        append_escaped(line, ';');
    }
    append_text(line, name, strlen(name));
}

static void append_frame(char **line, const char *name, const struct function *function)
{
    if (!function && strcmp(name, IMPORT_NO_COMMAND) == 0)
        return;
    if (!arrlenu(*line) && *name && strchr(FOLDED_ESCAPED, *name))
        append_escaped(line, *name++);
    append_name(line, name);
    if (function && function->has_source_file) {
        append_name(line, " (");
        append_name(line, function->dso);
        arrput(*line, ')');
    }
    if (function && function->in_kernel)
        append_text(line, FOLDED_KERNEL_SUFFIX, strlen(FOLDED_KERNEL_SUFFIX));
    arrput(*line, ';');
}

// Writes `period` divided by 10 to the power of `places`, without trailing zeros.
static void write_weight(FILE *stream, uint64_t period, int places)
{
    for (; places && period % 10 == 0; places--)
        period /= 10;
    char digits[DECIMAL_PLACES_MAX + sizeof "18446744073709551615"];
    int length = snprintf(digits, sizeof digits, "%0*" PRIu64, places + 1, period);
    fwrite(digits, 1, length - places, stream);
    if (places)
        fprintf(stream, ".%s", digits + length - places);
    fputc('\n', stream);
}

static void write_names(FILE *stream, const char *names, size_t length)
{
    bool ends_in_space = length && names[length - 1] == ' ';
    fwrite(names, 1, length - ends_in_space, stream);
    fputs(ends_in_space ? "\\x20 " : " ", stream);
}

// The tree orders siblings by function name. With their source files too, the order is the same
// whether or not a reader recognizes those.
static void sort_by_label(const struct call_tree *tree, call_index *siblings, size_t count)
{
    AUTO_ARENA struct arena strings = {};
    AUTO_FREE const char **labels = ALLOC_BUFFER(const char *, count);
    AUTO_FREE struct sort_item *order = ALLOC_BUFFER(struct sort_item, count);
    AUTO_FREE call_index *original =
        alloc_copy(siblings, count * sizeof *siblings, count * sizeof *siblings);
    for (uint32_t i = 0; i < count; i++) {
        const struct function *function = call_tree_get_function(tree, siblings[i]);
        AUTO_FREE char *label = function->has_source_file
                                    ? alloc_printf("%s (%s)", function->name, function->dso)
                                    : nullptr;
        labels[i] = label ? arena_copy_string(&strings, label, strlen(label)) : function->name;
        order[i] = (struct sort_item){0, i};
    }
    sort_by_text(order, count, labels);
    for (size_t i = 0; i < count; i++)
        siblings[i] = original[order[i].index];
}

// Pushes them so that they are popped in order.
static void push_children(const struct call_tree *tree, call_index parent, call_index **pending)
{
    size_t first = arrlenu(*pending);
    bool has_source_files = false;
    for (call_index child = call_tree_get_first_child(tree, parent); child;
         child = call_tree_get_next_sibling(tree, child)) {
        const struct function *function = call_tree_get_function(tree, child);
        has_source_files |= function && function->has_source_file;
        arrput(*pending, child);
    }
    size_t end = arrlenu(*pending);
    if (has_source_files && end - first > 1)
        sort_by_label(tree, *pending + first, end - first);
    for (; first + 1 < end; first++, end--) {
        call_index child = (*pending)[first];
        (*pending)[first] = (*pending)[end - 1];
        (*pending)[end - 1] = child;
    }
}

void folded_write(FILE *stream, const struct grouped_call_tree *commands)
{
    struct call_tree tree = flame_tree_build(commands, nullptr, CALL_DIRECTION_CALLEES, nullptr);
    int decimal_places = profile_get_event(commands->grouping->profile)->decimal_places;
    AUTO_ARRAY char *line = nullptr; // The path to the node, with a semicolon after each name.
    AUTO_ARRAY size_t *length_by_depth = nullptr;
    AUTO_ARRAY call_index *pending = nullptr;
    arrput(length_by_depth, 0);
    push_children(&tree, 0, &pending);
    while (arrlenu(pending) && !ferror(stream)) {
        call_index index = arrpop(pending);
        const struct call_tree_node *node = &tree.nodes[index];
        call_index later = MIN(index + PREFETCH_DISTANCE, tree.count - 1);
        __builtin_prefetch(tree.details[later].name);
        __builtin_prefetch(call_tree_get_function(&tree, later));
        arrsetlen(length_by_depth, node->depth);
        arrsetlen(line, arrlast(length_by_depth));
        append_frame(&line, tree.details[index].name, call_tree_get_function(&tree, index));
        arrput(length_by_depth, arrlenu(line));
        // A decayed weight is a fraction, and one that rounds to nothing has no line.
        if (node->self > 0.5 && arrlenu(line)) {
            write_names(stream, line, arrlenu(line) - 1);
            write_weight(stream, (uint64_t)nearbyint(node->self), decimal_places);
        }
        push_children(&tree, index, &pending);
    }
    call_tree_deinit(&tree);
}
