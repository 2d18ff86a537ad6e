#include "sampler/event_spec/providers.h"

#include "base/text.h"

#include <ctype.h>
#include <errno.h>

#define DEVICES "/sys/bus/event_source/devices"

struct pmu_encoder {
    const struct kernel_ops *kernel;
    const char *pmu;
    uint32_t type;
    struct event_encoding encoding;
    char name[96]; // From a name= term.
    struct error *error;
};

static __u64 *get_config_word(struct perf_event_attr *attr, const char *name)
{
    if (strcmp(name, "config") == 0)
        return &attr->config;
    if (strcmp(name, "config1") == 0)
        return &attr->config1;
    return strcmp(name, "config2") == 0 ? &attr->config2 : nullptr;
}

// `format` is such as "config:0-7,32-35": the value's bits go to those positions, lowest first.
static bool set_field(struct pmu_encoder *encoder, const char *term, char *format, uint64_t value)
{
    __u64 *word = get_config_word(&encoder->encoding.attr, strsep(&format, ":"));
    struct cpu_set bits; // Bit lists have the syntax of CPU lists.
    if (!word || !format || !cpu_set_parse(&bits, format))
        return error_usage(encoder->error, "the term '%s' of %s is not supported", term,
                           encoder->pmu);
    for (uint64_t mask = bits.words[0]; mask; mask &= mask - 1, value >>= 1) {
        uint64_t bit = mask & -mask;
        *word = value & 1 ? *word | bit : *word & ~bit;
    }
    return !value || error_usage(encoder->error, "the value of '%s' does not fit its %zu bits",
                                 term, cpu_set_count(&bits));
}

static bool fail_unknown_term(struct pmu_encoder *encoder, const char *term)
{
    AUTO_PROCFS_NAMES char **terms =
        KERNEL_LIST_DIRECTORY(encoder->kernel, DEVICES "/%s/format", encoder->pmu);
    char known[300] = "config";
    for (size_t i = 0, used; i < arrlenu(terms) && (used = strlen(known)) < sizeof known - 1; i++)
        snprintf(known + used, sizeof known - used, ", %s", terms[i]);
    return error_usage(encoder->error, "%s has no event or term '%s'; its terms are %s",
                       encoder->pmu, term, known);
}

static bool set_number(struct pmu_encoder *encoder, const char *term, uint64_t value)
{
    struct perf_event_attr *attr = &encoder->encoding.attr;
    bool is_rate = strcmp(term, "period") == 0 || strcmp(term, "freq") == 0;
    if (is_rate)
        attr->freq = term[0] == 'f';
    __u64 *word = is_rate ? &attr->sample_period : get_config_word(attr, term);
    if (word) {
        *word = value;
        return true;
    }
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a null `word` is not a member's address.
    const struct kernel_ops *kernel = encoder->kernel;
    AUTO_FREE char *format = KERNEL_READ_FILE(kernel, DEVICES "/%s/format/%s", encoder->pmu, term);
    return format ? set_field(encoder, term, format, value) : fail_unknown_term(encoder, term);
}

static bool set_value(struct pmu_encoder *encoder, const char *term, const char *text)
{
    if (strcmp(term, "name") == 0) {
        TEXT_COPY(encoder->name, text);
        return true;
    }
    char *end;
    errno = 0;
    uint64_t value = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
    if (!isdigit((unsigned char)*text) || *end || errno)
        return error_usage(encoder->error, "'%s' needs a number, not '%s'", term, text);
    return set_number(encoder, term, value);
}

// cpu_core/cycles/ is the generic event on one core type, and cpu/r1a8/ a raw code.
static bool set_generic(struct pmu_encoder *encoder, const char *name)
{
    struct event_spec generic = {0};
    generic_find_event(name, &generic);
    AUTO_ARRAY struct event_encoding *found = generic.encodings;
    if (!found || found->attr.type == PERF_TYPE_SOFTWARE)
        return false;
    struct perf_event_attr *attr = &encoder->encoding.attr;
    attr->config = found->attr.config;
    if (found->attr.type == PERF_TYPE_RAW)
        return true;
    attr->type = found->attr.type;
    if (cpu_set_count(&encoder->encoding.cpus) < CPUS_MAX)
        attr->config |= (uint64_t)encoder->type << PERF_PMU_TYPE_SHIFT;
    return true;
}

static bool set_terms(struct pmu_encoder *encoder, const char *terms, bool may_name_events);

static char *read_event_terms(const struct kernel_ops *kernel, const char *pmu, const char *name)
{
    // Files with a dot give an event's unit and scale.
    return strpbrk(name, "./") ? nullptr
                               : KERNEL_READ_FILE(kernel, DEVICES "/%s/events/%s", pmu, name);
}

