#include "agg/query/call_tree/flame.h"

#include "base/sort.h"

#include <math.h>

static constexpr call_index PREFETCH_DISTANCE = 8;

// The profile's tree, or the baseline's.
struct flame_source {
    const struct grouped_call_tree *grouped;
    struct call_label *commands; // By group.
    struct call_label *frames;   // By location. Far smaller than the functions, for the cache.
    bool *precedes_match;        // By node, or nullptr. See find_nodes_before_match.
    double comparison_factor;    // Negative for the baseline.
};

// A source's node, with the period of the stacks that reach it along the flame graph's path.
struct flame_cursor {
    double period;
    call_index node : 31;
    bool is_baseline : 1;
    location_id location; // The node's.
};

// Each node of the flame graph merges the cursors that have its name. Their successors are grouped
// by name in turn, which gives the nodes in preorder.
struct flame_builder {
    struct flame_source sources[2]; // By is_baseline.
    enum call_direction direction;
    const struct flame_focus *focus; // Or nullptr.
    struct call_tree tree;
    // These stb_ds arrays are stacks, with a range for each ancestor of the node being added.
    struct flame_cursor *cursors;
    struct sort_item *by_name; // In parallel with `cursors`: their name ids and indexes, sorted.
    struct sort_item *runs;    // Where each name starts in `by_name`.
    const char **names;        // In parallel with `cursors`.
    const char **run_names;    // In parallel with `by_name`, where a run starts.
};

// By group. To free.
static struct call_label *list_commands(const struct grouping *commands)
{
    const struct profile *profile = commands->profile;
    struct call_label *labels = ALLOC_TABLE(struct call_label, commands->count);
    struct key_context context = profile_get_key_context(profile, nullptr);
    for (group_id group = 0; group < commands->count; group++) {
        const struct profile_entry *entry = &profile->entries[commands->heaviest[group]];
        struct key_value command =
            key_get_sample_value(&context, KEY_COMM, entry->cell, entry->path);
        // The complement differs from the id of a function with the same name.
        labels[group] = (struct call_label){~command.id, command.text ?: "[unknown]", ID_NONE};
    }
    return labels;
}

// By node, whether its own name contains `text`. To free.
static bool *match_nodes(const struct grouped_call_tree *source, const char *text)
{
    const struct call_tree *tree = &source->tree;
    const struct symbolized_stacks *stacks = tree->stacks;
    AUTO_FREE bool *function_matches = ALLOC_BUFFER(bool, stacks->function_count);
    for (function_id id = 0; id < stacks->function_count; id++)
        function_matches[id] = strcasestr(stacks->functions[id].name, text);
    bool *matches = ALLOC_TABLE(bool, tree->count);
    for (call_index node = 0; node < tree->count; node++) {
        location_id location = tree->nodes[node].location;
        matches[node] =
            location != ID_NONE && function_matches[stacks->locations[location].function];
    }
    AUTO_FREE struct call_label *commands = list_commands(source->grouping);
    for (group_id group = 0; group < source->grouping->count; group++)
        matches[source->node_by_group[group]] = strcasestr(commands[group].name, text);
    return matches;
}

double flame_sum_matches(const struct grouped_call_tree *commands, const char *text)
{
    const struct call_tree_node *nodes = commands->tree.nodes;
    AUTO_FREE bool *matches = match_nodes(commands, text);
    double period = 0;
    for (call_index node = 0; node < commands->tree.count;) {
        period += matches[node] ? nodes[node].total : 0;
        node = matches[node] ? nodes[node].end : node + 1;
    }
    return period;
}

