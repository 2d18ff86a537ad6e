#include "sampler/off_cpu/off_cpu.h"

#include "base/clock.h"
#include "sampler/off_cpu/blocked.h"
#include "sampler/off_cpu/stack_estimator.h"

#include <utlist.h>

// Probing uses at most 1 / PROBE_TIME_DIVISOR of elapsed time, and PROBE_BURST without a pause.
static constexpr int PROBE_TIME_DIVISOR = 4;
static constexpr nanos PROBE_BURST = 100 * MILLISECOND;
static constexpr nanos LAST_PROBE_BURST = SECOND;
static constexpr nanos PROBE_INTERVAL = 20 * MILLISECOND; // For one thread.

// The off-CPU state of one thread for one event.
struct off_cpu_waiter {
    struct stack_estimator_sink sink; // First, so that a pointer to it converts to the waiter.
    struct off_cpu *off_cpu;
    struct task_thread *thread;
    event_index event;

    bool is_waiting;
    bool is_counted; // Whether a part of this wait has been emitted.
    enum task_state state;
    cpu_index cpu;
    nanos start_time, emitted_until;
    nanos sample_time; // Of `stack`, or 0 if that was probed.
    struct retained_stack stack;
    bool lacks_capture; // `stack` has no interpreter frames, which a probe can supply.

    // It was runnable when adopted: its first switch tells whether it was on a CPU or in the queue.
    bool may_be_queued;
    nanos running_since; // 0 while it waits, or if unknown.
    nanos run_time;      // Accumulated before that, and not yet in a clock sample.

    // Records lag behind /proc, so a probed stack belongs to the wait that covers `probed_time`.
    struct retained_stack probed;
    nanos probed_time;
    nanos probe_after;

    struct stack_estimator estimator;
    struct off_cpu_waiter *sibling; // Of the same thread.
    struct off_cpu_waiter *prev, *next;
};

static void destroy_waiter(struct off_cpu_waiter *waiter)
{
    LL_DELETE2(waiter->thread->waiters, waiter, sibling);
    DL_DELETE(waiter->off_cpu->waiters, waiter);
    retained_stack_deinit(&waiter->stack);
    retained_stack_deinit(&waiter->probed);
    stack_estimator_deinit(&waiter->estimator);
    free(waiter);
}

void off_cpu_deinit(struct off_cpu *off_cpu)
{
    while (off_cpu->waiters)
        destroy_waiter(off_cpu->waiters);
}

static void emit_wait(struct stack_estimator_sink *sink, struct stack_estimator_wait wait,
                      struct stack_view stack)
{
    struct off_cpu_waiter *waiter = (struct off_cpu_waiter *)sink;
    struct off_cpu *off_cpu = waiter->off_cpu;
    if (!task_table_matches_filter(off_cpu->tasks, waiter->thread, waiter->emitted_until))
        return;
    struct frame unknown[] = {{0}, FRAME_TRUNCATED};
    if (!stack.depth) {
        unknown[0] = stack_builder_get_placeholder(off_cpu->stack_builder, "[no stack]", false);
        stack = (struct stack_view){unknown, countof(unknown)};
    }
    struct sample sample = {.time = waiter->emitted_until,
                            .period = (uint64_t)wait.time,
                            .count = wait.count,
                            .event = waiter->event,
                            .task = &waiter->thread->task,
                            .frames = stack.frames,
                            .depth = stack.depth};
    label_values_set_number(&sample.labels, LABEL_MODE, MODE_KERNEL);
    label_values_set_number(&sample.labels, LABEL_STATE, wait.state);
    label_values_set_number(&sample.labels, LABEL_CPU, waiter->cpu);
    histogram_add_sample(off_cpu->sink->histogram, &sample);
}

static struct off_cpu_waiter *find_waiter(const struct task_thread *thread, event_index event)
{
    struct off_cpu_waiter *waiter = thread->waiters;
    while (waiter && waiter->event != event)
        waiter = waiter->sibling;
    return waiter;
}

