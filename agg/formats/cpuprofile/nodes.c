#include "agg/formats/cpuprofile/nodes.h"

#include "base/file_url.h"
#include "base/sort.h"

// V8 keeps the 255 frames nearest the leaf, drops any that it cannot name, and attaches the rest to
// the root without a marker.
static constexpr size_t TRUNCATED_DEPTH_MIN = 250;

// A name is hashed once for each of its lines, and a "data:" URL holds a whole script.
static constexpr size_t TEXT_LENGTH_MAX = 4096;

// A prime above any node's number of samples, so that its multiples permute them.
static constexpr uint64_t TICK_STRIDE = 2654435761;

void cpuprofile_nodes_deinit(struct cpuprofile_nodes *tree)
{
    for (size_t i = 0; i < arrlenu(tree->nodes); i++)
        arrfree(tree->nodes[i].lines);
    arrfree(tree->nodes);
    identity_table_deinit(&tree->ids);
}

// The member `key` plus `addend`, or 0 if that is absent or out of range.
static uint32_t get_number(const json_t *object, const char *key, int addend)
{
    const json_t *member = json_object_get(object, key);
    json_int_t number = json_integer_value(member);
    return member && number >= 0 && number < UINT32_MAX ? (uint32_t)number + addend : 0;
}

// The caller frees the result, which is empty if the member `key` is absent.
static char *copy_text(const json_t *object, const char *key)
{
    return alloc_substring(json_string_value(json_object_get(object, key)) ?: "", TEXT_LENGTH_MAX);
}

static struct cpuprofile_node read_node(struct import *import, const json_t *object)
{
    const json_t *call_frame = json_object_get(object, "callFrame");
    AUTO_FREE char *function = copy_text(call_frame, "functionName");
    AUTO_FREE char *file = copy_text(call_frame, "url");
    file_url_convert_to_path(file);
    // These two count from 0, and the lines of positionTicks from 1.
    uint32_t line = get_number(call_frame, "lineNumber", 1);
    uint32_t column = get_number(call_frame, "columnNumber", 1);
    char anonymous[sizeof "(anonymous:4294967295:4294967295)"] = "(anonymous)";
    if (line)
        snprintf(anonymous, sizeof anonymous, "(anonymous:%u:%u)", line, column);
    const char *name = *function ? function : anonymous;

    struct cpuprofile_node node = {
        .parent = ID_NONE,
        .is_root = !*file && strcmp(name, "(root)") == 0,
        .is_idle = !*file && strcmp(name, "(idle)") == 0,
        .frame =
            source_objects_get_frame(&import->sources, LANGUAGE_NODE, nullptr, name, file, line),
    };
    const json_t *positions = json_object_get(object, "positionTicks");
    uint64_t tick_end = 0;
    for (size_t i = 0; i < json_array_size(positions); i++) {
        const json_t *position = json_array_get(positions, i);
        tick_end += get_number(position, "ticks", 0);
        if (tick_end)
            arrput(node.lines, ((struct cpuprofile_line){
                                   tick_end, source_objects_get_frame(
                                                 &import->sources, LANGUAGE_NODE, nullptr, name,
                                                 file, get_number(position, "line", 0))}));
    }
    return node;
}

cpuprofile_node_index cpuprofile_nodes_find(const struct cpuprofile_nodes *tree, const json_t *id)
{
    return json_is_integer(id) ? identity_table_find(&tree->ids, json_integer_value(id)) : ID_NONE;
}

// A node lists its children or, in some producers' files, names its parent.
static bool link_node(struct cpuprofile_nodes *tree, cpuprofile_node_index index,
                      const json_t *object)
{
    const json_t *children = json_object_get(object, "children");
    for (size_t i = 0; i < json_array_size(children); i++) {
        cpuprofile_node_index child = cpuprofile_nodes_find(tree, json_array_get(children, i));
        if (child == ID_NONE)
            return false;
        tree->nodes[child].parent = index;
    }
    const json_t *parent = json_object_get(object, "parent");
    if (parent)
        tree->nodes[index].parent = cpuprofile_nodes_find(tree, parent);
    return !parent || tree->nodes[index].parent != ID_NONE;
}

// Each walk towards the root ends at the first node that an earlier one has visited.
static bool has_cycle(const struct cpuprofile_nodes *tree)
{
    size_t count = arrlenu(tree->nodes);
    AUTO_FREE uint32_t *walk_by_node = ALLOC_ARRAY(uint32_t, count);
    for (uint32_t walk = 1; walk <= count; walk++) {
        cpuprofile_node_index index = walk - 1;
        for (; index != ID_NONE && !walk_by_node[index]; index = tree->nodes[index].parent)
            walk_by_node[index] = walk;
        if (index != ID_NONE && walk_by_node[index] == walk)
            return true;
    }
    return false;
}

const char *cpuprofile_nodes_read(struct cpuprofile_nodes *tree, struct import *import,
                                  const json_t *array)
{
    for (size_t i = 0; i < json_array_size(array); i++) {
        const json_t *object = json_array_get(array, i), *id = json_object_get(object, "id");
        if (!json_is_integer(id) || identity_table_intern(&tree->ids, json_integer_value(id)) != i)
            return "a missing or duplicate node id";
        if (!json_is_object(json_object_get(object, "callFrame")))
            return "a node without a callFrame";
        arrput(tree->nodes, read_node(import, object));
    }
    for (cpuprofile_node_index i = 0; i < arrlenu(tree->nodes); i++)
        if (!link_node(tree, i, json_array_get(array, i)))
            return "a reference to a missing node";
    return has_cycle(tree) ? "a cycle of nodes" : nullptr;
}

// The file counts a node's samples by line, and does not say which sample was at which. The counts
// are reproduced in an order that is independent of time.
static struct frame take_leaf_frame(struct cpuprofile_node *node)
{
    if (!node->lines)
        return node->frame;
    uint64_t tick = node->sample_count++ * TICK_STRIDE % arrlast(node->lines).tick_end;
    return node->lines[SORT_UPPER_BOUND(node->lines, tick)].frame;
}

void cpuprofile_nodes_build_stack(struct cpuprofile_nodes *tree, cpuprofile_node_index leaf,
                                  struct frame **stack)
{
    arrclear(*stack);
    for (cpuprofile_node_index index = leaf;
         index != ID_NONE && !tree->nodes[index].is_root && arrlenu(*stack) <= STACK_DEPTH_MAX;
         index = tree->nodes[index].parent)
        arrput(*stack,
               index == leaf ? take_leaf_frame(&tree->nodes[index]) : tree->nodes[index].frame);
    if (arrlenu(*stack) >= TRUNCATED_DEPTH_MIN)
        arrput(*stack, FRAME_TRUNCATED);
}
