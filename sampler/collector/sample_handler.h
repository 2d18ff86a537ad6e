// Turns sample records into histogram samples, off-CPU stacks and CPU time.
#pragma once

#include "sampler/collector/calibrator.h"
#include "sampler/collector/records/sideband.h"
#include "sampler/collector/sample_detail.h"
#include "sampler/off_cpu/off_cpu.h"

struct sample_handler {
    // The owner sets these, and zeroes the rest. All but `detail` are borrowed.
    const struct sink *sink;
    struct stream_table *streams;
    struct task_table *tasks;
    struct stack_builder *stack_builder;
    struct off_cpu *off_cpu;
    struct sample_detail *detail;
    bool keep_idle, parallelism, is_in_pid_namespace;

    struct stream_value *values;         // stb_ds array: those of the current sample.
    struct perf_event_header **deferred; // stb_ds array of copies that await their user chains.
    struct calibrator calibrator;
    uint64_t invalid_count;
};

void sample_handler_deinit(struct sample_handler *handler);
void sample_handler_handle_sample(struct sample_handler *handler,
                                  const struct perf_event_header *record, struct bytes capture);

// Processes the deferred samples that the CALLCHAIN_DEFERRED record completes, or all with nullptr.
void sample_handler_process_deferred(struct sample_handler *handler,
                                     const struct sideband_record *callchain);

// Processes the remaining deferred samples as truncated, and posts notices of dropped samples.
void sample_handler_flush(struct sample_handler *handler);