static struct off_cpu_waiter *get_waiter(struct off_cpu *off_cpu, struct task_thread *thread,
                                         event_index event)
{
    struct off_cpu_waiter *waiter = find_waiter(thread, event);
    if (!waiter) {
        waiter = ALLOC(struct off_cpu_waiter);
        *waiter = (struct off_cpu_waiter){
            .sink = {emit_wait}, .off_cpu = off_cpu, .thread = thread, .event = event};
        LL_PREPEND2(thread->waiters, waiter, sibling);
        DL_APPEND(off_cpu->waiters, waiter);
    }
    return waiter;
}

// The idle task does not wait, and nor does a thread that leaves the CPU for the last time.
static bool can_wait(const struct task_thread *thread)
{
    return thread->key.pid > 0 && thread->key.tid > 0 && !thread->has_exited;
}

static void begin_wait(struct off_cpu_waiter *waiter, enum task_state state, cpu_index cpu,
                       nanos time)
{
    if (waiter->is_waiting)
        return;
    time = MAX(time, waiter->emitted_until); // Adoption runs ahead of the records.
    if (waiter->running_since)
        waiter->run_time += MAX(time - waiter->running_since, 0);
    waiter->running_since = 0;
    waiter->may_be_queued = false;
    waiter->is_waiting = true;
    waiter->is_counted = false;
    waiter->state = state;
    waiter->cpu = cpu;
    waiter->start_time = waiter->emitted_until = time;
}

static void discard_wait(struct off_cpu_waiter *waiter)
{
    waiter->is_waiting = false;
    waiter->sample_time = 0;
    retained_stack_clear(&waiter->stack);
}

static bool is_stack_missing(const struct off_cpu_waiter *waiter)
{
    return retained_stack_is_empty(waiter->stack) || waiter->lacks_capture;
}

static bool resolve_stack(struct off_cpu_waiter *waiter, nanos time)
{
    if (!retained_stack_is_empty(waiter->probed) && waiter->probed_time <= time) {
        if (is_stack_missing(waiter) && waiter->probed_time >= waiter->start_time) {
            retained_stack_set(&waiter->stack, retained_stack_get_view(waiter->probed));
            waiter->lacks_capture = false;
        }
        retained_stack_deinit(&waiter->probed);
    }
    return !retained_stack_is_empty(waiter->stack);
}

static struct stack_estimator_wait get_wait_until(const struct off_cpu_waiter *waiter, nanos time)
{
    return (struct stack_estimator_wait){MAX(time - waiter->emitted_until, 0), !waiter->is_counted,
                                         waiter->state};
}

static void emit_until(struct off_cpu_waiter *waiter, nanos time)
{
    if (time <= waiter->emitted_until)
        return;
    emit_wait(&waiter->sink, get_wait_until(waiter, time), retained_stack_get_view(waiter->stack));
    waiter->emitted_until = time;
    waiter->is_counted = true;
}

static void end_wait(struct off_cpu_waiter *waiter, nanos time)
{
    nanos length = time - waiter->start_time;
    if (waiter->is_waiting && length > 0) {
        if (resolve_stack(waiter, time)) {
            emit_until(waiter, time);
            // Copying the stack delays the switch record but not the wakeup, so a sampled wait
            // would seem shorter than the unsampled ones that it represents.
            length = MAX(length, waiter->sample_time ? time - waiter->sample_time : 0);
            if (waiter->estimator.buckets)
                stack_estimator_add_stack(&waiter->estimator, waiter->state, length,
                                          retained_stack_get_view(waiter->stack), &waiter->sink);
        } else {
            stack_estimator_add_wait(&waiter->estimator, get_wait_until(waiter, time), length,
                                     time);
            waiter->emitted_until = time;
        }
    }
    discard_wait(waiter);
}

void off_cpu_set_stack(struct off_cpu *off_cpu, event_index event, struct task_thread *thread,
                       struct stack_view stack, nanos time)
{
    if (!can_wait(thread))
        return;
    struct off_cpu_waiter *waiter = get_waiter(off_cpu, thread, event);
    waiter->is_waiting = false; // If it was set, the switch-in record was lost.
    waiter->sample_time = time;
    waiter->lacks_capture = thread->process->runtime.lacks_capture;
    retained_stack_set(&waiter->stack, stack);
}

