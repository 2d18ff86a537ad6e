// The names of one process's generated code: its own JIT object, and for code that it inherited by
// fork, those of its ancestors. Reference-counted. Not thread-safe.
#pragma once

#include "agg/frame.h"
#include "sampler/collector/maps/context.h"
#include "sampler/collector/maps/regions.h"

// `executable` is the path of the process's program, or nullptr.
struct jit_source *jit_source_create(struct maps_context *context, pid_t pid,
                                     const char *executable);
struct jit_source *jit_source_fork(struct jit_source *parent, pid_t pid, nanos time);

// For when the process exits or execs. Its children may still use the source. Takes nullptr.
void jit_source_release(struct jit_source *source);

struct object *jit_source_get_object(struct jit_source *source); // The process's own. Borrowed.

// `region` is the anonymous one that contains `address`.
struct frame jit_source_get_frame(struct jit_source *source, const struct region *region,
                                  run_address address, nanos time);
