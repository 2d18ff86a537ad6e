// The mapped ring buffers: for each CPU, one of each kind that its events need.
#pragma once

#include "base/error.h"
#include "sampler/kernel/cpu_set.h"

// Each kind has separate buffers, so that a burst of one cannot cause loss of another, and so that
// each has its own wakeup watermark.
enum ring_kind : uint8_t {
    RING_SIDEBAND,
    RING_SAMPLES,
    RING_SWITCHES,
    RING_WAIT_STACKS,
    RING_OCCURRENCES,
    RING_KIND_COUNT,
    RING_NONE = RING_KIND_COUNT
};

struct ring {
    struct perf_event_mmap_page *control;
    uint8_t *data;
    size_t size;           // Of `data`: a power of two.
    uint64_t head, tail;   // The write position at the last ring_merge_begin; the read position.
    uint64_t record_count; // Read so far, without the captures that precede samples.
    uint64_t marked_head;  // At the last ring_set_reset_activity.
    int descriptor;        // A dummy event owns the buffer, so it outlives the target's threads.
    cpu_index cpu;
    enum ring_kind kind;
};

struct ring_request {
    struct cpu_set cpus;
    size_t bytes, minimum_bytes; // Powers of two.
};

struct ring_set {
    const struct kernel_ops *kernel;
    pid_t owner_task;      // The target of the dummy events.
    struct ring *rings;    // stb_ds array.
    int watermark_epoll;   // Ready when a buffer must be drained.
    int sideband_epoll;    // Ready when a process has started or mapped files.
    bool has_reduced_size; // The locked-memory limit made some buffers smaller than requested.
};

[[nodiscard]] bool ring_set_init(struct ring_set *set, const struct kernel_ops *kernel,
                                 pid_t owner_task, struct error *error);
void ring_set_deinit(struct ring_set *set); // Zeroes `set`, which may already be zeroed.

// Maps all of the requested buffers that are missing, or none.
[[nodiscard]] bool ring_set_map(struct ring_set *set,
                                const struct ring_request requests[RING_KIND_COUNT],
                                struct error *error);

int ring_set_find_descriptor(const struct ring_set *set, enum ring_kind kind, int cpu); // Or -1.
uint64_t ring_set_count_records(const struct ring_set *set, enum ring_kind kind);
size_t ring_set_count_bytes(const struct ring_set *set);

// Whether `cpu` has written a record since the last reset.
bool ring_set_is_cpu_active(const struct ring_set *set, int cpu);
void ring_set_reset_activity(struct ring_set *set);

void ring_set_clear_wakeup(int epoll); // Call it when either epoll descriptor is ready.