void off_cpu_switch_out(struct off_cpu *off_cpu, event_index event, struct task_thread *thread,
                        const struct record_origin *origin, enum task_state state)
{
    if (can_wait(thread))
        begin_wait(get_waiter(off_cpu, thread, event), state, origin->cpu, origin->time);
}

void off_cpu_switch_in(struct task_thread *thread, event_index event, nanos time)
{
    struct off_cpu_waiter *waiter = find_waiter(thread, event);
    if (!waiter)
        return;
    if (waiter->may_be_queued)
        begin_wait(waiter, STATE_PREEMPTED, CPU_UNKNOWN, waiter->running_since);
    end_wait(waiter, time);
    waiter->running_since = MAX(time, waiter->emitted_until);
}

uint64_t off_cpu_consume_run_time(struct task_thread *thread, event_index event, nanos time,
                                  uint64_t fallback)
{
    struct off_cpu_waiter *waiter = find_waiter(thread, event);
    if (!waiter || !waiter->running_since || time < waiter->running_since)
        return fallback;
    uint64_t run_time = (uint64_t)waiter->run_time + (uint64_t)(time - waiter->running_since);
    waiter->may_be_queued = false;
    waiter->running_since = time;
    waiter->run_time = 0;
    return run_time;
}

static void release_waiter(struct off_cpu_waiter *waiter)
{
    stack_estimator_flush(&waiter->estimator, INT64_MAX, &waiter->sink);
    destroy_waiter(waiter);
}

void off_cpu_release_thread(struct task_thread *thread)
{
    while (thread->waiters)
        release_waiter(thread->waiters);
}

// Whether the thread is sleeping and has not been probed during this wait.
static bool is_unprobed(const struct off_cpu_waiter *waiter)
{
    return waiter->off_cpu->tasks->process_info->read_file && waiter->is_waiting &&
           waiter->state == STATE_SLEEPING && waiter->probe_after <= waiter->start_time;
}

void off_cpu_flush(struct off_cpu *off_cpu, nanos time)
{
    for (struct off_cpu_waiter *waiter = off_cpu->waiters; waiter; waiter = waiter->next) {
        if (waiter->thread->has_exited)
            discard_wait(waiter);
        bool is_overdue =
            time - waiter->start_time >= STACK_ESTIMATOR_TIMEOUT && !is_unprobed(waiter);
        if (waiter->is_waiting && (resolve_stack(waiter, time) || is_overdue))
            emit_until(waiter, time);
        stack_estimator_flush(&waiter->estimator, time, &waiter->sink);
    }
}

static bool needs_probe(const struct off_cpu_waiter *waiter, nanos now)
{
    if (now < waiter->probe_after || !retained_stack_is_empty(waiter->probed))
        return false;
    if (waiter->is_waiting && waiter->state == STATE_SLEEPING && is_stack_missing(waiter))
        return !waiter->estimator.buckets || now - waiter->start_time >= PROBE_INTERVAL;
    return stack_estimator_needs_probe(&waiter->estimator);
}

static void probe_stack(struct off_cpu *off_cpu, struct off_cpu_waiter *waiter, nanos now)
{
    struct stack_view stack;
    enum blocked_result result =
        blocked_read_stack(off_cpu->tasks->process_info, off_cpu->stack_builder, waiter->thread,
                           &stack, &waiter->probed_time);
    if (result == BLOCKED_OK)
        retained_stack_set(&waiter->probed, stack);
    // The longer a wait has gone without a stack, the less likely it is to yield one.
    waiter->probe_after =
        now + PROBE_INTERVAL + (waiter->is_waiting ? now - waiter->start_time : 0);
    if (result == BLOCKED_ACCESS_DENIED) {
        waiter->probe_after = INT64_MAX;
        notices_post(off_cpu->sink->notices, "blocked stacks",
                     "Some waits show as [no stack]: reading the stack of a thread that is already "
                     "blocked needs ptrace access to it. Run as root, or with CAP_SYS_PTRACE.");
    }
}