// By node, whether `text` matches one that follows it in `direction`. To free.
static bool *find_nodes_before_match(const struct grouped_call_tree *source, const char *text,
                                     enum call_direction direction)
{
    const struct call_tree *tree = &source->tree;
    AUTO_FREE bool *matches = match_nodes(source, text);
    bool *precedes = ALLOC_ZEROED_TABLE(bool, tree->count);
    for (call_index i = 1; i < tree->count; i++) {
        call_index node = direction == CALL_DIRECTION_CALLERS ? i : tree->count - i;
        call_index parent = tree->nodes[node].parent;
        if (direction == CALL_DIRECTION_CALLERS)
            precedes[node] = precedes[parent] || matches[parent];
        else
            precedes[parent] |= precedes[node] || matches[node];
    }
    return precedes;
}

static int compare_indexes(const void *left, const void *right)
{
    return COMPARE(*(const call_index *)left, *(const call_index *)right);
}

static struct call_label get_label(const struct flame_builder *builder, struct flame_cursor cursor)
{
    const struct flame_source *source = &builder->sources[cursor.is_baseline];
    const struct grouped_call_tree *grouped = source->grouped;
    if (cursor.location != ID_NONE)
        return source->frames[cursor.location];
    const call_index *group = bsearch(&(call_index){cursor.node}, grouped->node_by_group,
                                      grouped->grouping->count, sizeof *group, compare_indexes);
    return source->commands[group - grouped->node_by_group];
}

static void prefetch_label(const struct flame_builder *builder, struct flame_cursor cursor)
{
    if (cursor.location != ID_NONE)
        __builtin_prefetch(&builder->sources[cursor.is_baseline].frames[cursor.location]);
}

// add_children fills in its key.
static void push_cursor(struct flame_builder *builder, double period, call_index node,
                        bool is_baseline)
{
    if (period <= 0)
        return;
    location_id location = builder->sources[is_baseline].grouped->tree.nodes[node].location;
    struct flame_cursor cursor = {period, node, is_baseline, location};
    arrput(builder->by_name, ((struct sort_item){0, (uint32_t)arrlenu(builder->cursors)}));
    arrput(builder->cursors, cursor);
}

// A node's first descendants follow it, and their labels lie far apart.
static void prefetch_labels(const struct flame_source *source, call_index node)
{
    const struct call_tree_node *nodes = source->grouped->tree.nodes;
    for (call_index at = node + 2; at < MIN(node + PREFETCH_DISTANCE, nodes[node].end); at++)
        if (nodes[at].location != ID_NONE)
            __builtin_prefetch(&source->frames[nodes[at].location]);
}

// Returns the period of the stacks that end at the cursor instead.
static double push_successors(struct flame_builder *builder, struct flame_cursor cursor)
{
    const struct call_tree *source = &builder->sources[cursor.is_baseline].grouped->tree;
    const struct call_tree_node *nodes = source->nodes, *node = &nodes[cursor.node];
    if (builder->direction == CALL_DIRECTION_CALLEES) {
        prefetch_labels(&builder->sources[cursor.is_baseline], cursor.node);
        for (call_index child = cursor.node + 1; child < node->end; child = nodes[child].end)
            push_cursor(builder, nodes[child].total, child, cursor.is_baseline);
        return node->self;
    }
    for (call_index leaf = 1; !cursor.node && leaf < source->count; leaf++)
        push_cursor(builder, nodes[leaf].self, leaf, cursor.is_baseline);
    if (node->location != ID_NONE)
        push_cursor(builder, cursor.period, node->parent, cursor.is_baseline);
    return node->depth == 1 ? cursor.period : 0;
}

// Whether the node's descendants are included.
static bool is_in_focus(const struct flame_builder *builder, const struct call_tree_node *node,
                        identity id)
{
    const struct flame_focus *focus = builder->focus;
    if (!focus || !node->depth ||
        (node->depth < focus->path_length && focus->path[node->depth] == id))
        return true;
    return node->depth > focus->zoom_depth &&
           node->total >= focus->min_share * builder->tree.nodes[0].total;
}

static void add_children(struct flame_builder *builder, call_index parent, size_t first);

