// Parses the user's event lists: names, modifiers and groups.
#pragma once

#include "sampler/event_spec/tracepoints.h"
#include "sampler/options/sampling_options.h"

struct event_spec_list {
    struct event_spec *events; // stb_ds array.
    struct tracepoints tracepoints;
};

// If `options` names no event, adds the default. Call event_parser_free_list even after a failure.
[[nodiscard]] bool event_parser_parse(struct event_spec_list *list,
                                      const struct sampling_options *options,
                                      const struct kernel_ops *kernel, struct error *error);
void event_parser_free_list(struct event_spec_list *list);
