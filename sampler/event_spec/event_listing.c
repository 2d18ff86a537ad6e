#include "sampler/event_spec/event_listing.h"

#include "sampler/event_spec/providers.h"
#include "sampler/kernel/access.h"

#include <ctype.h>

static void visit_all_events(struct tracepoints *tracepoints, struct event_visitor *visitor)
{
    generic_visit_events(visitor);
    pmu_visit_events(tracepoints->kernel, visitor);
    libpfm_visit_events(visitor);
    tracepoints_visit_events(tracepoints, visitor);
}

struct listing_search {
    struct event_visitor visitor;
    const char *text;
    struct access access;
    struct event_listing *listing;
};

static bool can_open(const struct access *access, const struct event_encoding *encoding)
{
    // Closing a tracepoint takes the kernel tens of milliseconds, and there are thousands.
    if (encoding->attr.type == PERF_TYPE_TRACEPOINT)
        return access->level >= ACCESS_KERNEL_MODE;
    struct cpu_set cpus = cpu_set_intersect(&encoding->cpus, &access->online);
    struct perf_event_attr attr = encoding->attr;
    attr.size = sizeof attr;
    attr.freq = 0;
    attr.sample_period = 1000003;
    attr.exclude_kernel = attr.exclude_hv = access->level < ACCESS_KERNEL_MODE;
    int cpu = cpu_set_get_first(&cpus);
    if (access_try_open(access, attr, cpu) == 0)
        return true;
    attr.precise_ip = 1; // Memory events open only as precise events.
    return access_try_open(access, attr, cpu) == 0;
}

static void add_if_matching(struct event_visitor *visitor, const char *name, const char *source,
                            const char *description, const struct event_encoding *encoding)
{
    struct listing_search *search = (struct listing_search *)visitor;
    const char *text = search->text;
    if (text && !strcasestr(name, text) && !strcasestr(description, text) &&
        strcasecmp(source, text) != 0)
        return;
    struct event_listing entry = {alloc_string(name), alloc_string(source),
                                  alloc_string(description),
                                  encoding && can_open(&search->access, encoding)};
    arrput(search->listing, entry);
}

struct event_listing *event_listing_search(const struct kernel_ops *kernel, const char *text)
{
    struct listing_search search = {{add_if_matching}, text, access_probe(kernel), nullptr};
    struct tracepoints tracepoints = {.kernel = kernel};
    visit_all_events(&tracepoints, &search.visitor);
    tracepoints_deinit(&tracepoints);
    return search.listing;
}

void event_listing_free(struct event_listing *listing)
{
    for (size_t i = 0; i < arrlenu(listing); i++) {
        free(listing[i].name);
        free(listing[i].source);
        free(listing[i].description);
    }
    arrfree(listing);
}

struct nearest_name_search {
    struct event_visitor visitor;
    const char *query;
    char *name;
    size_t distance;
};

// Case-insensitive Levenshtein distance.
static size_t compute_edit_distance(const char *query, const char *name, size_t length)
{
    AUTO_FREE size_t *row = ALLOC_BUFFER(size_t, length + 1);
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (; *query; query++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            bool differs = tolower((unsigned char)*query) != tolower((unsigned char)name[j - 1]);
            size_t minimum = MIN(diagonal + differs, MIN(row[j], row[j - 1]) + 1);
            diagonal = row[j];
            row[j] = minimum;
        }
    }
    return row[length];
}

static void keep_if_nearer(struct event_visitor *visitor, const char *name, const char *,
                           const char *, const struct event_encoding *)
{
    struct nearest_name_search *nearest = (struct nearest_name_search *)visitor;
    // Users often omit the prefix: "sched:", "skl::" or "cpu/".
    const char *bare = name + strcspn(name, ":/");
    bare += strspn(bare, ":/");
    size_t distance = MIN(compute_edit_distance(nearest->query, name, strlen(name)),
                          compute_edit_distance(nearest->query, bare, strcspn(bare, "/")));
    if (distance >= nearest->distance)
        return;
    free(nearest->name);
    nearest->name = alloc_string(name);
    nearest->distance = distance;
}

char *event_listing_find_nearest(struct tracepoints *tracepoints, const char *name)
{
    struct nearest_name_search nearest = {
        {keep_if_nearer}, name, nullptr, MIN(strlen(name), strlen(name) / 3 + 2)};
    visit_all_events(tracepoints, &nearest.visitor);
    return nearest.name;
}