// Adds the node for the cursors at `first` up to `end` in `by_name`, with its descendants. What
// only the baseline has gets no node.
static void add_node(struct flame_builder *builder, struct call_tree_node node,
                     struct call_tree_details details, size_t first, size_t end)
{
    bool precedes_match = false, has_successors = false;
    for (size_t i = first; i < end; i++) {
        struct flame_cursor cursor = builder->cursors[builder->by_name[i].index];
        const struct flame_source *source = &builder->sources[cursor.is_baseline];
        details.change += cursor.period * source->comparison_factor;
        if (cursor.is_baseline)
            continue;
        node.total += cursor.period;
        precedes_match |= source->precedes_match && source->precedes_match[cursor.node];
        has_successors |= builder->direction == CALL_DIRECTION_CALLEES
                              ? call_tree_get_first_child(&source->grouped->tree, cursor.node) != 0
                              : node.location != ID_NONE || !node.depth;
    }
    if (node.depth && node.total <= 0)
        return;
    size_t first_successor = arrlenu(builder->cursors);
    bool descends = has_successors && (precedes_match || is_in_focus(builder, &node, details.id));
    node.is_collapsed = has_successors && !descends;
    node.self = descends ? 0 : node.total;
    for (size_t i = first; descends && i < end; i++) {
        struct flame_cursor cursor = builder->cursors[builder->by_name[i].index];
        node.self += push_successors(builder, cursor) * !cursor.is_baseline;
    }
    call_index index = builder->tree.count++;
    arrput(builder->tree.nodes, node);
    arrput(builder->tree.details, details);
    add_children(builder, index, first_successor);
    builder->tree.nodes[index].end = builder->tree.count;
}

// Sorts the cursors from `first` on by name id, and pushes a run for each name, in text order.
static void push_runs(struct flame_builder *builder, size_t first)
{
    size_t end = arrlenu(builder->cursors), first_run = arrlenu(builder->runs);
    arrsetlen(builder->names, end);
    for (size_t at = first; at < end; at++) {
        prefetch_label(builder, builder->cursors[MIN(at + 2 * PREFETCH_DISTANCE, end - 1)]);
        struct call_label label = get_label(builder, builder->cursors[at]);
        builder->by_name[at].key = label.name_id;
        builder->names[at] = label.name;
    }
    sort_by_key(builder->by_name + first, end - first);
    arrsetlen(builder->run_names, end);
    for (size_t at = first; at < end; at += sort_run_length(builder->by_name + at, end - at)) {
        builder->run_names[at] = builder->names[builder->by_name[at].index];
        arrput(builder->runs, ((struct sort_item){0, (uint32_t)at}));
    }
    sort_by_text(builder->runs + first_run, arrlenu(builder->runs) - first_run, builder->run_names);
}

// Adds a child for each name among the cursors from `first` on, and pops those.
static void add_children(struct flame_builder *builder, call_index parent, size_t first)
{
    size_t end = arrlenu(builder->cursors), first_run = arrlenu(builder->runs);
    if (first == end)
        return;
    push_runs(builder, first);
    for (size_t run = first_run, end_run = arrlenu(builder->runs); run < end_run; run++) {
        if (run + 2 * PREFETCH_DISTANCE < end_run) {
            size_t later = builder->runs[run + 2 * PREFETCH_DISTANCE].index;
            __builtin_prefetch(&builder->by_name[later]);
            __builtin_prefetch((const void *)&builder->run_names[later]);
            later = builder->runs[run + PREFETCH_DISTANCE].index;
            __builtin_prefetch(&builder->cursors[builder->by_name[later].index]);
        }
        size_t at = builder->runs[run].index;
        // The sort is stable, so the profile's cursors come before the baseline's.
        struct sort_item item = builder->by_name[at];
        struct call_tree_node node = {.location = builder->cursors[item.index].location,
                                      .parent = parent,
                                      .depth = builder->tree.nodes[parent].depth + 1};
        identity id = identity_join(builder->tree.details[parent].id, item.key);
        add_node(builder, node, (struct call_tree_details){id, builder->run_names[at], 0}, at,
                 at + sort_run_length(builder->by_name + at, end - at));
    }
    arrsetlen(builder->runs, first_run);
    arrsetlen(builder->by_name, first);
    arrsetlen(builder->cursors, first);
}

