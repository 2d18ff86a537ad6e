// Builds a perf_event_attr that this kernel accepts, from an event and the sampling options.
#pragma once

#include "base/notices.h"
#include "sampler/event_spec/event_spec.h"
#include "sampler/kernel/access.h"
#include "sampler/options/sampling_options.h"

struct attributes_context {
    const struct access *access;
    // A copy whose level selects the kind of target that will be opened. Some PMUs support a
    // feature only on whole CPUs, as AMD IBS does before Linux 6.2.
    struct access probe_access;
    const struct sampling_options *options;
    struct notices *notices;
    uint64_t branch_types; // From attributes_parse_branches.
    uint32_t default_frequency;
};

// `list` is the argument of -j, or nullptr.
bool attributes_parse_branches(const char *list, uint64_t *types, struct error *error);

// An event without samples, whose records have the layout that all ring buffers use.
struct perf_event_attr attributes_make_base(const struct access *access);

struct perf_event_attr attributes_make_wait_stacks(const struct attributes_context *context);
struct perf_event_attr attributes_make_auxiliary(const struct perf_event_attr *sampled,
                                                 uint64_t config);

// Builds `attr` for sampling, and test-opens it on `cpu`, dropping optional features until it
// opens. Returns 0 or the errno.
int attributes_negotiate(const struct attributes_context *context, const struct event_spec *event,
                         const struct event_encoding *encoding, int cpu,
                         struct perf_event_attr *attr);

void attributes_describe(const struct perf_event_attr *attr, struct event_info *info);
