// The kernel's tracepoints, from tracefs, with their formats parsed by libtraceevent.
#pragma once

#include "sampler/event_spec/event_spec.h"

// Initialize `kernel` and zero the rest. tracefs is opened on first use.
struct tracepoints {
    const struct kernel_ops *kernel;
    struct tep_handle *formats; // Owns each event's `tracepoint`.
    int directory;
};

void tracepoints_deinit(struct tracepoints *tracepoints);
bool tracepoints_open(struct tracepoints *tracepoints, struct error *error);

// The names, "system:event", that match a pattern of that form: an stb_ds array of strings.
char **tracepoints_match_names(struct tracepoints *tracepoints, const char *pattern);

bool tracepoints_encode_event(struct tracepoints *tracepoints, const char *name,
                              struct event_spec *event, struct error *error);
void tracepoints_visit_events(struct tracepoints *tracepoints, struct event_visitor *visitor);
