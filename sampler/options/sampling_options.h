// The user's options for live sampling, as given on the command line.
#pragma once

#include "base/types.h"

#include <sys/types.h>

// The topic of the notice that the target or the command has exited.
#define SAMPLING_EXIT_TOPIC "exit"

// The strings are unparsed arguments, or nullptr. With none set, the target is the whole machine,
// or as much of it as the user may sample.
struct sampling_target {
    const char *pids; // Numbers or process names.
    const char *tids;
    const char *cpus;
    const char *user;
    const char *cgroup;
    pid_t command; // A child of ours that is waiting to exec. Sampling starts at the exec.
    const char *command_name;
    bool all; // -a: less than the whole machine is an error, and `command` only ends the run.
    bool no_inherit;
};

enum sampling_call_graph {
    SAMPLING_CALL_GRAPH_AUTO,
    SAMPLING_CALL_GRAPH_DWARF,
    SAMPLING_CALL_GRAPH_FP,
    SAMPLING_CALL_GRAPH_LBR,
    SAMPLING_CALL_GRAPH_NONE
};

struct sampling_event_request {
    const char *list;   // One -e or --pfm-events argument.
    const char *filter; // The --filter that follows it, or nullptr.
    bool pfm_only;
};

struct sampling_options {
    struct sampling_target target;
    struct sampling_event_request *events; // stb_ds array. If empty: cycles, or else cpu-clock.
    uint32_t frequency; // If this and `period` are 0, an adaptive default is used.
    uint64_t period;
    size_t ring_pages; // 0 for the default.
    enum sampling_call_graph call_graph;
    uint32_t stack_bytes; // 0 for the default.
    uint32_t max_stack;   // 0 for STACK_DEPTH_MAX.
    bool weights, memory;
    const char *branches; // A -j list, "any" for -b, or nullptr.
    bool no_bpf;
    bool idle;           // Keep the idle task's samples.
    bool parallelism;    // Record context switches, for the latency column.
    nanos refresh;       // The interval between signals to the sink. The first few are shorter.
    nanos duration;      // Of the run; 0 for no limit.
    size_t memory_limit; // For tasks, maps and unwind tables. Excludes the ring buffers.
};
