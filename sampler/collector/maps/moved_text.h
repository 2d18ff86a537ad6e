// Finds text that a process has copied to anonymous memory at the same address, to run it from huge
// pages. /proc/PID/maps shows it as anonymous code among the mappings of its file.
#pragma once

#include "base/arena.h"
#include "sampler/collector/maps/mapping.h"

// Anonymous code that may be the text of a file.
struct moved_text_candidate {
    run_address start, end;
    struct mapping_event anchor; // A mapping of that file, which gives its load address.
};

// The zero value with an `executable` is at the first line.
struct moved_text_scan {
    const char *executable;                  // The program's path, or nullptr.
    struct moved_text_candidate *candidates; // The result, as an stb_ds array.

    struct mapping_event header; // The first mapping of the latest file. Its inode is 0 if unknown.
    run_address file_end, file_code_end;  // Of that file's latest mapping, and executable mapping.
    struct moved_text_candidate *pending; // An stb_ds array of those that have no anchor yet.
    struct arena paths;
};

void moved_text_add_line(struct moved_text_scan *scan, const struct mapping_event *line);
void moved_text_deinit(struct moved_text_scan *scan);

// The mapping of `file`, the anchor's object, that the candidate replaced. False if there is none.
[[nodiscard]] bool moved_text_find_mapping(const struct moved_text_candidate *candidate,
                                           struct object *file, struct mapping_event *text);
