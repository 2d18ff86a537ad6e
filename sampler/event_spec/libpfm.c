#include "sampler/event_spec/providers.h"

// Must follow linux/perf_event.h, or it defines its own copy of those types.
#include <perfmon/pfmlib_perf_event.h>

static pfm_err_t encode_event(const char *name, struct perf_event_attr *attr)
{
    *attr = (struct perf_event_attr){.size = sizeof *attr};
    pfm_perf_encode_arg_t argument = {.attr = attr, .size = sizeof argument};
    return pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT_EXT, &argument);
}

static struct event_encoding convert_encoding(const struct perf_event_attr *attr)
{
    struct event_encoding encoding = event_make_encoding(attr->type, attr->config);
    encoding.attr.config1 = attr->config1;
    encoding.attr.config2 = attr->config2;
    encoding.attr.freq = attr->freq;
    encoding.attr.sample_period = attr->sample_period;
    return encoding;
}

static void copy_modifiers(const struct perf_event_attr *attr, struct event_modifiers *modifiers)
{
    modifiers->user |= attr->exclude_kernel;
    modifiers->kernel |= attr->exclude_user;
    modifiers->guest |= attr->exclude_host;
    modifiers->pinned |= attr->pinned;
    modifiers->exclusive |= attr->exclusive;
    modifiers->precision = MAX(modifiers->precision, attr->precise_ip);
}

enum event_lookup libpfm_find_event(const char *name, struct event_spec *event, struct error *error)
{
    if (pfm_initialize() != PFM_SUCCESS)
        return EVENT_LOOKUP_UNKNOWN;
    struct perf_event_attr attr;
    pfm_err_t result = encode_event(name, &attr);
    pfm_terminate();
    if (result == PFM_ERR_NOTFOUND)
        return EVENT_LOOKUP_UNKNOWN;
    if (result != PFM_SUCCESS) {
        error_usage(error, "event '%s': %s; --list-events shows the names", name,
                    pfm_strerror(result));
        return EVENT_LOOKUP_FAILED;
    }
    arrput(event->encodings, convert_encoding(&attr));
    copy_modifiers(&attr, &event->modifiers);
    return EVENT_LOOKUP_FOUND;
}

static void visit_name(struct event_visitor *visitor, const char *pmu, const char *name,
                       const char *description)
{
    AUTO_FREE char *full_name = alloc_printf("%s::%s", pmu, name);
    struct perf_event_attr attr;
    bool is_complete = encode_event(full_name, &attr) == PFM_SUCCESS;
    struct event_encoding encoding = convert_encoding(&attr);
    visitor->visit(visitor, full_name, "libpfm4", description ? description : "",
                   is_complete ? &encoding : nullptr);
}

// An event with unit masks is listed once for each.
static void visit_event(struct event_visitor *visitor, const char *pmu, int index)
{
    pfm_event_info_t event = {.size = sizeof event};
    if (pfm_get_event_info(index, PFM_OS_PERF_EVENT_EXT, &event) != PFM_SUCCESS)
        return;
    bool has_masks = false;
    for (int i = 0; i < event.nattrs; i++) {
        pfm_event_attr_info_t mask = {.size = sizeof mask};
        if (pfm_get_event_attr_info(index, i, PFM_OS_PERF_EVENT_EXT, &mask) != PFM_SUCCESS ||
            mask.type != PFM_ATTR_UMASK)
            continue;
        AUTO_FREE char *name = alloc_printf("%s:%s", event.name, mask.name);
        visit_name(visitor, pmu, name, mask.desc);
        has_masks = true;
    }
    if (!has_masks)
        visit_name(visitor, pmu, event.name, event.desc);
}

void libpfm_visit_events(struct event_visitor *visitor)
{
    if (pfm_initialize() != PFM_SUCCESS)
        return;
    for (pfm_pmu_t id = PFM_PMU_NONE; id < PFM_PMU_MAX; id++) {
        pfm_pmu_info_t pmu = {.size = sizeof pmu};
        // The generic PMUs duplicate the generic names and the tracepoints.
        if (pfm_get_pmu_info(id, &pmu) != PFM_SUCCESS || !pmu.is_present ||
            pmu.type == PFM_PMU_TYPE_OS_GENERIC)
            continue;
        for (int index = pmu.first_event; index != -1; index = pfm_get_event_next(index))
            visit_event(visitor, pmu.name, index);
    }
    pfm_terminate();
}