// Some Intel cores report load latencies only in a group that this event leads.
static void add_load_auxiliary(struct pmu_encoder *encoder)
{
    AUTO_FREE char *terms = read_event_terms(encoder->kernel, encoder->pmu, "mem-loads-aux");
    struct pmu_encoder auxiliary = *encoder;
    encoder->encoding.has_auxiliary_leader = terms && set_terms(&auxiliary, terms, false);
    encoder->encoding.auxiliary_config = auxiliary.encoding.attr.config;
}

static bool set_bare_term(struct pmu_encoder *encoder, const char *word)
{
    AUTO_FREE char *terms = read_event_terms(encoder->kernel, encoder->pmu, word);
    if (!terms)
        return set_generic(encoder, word) || set_number(encoder, word, 1);
    if (strcmp(word, "mem-loads") == 0)
        add_load_auxiliary(encoder);
    return set_terms(encoder, terms, false);
}

static bool set_terms(struct pmu_encoder *encoder, const char *terms, bool may_name_events)
{
    AUTO_FREE char *copy = alloc_string(terms);
    char *rest;
    for (char *value = strtok_r(copy, ", ", &rest); value; value = strtok_r(nullptr, ", ", &rest)) {
        const char *term = strsep(&value, "=");
        if (!value && may_name_events ? !set_bare_term(encoder, term)
                                      : !set_value(encoder, term, value ? value : "1"))
            return false;
    }
    return true;
}

bool pmu_exists(const struct kernel_ops *kernel, const char *pmu)
{
    AUTO_FREE char *type = KERNEL_READ_FILE(kernel, DEVICES "/%s/type", pmu);
    return type != nullptr;
}

bool pmu_encode_event(const struct kernel_ops *kernel, const char *pmu, const char *terms,
                      struct event_spec *event, struct error *error)
{
    AUTO_FREE char *type = KERNEL_READ_FILE(kernel, DEVICES "/%s/type", pmu);
    if (!type)
        return error_usage(error, "this machine has no event source '%s' (see " DEVICES ")%s", pmu,
                           strcmp(pmu, "cpu") == 0 ? ": it is hybrid, or has no counters" : "");
    struct pmu_encoder encoder = {.kernel = kernel, .pmu = pmu, .type = atoi(type), .error = error};
    encoder.encoding = event_make_encoding(encoder.type, 0);
    AUTO_FREE char *cpus = KERNEL_READ_FILE(kernel, DEVICES "/%s/cpus", pmu);
    if (cpus)
        cpu_set_parse(&encoder.encoding.cpus, cpus);
    if (!set_terms(&encoder, terms, true))
        return false;
    if (*encoder.name)
        TEXT_COPY(event->name, encoder.name);
    arrput(event->encodings, encoder.encoding);
    return true;
}

enum event_lookup pmu_find_event(const struct kernel_ops *kernel, const char *name,
                                 struct event_spec *event, struct error *error)
{
    AUTO_PROCFS_NAMES char **pmus = KERNEL_LIST_DIRECTORY(kernel, DEVICES);
    for (size_t i = 0; i < arrlenu(pmus); i++) {
        AUTO_FREE char *terms = read_event_terms(kernel, pmus[i], name);
        if (terms && !pmu_encode_event(kernel, pmus[i], name, event, error))
            return EVENT_LOOKUP_FAILED;
    }
    return event->encodings ? EVENT_LOOKUP_FOUND : EVENT_LOOKUP_UNKNOWN;
}

static void visit_event(const struct kernel_ops *kernel, const char *pmu, const char *name,
                        struct event_visitor *visitor)
{
    AUTO_FREE char *terms = read_event_terms(kernel, pmu, name);
    if (!terms)
        return;
    struct event_spec event = {0};
    struct error ignored;
    pmu_encode_event(kernel, pmu, name, &event, &ignored);
    AUTO_FREE char *full_name = alloc_printf("%s/%s/", pmu, name);
    visitor->visit(visitor, full_name, "sysfs", terms, event.encodings);
    arrfree(event.encodings);
}

void pmu_visit_events(const struct kernel_ops *kernel, struct event_visitor *visitor)
{
    AUTO_PROCFS_NAMES char **pmus = KERNEL_LIST_DIRECTORY(kernel, DEVICES);
    for (size_t i = 0; i < arrlenu(pmus); i++) {
        AUTO_PROCFS_NAMES char **names =
            KERNEL_LIST_DIRECTORY(kernel, DEVICES "/%s/events", pmus[i]);
        for (size_t j = 0; j < arrlenu(names); j++)
            visit_event(kernel, pmus[i], names[j], visitor);
    }
}
