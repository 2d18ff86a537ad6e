// Turns perf records, from ring buffers or perf.data, into samples in the histogram: it decodes
// them, tracks tasks and their mappings, and unwinds stacks. Not thread-safe.
#pragma once

#include "agg/sink.h"
#include "sampler/collector/calibrator.h"
#include "sampler/collector/records/stream.h"
#include "sampler/collector/tasks/task.h"

struct collector_options {
    const struct process_info_provider *process_info;
    const struct runtime_ops *const *runtimes; // Ends with nullptr. nullptr for runtime_table.
    struct bpf_session *bpf;                   // nullptr if samples have no captures.
    enum machine machine;                      // Of the registers in samples.
    bool keep_idle;
    bool parallelism;
    bool keep_exited_tasks; // Their samples may come long after their exit.
    uint32_t max_stack;     // 0 for STACK_DEPTH_MAX.
    size_t memory_limit;
    struct task_filter filter;
    const pid_t *target_pids; // stb_ds array: the processes whose executable --syms FILE names.
};

// `sink`, and all that `options` points to, outlive the collector.
struct collector *collector_create(const struct collector_options *options,
                                   const struct sink *sink);
void collector_destroy(struct collector *collector);

stream_index collector_add_stream(struct collector *collector, const struct stream *stream);

// Records that carry the kernel's `id` belong to the stream. With one stream, no id is needed.
void collector_add_id(struct collector *collector, stream_index stream, uint64_t id);

// A record's time, for ordering, or 0 if it has none. `record` has record->size readable bytes.
nanos collector_get_record_time(const struct collector *collector,
                                const struct perf_event_header *record);

// Handles one record, in time order. The record is validated, and not referenced afterwards.
void collector_handle_record(struct collector *collector, const struct perf_event_header *record);

// The same for a sample, with what the BPF program captured for it. That is aligned to 8 bytes.
void collector_handle_sample(struct collector *collector, const struct perf_event_header *record,
                             struct bytes capture);

// Call it before each drain of the rings: JIT maps are reread at most once a drain.
void collector_begin_drain(struct collector *collector);

// Prepares the capture of the interpreters that were mapped in the drain, or are targets.
// Returns whether some have not started yet, and need another call soon.
bool collector_prepare_interpreters(struct collector *collector, nanos time);

// The highest since the last call.
enum runtime_activity collector_take_runtime_activity(struct collector *collector);

// Adds a measurement for the open slice.
void collector_add_timing(struct collector *collector, const struct calibrator_timing *timing);

// Emits ongoing waits, adds the losses and throttling seen in records to `counts`, and closes the
// histogram's slice at `time`. It sets `counts.cpu_time`. `counts.lost` is loss that no record
// reported.
void collector_close_slice(struct collector *collector, nanos time, struct interval_counts counts);

// Reads the maps of `target_pids` now, as they may exit before their samples are drained.
void collector_read_targets(struct collector *collector, nanos time);

// Substitutes for the records of an exec that the events missed. Does nothing and returns false
// unless the last record of `pid` was its exit.
bool collector_handle_exec(struct collector *collector, pid_t pid, const char *name, nanos time);

// The target's live processes that records have mentioned: a sorted stb_ds array with duplicates.
pid_t *collector_list_processes(const struct collector *collector);

// Starts waits at `time` for the threads of `pid` that are already blocked; -1 means all processes
// that match the filter. `event` is that of an enabled STREAM_WAITS stream. Needs
// process_info_procfs.
void collector_adopt_waits(struct collector *collector, event_index event, pid_t pid, nanos time);

// Ends the event's waits and its STREAM_WAITS streams at `time`. Call it before the last slice is
// closed, so that pending time without a stack is included.
void collector_end_waits(struct collector *collector, event_index event, nanos time);

// For perf.data: the build id of the recorded file at `path`, or of the kernel or a module.
void collector_add_build_id(struct collector *collector, const char *path,
                            const struct build_id *build_id);
