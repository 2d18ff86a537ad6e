#include "sampler/collector/tasks/cgroups.h"

#include "base/alloc.h"
#include "base/line_reader.h"

#include <fnmatch.h>

#define HEX_DIGITS "0123456789abcdef"

static constexpr int CONTAINER_ID_LENGTH = 64;
static constexpr int SHORT_ID_LENGTH = 12;
static constexpr int SHORT_POD_LENGTH = 8;

struct cgroup_membership {
    char controllers[128];
    char path[PATH_MAX];
};

// "4:cpu,cpuacct:/system.slice"; the controllers are empty for v2.
static bool parse_next_membership(struct line_reader *lines, struct cgroup_membership *membership)
{
    for (struct text_span line; line_reader_next(lines, &line);) {
        const char *end = line.text + line.length;
        const char *first = memchr(line.text, ':', line.length);
        const char *second = first ? memchr(first + 1, ':', (size_t)(end - first - 1)) : nullptr;
        if (!second)
            continue;
        snprintf(membership->controllers, sizeof membership->controllers, "%.*s",
                 (int)(second - first - 1), first + 1);
        snprintf(membership->path, sizeof membership->path, "%.*s", (int)(end - second - 1),
                 second + 1);
        return true;
    }
    return false;
}

static int rank_membership(const struct cgroup_membership *membership)
{
    static const char *const controllers_by_rank[] = {"cpu,cpuacct", "cpu", "name=systemd",
                                                      "perf_event", ""};
    if (strcmp(membership->path, "/") == 0)
        return 0;
    AUTO_FREE char *container = cgroup_get_container_name(membership->path);
    int score = 1;
    for (size_t i = 0; i < countof(controllers_by_rank); i++) {
        if (strcmp(membership->controllers, controllers_by_rank[i]) == 0)
            score += 1 + (int)i;
    }
    return container ? score + 1 + (int)countof(controllers_by_rank) : score;
}

char *cgroup_choose_path(const char *listing)
{
    struct line_reader lines = line_reader_open(bytes_of(listing, strlen(listing)));
    char *best = alloc_string("/");
    int best_rank = 0;
    for (struct cgroup_membership membership; parse_next_membership(&lines, &membership);) {
        int new_rank = rank_membership(&membership);
        if (new_rank > best_rank) {
            free(best);
            best = alloc_string(membership.path);
            best_rank = new_rank;
        }
    }
    return best;
}

bool cgroup_contains(const char *cgroup, const char *listing)
{
    cgroup += strspn(cgroup, "/");
    size_t length = strlen(cgroup);
    while (length && cgroup[length - 1] == '/')
        length--;
    struct line_reader lines = line_reader_open(bytes_of(listing, strlen(listing)));
    for (struct cgroup_membership membership; parse_next_membership(&lines, &membership);) {
        const char *path = membership.path + strspn(membership.path, "/");
        if (!length ||
            (strncmp(path, cgroup, length) == 0 && (!path[length] || path[length] == '/')))
            return true;
    }
    return false;
}

// The last one, which is the innermost where containers are nested.
static const char *find_container_id(const char *path)
{
    const char *id = nullptr;
    for (const char *at = path; *at;) {
        size_t length = strspn(at, HEX_DIGITS);
        if (length == CONTAINER_ID_LENGTH)
            id = at;
        at += MAX(length, 1);
    }
    return id;
}

static const char *find_pod_id(const char *path)
{
    for (const char *at = strstr(path, "kubepods"); at && (at = strstr(at, "pod"));) {
        at += strlen("pod");
        if (strspn(at, HEX_DIGITS) >= SHORT_POD_LENGTH)
            return at;
    }
    return nullptr;
}

static const char *get_container_runtime(const char *path)
{
    static const char *const runtimes[][2] = {
        {"docker", "docker"},        {"/moby/", "docker"},
        {"libpod", "podman"},        {"crio", "crio"},
        {"nerdctl", "containerd"},   {"containerd", "containerd"},
        {"/default/", "containerd"}, {"/k8s.io/", "containerd"}};
    for (size_t i = 0; i < countof(runtimes); i++) {
        if (strstr(path, runtimes[i][0]))
            return runtimes[i][1];
    }
    return "container";
}

// systemd escapes special bytes in a unit's name as \xNN.
static char *unescape_unit_name(char *name)
{
    char *out = name;
    for (const char *in = name; *in; out++) {
        bool is_escape = in[0] == '\\' && in[1] == 'x' && strspn(in + 2, HEX_DIGITS) >= 2;
        *out = is_escape ? (char)strtol((char[]){in[2], in[3], 0}, nullptr, 16) : *in;
        in += is_escape ? 4 : 1;
    }
    *out = 0;
    return name;
}

// The outermost machine, or else the innermost unit.
static char *get_unit_name(const char *path)
{
    AUTO_FREE char *copy = alloc_string(path);
    const char *unit = nullptr, *parent = "";
    for (char *rest = copy, *part; (part = strsep(&rest, "/")); parent = part) {
        if (fnmatch("lxc.payload.?*", part, 0) == 0)
            return alloc_printf("lxc:%s", part + strlen("lxc.payload."));
        if (strcmp(parent, "lxc") == 0 || strcmp(parent, "lxc.payload") == 0)
            return alloc_printf("lxc:%s", part);
        if (fnmatch("?*.@(service|scope|socket|mount)", part, FNM_EXTMATCH) == 0) {
            unit = part;
            if (strcmp(parent, "machine.slice") == 0)
                break;
        }
    }
    return unit ? unescape_unit_name(alloc_string(unit)) : nullptr;
}

char *cgroup_get_container_name(const char *path)
{
    const char *id = find_container_id(path), *pod = find_pod_id(path);
    if (pod && id)
        return alloc_printf("k8s:%.*s/%.*s", SHORT_POD_LENGTH, pod, SHORT_ID_LENGTH, id);
    if (pod)
        return alloc_printf("k8s:%.*s", SHORT_POD_LENGTH, pod);
    if (id)
        return alloc_printf("%s:%.*s", get_container_runtime(path), SHORT_ID_LENGTH, id);
    return get_unit_name(path);
}
