// The call tree of a .cpuprofile, in which each sample refers to a node.
#pragma once

#include "agg/formats/import/import.h"

#include <jansson.h>

typedef uint32_t cpuprofile_node_index;

// The samples of a node up to number `tick_end` were taken at the line of `frame`.
struct cpuprofile_line {
    uint64_t tick_end;
    struct frame frame;
};

struct cpuprofile_node {
    cpuprofile_node_index parent; // Or ID_NONE.
    bool is_root, is_idle;
    struct frame frame;            // At the first line of its function.
    struct cpuprofile_line *lines; // stb_ds array.
    uint64_t sample_count;         // Of the stacks that were built for it.
};

// The zero value is empty.
struct cpuprofile_nodes {
    struct identity_table ids;
    struct cpuprofile_node *nodes; // By index in `ids`.
};

void cpuprofile_nodes_deinit(struct cpuprofile_nodes *tree);

// Returns a description of the defect, or nullptr if `array` is valid.
const char *cpuprofile_nodes_read(struct cpuprofile_nodes *tree, struct import *import,
                                  const json_t *array);

// Returns ID_NONE unless `id` is that of a node.
cpuprofile_node_index cpuprofile_nodes_find(const struct cpuprofile_nodes *tree, const json_t *id);

// Sets the stb_ds array `*stack` for the next sample of a node, leaf first. It is empty for the
// root.
void cpuprofile_nodes_build_stack(struct cpuprofile_nodes *tree, cpuprofile_node_index leaf,
                                  struct frame **stack);
