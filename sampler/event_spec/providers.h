// The providers of event names, other than tracepoints. Each is implemented in its own file.
#pragma once

#include "sampler/event_spec/event_spec.h"

// generic.c: processor-independent names, and raw codes such as r1a8.
const char *generic_get_name(uint32_t type, uint64_t config); // Or nullptr.
bool generic_find_event(const char *name, struct event_spec *event);
void generic_visit_events(struct event_visitor *visitor);

// libpfm.c: processor-specific names. Not thread-safe: libpfm4 has global state. Each call
// initializes it, since most runs never need it.
enum event_lookup libpfm_find_event(const char *name, struct event_spec *event,
                                    struct error *error);
void libpfm_visit_events(struct event_visitor *visitor);

// pmu.c: the PMUs in sysfs. Encodes `pmu`/`terms`/, as in cpu/event=0x3c/ or
// cpu/mem-loads,ldlat=50/.
bool pmu_encode_event(const struct kernel_ops *kernel, const char *pmu, const char *terms,
                      struct event_spec *event, struct error *error);

// Adds an encoding for every PMU that has an event `name` in sysfs.
enum event_lookup pmu_find_event(const struct kernel_ops *kernel, const char *name,
                                 struct event_spec *event, struct error *error);

bool pmu_exists(const struct kernel_ops *kernel, const char *pmu);
void pmu_visit_events(const struct kernel_ops *kernel, struct event_visitor *visitor);