// The heaviest command of `source` that `other` lacks, or nullptr.
static struct call_label *find_unmatched_command(const struct flame_source *source,
                                                 const struct flame_source *other)
{
    struct identity_table other_ids = {};
    for (group_id group = 0; group < other->grouped->grouping->count; group++)
        identity_table_intern(&other_ids, other->commands[group].name_id);
    struct call_label *heaviest = nullptr;
    double max_period = 0;
    for (group_id group = 0; group < source->grouped->grouping->count; group++) {
        struct call_label *label = &source->commands[group];
        double period = source->grouped->tree.nodes[source->grouped->node_by_group[group]].total;
        if (identity_table_find(&other_ids, label->name_id) == ID_NONE &&
            (period > max_period ||
             (heaviest && period == max_period && strcmp(label->name, heaviest->name) < 0))) {
            heaviest = label;
            max_period = period;
        }
    }
    identity_table_deinit(&other_ids);
    return heaviest;
}

static void add_source(struct flame_builder *builder, const struct grouped_call_tree *grouped,
                       bool is_baseline, double comparison_factor)
{
    const struct symbolized_stacks *stacks = grouped->tree.stacks;
    struct call_label *frames = ALLOC_TABLE(struct call_label, stacks->location_count);
    for (location_id location = 0; location < stacks->location_count; location++)
        frames[location] = call_label_from_location(stacks, location);
    builder->sources[is_baseline] = (struct flame_source){grouped, list_commands(grouped->grouping),
                                                          frames, nullptr, comparison_factor};
    arrput(builder->by_name, ((struct sort_item){0, is_baseline}));
    arrput(builder->cursors,
           ((struct flame_cursor){grouped->tree.nodes[0].total, 0, is_baseline, ID_NONE}));
}

struct call_tree flame_tree_build(const struct grouped_call_tree *commands,
                                  const struct grouped_call_tree *baseline,
                                  enum call_direction direction, const struct flame_focus *focus)
{
    struct flame_builder builder = {
        .direction = direction, .focus = focus, .tree.stacks = commands->tree.stacks};
    struct flame_source *sources = builder.sources;
    const struct profile *new = commands->grouping->profile;
    const struct profile *old = baseline ? baseline->grouping->profile : nullptr;
    add_source(&builder, commands, false, old ? profile_get_comparison_factor(new, old) : NAN);
    if (focus && focus->search)
        sources[0].precedes_match = find_nodes_before_match(commands, focus->search, direction);
    if (baseline) {
        add_source(&builder, baseline, true, -profile_get_comparison_factor(old, new));
        // Two builds often differ in their command's name, so the heaviest unmatched ones are
        // paired.
        const struct call_label *new_name = find_unmatched_command(&sources[0], &sources[1]);
        struct call_label *old_name = find_unmatched_command(&sources[1], &sources[0]);
        if (new_name && old_name)
            old_name->name_id = new_name->name_id;
    }
    if (!focus) {
        arrsetcap(builder.tree.nodes, commands->tree.count);
        arrsetcap(builder.tree.details, commands->tree.count);
    }
    add_node(&builder, (struct call_tree_node){.location = ID_NONE},
             (struct call_tree_details){1, "all", 0}, 0, arrlenu(builder.cursors));
    free(sources[0].precedes_match);
    for (size_t i = 0; i < countof(builder.sources); i++) {
        free(sources[i].commands);
        free(sources[i].frames);
    }
    arrfree(builder.cursors);
    arrfree(builder.by_name);
    arrfree(builder.runs);
    arrfree(builder.names);
    arrfree(builder.run_names);
    return builder.tree;
}
