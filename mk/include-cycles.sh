#!/usr/bin/env bash
# include-cycles.sh [ROOT]: rejects include cycles between modules (NAME.c with NAME.h) and between
# directories. For each cycle it prints one #include for each edge.
set -euo pipefail
cd "${1:-$(dirname "$0")/..}"

grep -rnE --include='*.[ch]' '^#include "[a-z_]+/' base symbols agg sampler ui | sort | awk -F '[:"]' '
    function add_edge(kind, from, to) {
        if (from == to || (from, to) in location)
            return
        location[from, to] = $1 ":" $2 ": includes " $4
        if (!(from in edge_count))
            nodes[++node_count] = from
        kinds[from] = kind
        targets[from, ++edge_count[from]] = to
    }

    function strip_suffix(text, pattern) {
        sub(pattern, "", text)
        return text
    }

    function print_cycle(first, last,    i, names) {
        for (i = first; i <= last; i++)
            names = names path[i] " -> "
        print "include cycle between " kinds[path[first]] ": " names path[first]
        for (i = first; i <= last; i++)
            print "    " location[path[i], path[i < last ? i + 1 : first]]
        cycle_count++
    }

    # Depth-first search. An edge to a node on the current path closes a cycle.
    function visit_node(node, depth,    i) {
        if (path_index[node])
            print_cycle(path_index[node], depth - 1)
        if (is_visited[node]++)
            return
        path[depth] = node
        path_index[node] = depth
        for (i = 1; i <= edge_count[node]; i++)
            visit_node(targets[node, i], depth + 1)
        path_index[node] = 0
    }

    {
        add_edge("modules", strip_suffix($1, "[.][ch]$"), strip_suffix($4, "[.][ch]$"))
        add_edge("directories", strip_suffix($1, "[^/]*$"), strip_suffix($4, "[^/]*$"))
    }

    END {
        for (i = 1; i <= node_count; i++)
            visit_node(nodes[i], 1)
        exit cycle_count > 0
    }' >&2
