// Tracks off-CPU time. Switch records give the exact bounds of each wait. Its stack comes from a
// sample at its start, from /proc, or from similar waits of the thread (see stack_estimator.h).
#pragma once

#include "agg/sink.h"
#include "sampler/collector/stack/builder.h"
#include "sampler/collector/tasks/table.h"

struct off_cpu {
    const struct sink *sink; // The owner sets these three, and zeroes the rest.
    struct task_table *tasks;
    struct stack_builder *stack_builder;
    struct off_cpu_waiter *waiters;
    nanos probe_budget, budget_time;
};

void off_cpu_deinit(struct off_cpu *off_cpu);

// In these three, `thread` matches the filter. `stack` is that with which it is about to block.
void off_cpu_set_stack(struct off_cpu *off_cpu, event_index event, struct task_thread *thread,
                       struct stack_view stack, nanos time);
void off_cpu_switch_out(struct off_cpu *off_cpu, event_index event, struct task_thread *thread,
                        const struct record_origin *origin, enum task_state state);
void off_cpu_switch_in(struct task_thread *thread, event_index event, nanos time);

// For a clock sample of an event that includes waits: the thread's on-CPU time since its previous
// one, or `fallback`. The sample's own period also counts context switches, which are in the waits.
uint64_t off_cpu_consume_run_time(struct task_thread *thread, event_index event, nanos time,
                                  uint64_t fallback);

// Emits the thread's pending time, and frees its waiters.
void off_cpu_release_thread(struct task_thread *thread);

void off_cpu_adopt_threads(struct off_cpu *off_cpu, event_index event, pid_t pid, nanos time);
void off_cpu_end_event(struct off_cpu *off_cpu, event_index event, nanos time);

// Reads the stacks that no sample has supplied from the provider, within a time budget.
void off_cpu_probe_stacks(struct off_cpu *off_cpu);

// After lost switch records: asks the provider which threads are blocked.
void off_cpu_resynchronize(struct off_cpu *off_cpu, nanos time);

// Emits off-CPU time up to `time`.
void off_cpu_flush(struct off_cpu *off_cpu, nanos time);