void off_cpu_probe_stacks(struct off_cpu *off_cpu)
{
    if (!off_cpu->waiters || !off_cpu->tasks->process_info->read_file)
        return;
    nanos now = clock_now();
    nanos added_budget = (now - off_cpu->budget_time) / PROBE_TIME_DIVISOR;
    nanos deadline = now + MIN(off_cpu->probe_budget + added_budget, PROBE_BURST);
    for (struct off_cpu_waiter *waiter = off_cpu->waiters; waiter && now < deadline;
         waiter = waiter->next) {
        if (needs_probe(waiter, now)) {
            probe_stack(off_cpu, waiter, now);
            now = clock_now();
        }
    }
    off_cpu->probe_budget = deadline - now;
    off_cpu->budget_time = now;
}

// A thread that has been blocked for long almost certainly has the same stack shortly after `time`.
static void probe_before_end(struct off_cpu_waiter *waiter, nanos time, nanos deadline)
{
    if (!waiter->is_waiting || resolve_stack(waiter, time))
        return;
    nanos now = clock_now();
    if (is_unprobed(waiter) && now < deadline)
        probe_stack(waiter->off_cpu, waiter, now);
    if (waiter->probed_time - time < time - waiter->start_time)
        waiter->probed_time = time;
}

void off_cpu_end_event(struct off_cpu *off_cpu, event_index event, nanos time)
{
    nanos deadline = clock_now() + LAST_PROBE_BURST;
    for (struct off_cpu_waiter *waiter = off_cpu->waiters, *next; waiter; waiter = next) {
        next = waiter->next;
        if (waiter->event == event) {
            probe_before_end(waiter, time, deadline);
            end_wait(waiter, time);
            release_waiter(waiter);
        }
    }
}

// For a thread whose last switch is not known.
static void adopt_thread(struct off_cpu *off_cpu, event_index event, struct task_thread *thread,
                         nanos time)
{
    struct procfs_status status;
    if (!can_wait(thread) ||
        !off_cpu->tasks->process_info->read_status(thread->key.pid, thread->key.tid, &status) ||
        strchr("ZX", status.state))
        return;
    struct off_cpu_waiter *waiter = get_waiter(off_cpu, thread, event);
    if (status.state != 'R') {
        begin_wait(waiter, STATE_SLEEPING, CPU_UNKNOWN, time);
    } else if (!waiter->is_waiting) {
        waiter->may_be_queued = true;
        waiter->running_since = time;
    }
}

void off_cpu_adopt_threads(struct off_cpu *off_cpu, event_index event, pid_t pid, nanos time)
{
    struct task_table *tasks = off_cpu->tasks;
    AUTO_ARRAY pid_t *pids = pid < 0 ? tasks->process_info->list_processes() : nullptr;
    for (size_t i = 0; i < arrlenu(pids); i++)
        off_cpu_adopt_threads(off_cpu, event, pids[i], time);
    AUTO_ARRAY pid_t *tids = pid > 0 ? tasks->process_info->list_threads(pid) : nullptr;
    for (size_t i = 0; i < arrlenu(tids); i++) {
        struct task_thread *thread =
            task_table_get_thread(tasks, (struct task_key){pid, tids[i]}, time);
        if (task_table_matches_filter(tasks, thread, time))
            adopt_thread(off_cpu, event, thread, time);
    }
}

void off_cpu_resynchronize(struct off_cpu *off_cpu, nanos time)
{
    if (!off_cpu->tasks->process_info->read_status)
        return;
    for (struct off_cpu_waiter *waiter = off_cpu->waiters; waiter; waiter = waiter->next) {
        // The thread may be in another wait by now, so its stack is read again.
        end_wait(waiter, time);
        waiter->running_since = waiter->run_time = 0;
        waiter->may_be_queued = false;
        adopt_thread(off_cpu, waiter->event, waiter->thread, time);
    }
}
