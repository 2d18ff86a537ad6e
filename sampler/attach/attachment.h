// The open descriptors of a set of channels on a target. Not thread-safe.
#pragma once

#include "sampler/attach/event_open.h"
#include "sampler/collector/calibrator.h"

// The caller sets the first three fields and zeroes the rest.
struct attachment {
    const struct event_open_context *context;
    struct resolved_target *target;
    struct channel *channels; // An owned stb_ds array, fixed while it is open; nullptr once closed.

    bool is_cpu_wide;
    struct cpu_set covered_cpus;
    unsigned period_indexes[CHANNEL_PURPOSE_COUNT]; // Of the enabled channels.
    struct event_descriptor *descriptors;
    size_t registered_count;    // The number of leading descriptors that the collector knows.
    uint64_t closed_lost_count; // The total of descriptors that have been closed.
};

// Whether the kernel selects the tasks, by their cgroup.
static inline bool attachment_is_on_cgroup(const struct attachment *attachment)
{
    return attachment->is_cpu_wide && attachment->target->cgroup.descriptor >= 0;
}

static inline bool attachment_observes_all_tasks(const struct attachment *attachment)
{
    return attachment->is_cpu_wide && !attachment_is_on_cgroup(attachment);
}

bool attachment_has_channel(const struct attachment *attachment, enum channel_purpose purpose);

// Opens per thread if that is fast and permitted, else on whole CPUs. Recording starts at once.
[[nodiscard]] bool attachment_open(struct attachment *attachment, struct error *error);
void attachment_close(struct attachment *attachment); // It may be zeroed or already closed.

// Adds new streams and ids to the collector. Call it between attachment_open and the next drain.
void attachment_register(struct attachment *attachment);

// Replaces all descriptors, limiting default rates to `max_frequency`, and replacing starved cycle
// counters with a clock. A failure changes nothing.
[[nodiscard]] bool attachment_reopen(struct attachment *attachment, bool on_whole_cpus,
                                     uint32_t max_frequency, struct error *error);

// Attaches the newly loaded BPF program to the open events. Returns false if they may have
// inherited copies, which that does not reach: they must then be reopened.
[[nodiscard]] bool attachment_attach_bpf(const struct attachment *attachment);

// Open events on the CPUs that have come online, and on a user's new processes. A failure becomes
// a notice. The first returns whether there were any such CPUs.
bool attachment_add_new_cpus(struct attachment *attachment);
void attachment_add_new_processes(struct attachment *attachment);

// Among the channels with `purpose`, enables only those with `period_index`.
void attachment_select_period(struct attachment *attachment, enum channel_purpose purpose,
                              unsigned period_index);

// The total since the first open. It is 0 before Linux 6.0.
uint64_t attachment_read_lost_count(const struct attachment *attachment);
