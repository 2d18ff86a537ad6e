#include "sampler/target/target_cgroup.h"

#include "sampler/collector/tasks/cgroups.h"

#include <fts.h>
#include <mntent.h>
#include <sys/stat.h>

struct cgroup_hierarchy {
    char mount[256];
    bool filters_events;
};

// The hierarchy that filters events is first: version 2, unless version 1 has that controller.
static struct cgroup_hierarchy *list_hierarchies(const struct kernel_ops *kernel)
{
    AUTO_PROCFS_LINES struct procfs_lines mounts =
        procfs_open_system_file(kernel->root, "self/mounts");
    struct cgroup_hierarchy *list = nullptr;
    struct mntent entry;
    char line[4096];
    size_t filtering_index = SIZE_MAX;
    while (mounts.stream && getmntent_r(mounts.stream, &entry, line, sizeof line)) {
        bool is_unified = strcmp(entry.mnt_type, "cgroup2") == 0;
        if (!is_unified && strcmp(entry.mnt_type, "cgroup") != 0)
            continue;
        if (is_unified ? filtering_index == SIZE_MAX : hasmntopt(&entry, "perf_event") != nullptr)
            filtering_index = arrlenu(list);
        struct cgroup_hierarchy hierarchy = {0};
        snprintf(hierarchy.mount, sizeof hierarchy.mount, "%s", entry.mnt_dir);
        arrput(list, hierarchy);
    }
    if (list && filtering_index != SIZE_MAX) {
        struct cgroup_hierarchy first = list[filtering_index];
        first.filters_events = true;
        list[filtering_index] = list[0];
        list[0] = first;
    }
    return list;
}

static bool open_directory(const struct cgroup_hierarchy *hierarchy, const char *directory,
                           struct target_cgroup *cgroup)
{
    AUTO_FREE char *real_path = realpath(directory, nullptr);
    size_t length = strlen(hierarchy->mount);
    struct stat status;
    if (!real_path || strncmp(real_path, hierarchy->mount, length) != 0 ||
        (real_path[length] && real_path[length] != '/') || stat(real_path, &status) != 0 ||
        !S_ISDIR(status.st_mode))
        return false;
    cgroup->absolute_path = alloc_string(real_path);
    cgroup->path = real_path[length] ? cgroup->absolute_path + length : "/";
    cgroup->descriptor = hierarchy->filters_events ? open(real_path, O_RDONLY | O_CLOEXEC) : -1;
    return true;
}

static bool open_by_path(const struct cgroup_hierarchy *hierarchy, const char *name,
                         struct target_cgroup *cgroup)
{
    AUTO_FREE char *path_in_mount = alloc_printf("%s/%s", hierarchy->mount, name);
    return (name[0] == '/' && open_directory(hierarchy, name, cgroup)) ||
           open_directory(hierarchy, path_in_mount, cgroup);
}

static bool is_container(const char *path, const char *name)
{
    AUTO_FREE char *container = cgroup_get_container_name(path);
    if (!container)
        return false;
    const char *id = container + strlen(container);
    while (id > container && !strchr(":/", id[-1]))
        id--;
    return strcmp(container, name) == 0 || strcmp(id, name) == 0;
}

// Returns the number of directories that match `name`, and sets `first` to the first one's path.
static size_t search_by_name(struct cgroup_hierarchy *hierarchy, const char *name, char **first)
{
    char *roots[] = {hierarchy->mount, nullptr};
    FTS *tree = fts_open(roots, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT | FTS_XDEV, nullptr);
    if (!tree)
        return 0;
    size_t count = 0;
    for (FTSENT *entry; (entry = fts_read(tree));) {
        if (entry->fts_info != FTS_D ||
            (strcmp(entry->fts_name, name) != 0 && !is_container(entry->fts_path, name)))
            continue;
        fts_set(tree, entry, FTS_SKIP); // Its descendants belong to the match.
        if (!count++)
            *first = alloc_string(entry->fts_path);
    }
    fts_close(tree);
    return count;
}

bool target_cgroup_find(const struct kernel_ops *kernel, const char *name,
                        struct target_cgroup *cgroup, struct error *error)
{
    AUTO_ARRAY struct cgroup_hierarchy *hierarchies = list_hierarchies(kernel);
    if (!*name)
        return error_usage(error, "-G needs a cgroup, such as system.slice/nginx.service");
    for (size_t i = 0; i < arrlenu(hierarchies); i++)
        if (open_by_path(&hierarchies[i], name, cgroup))
            return true;
    for (size_t i = 0; i < arrlenu(hierarchies); i++) {
        AUTO_FREE char *directory = nullptr;
        size_t count = search_by_name(&hierarchies[i], name, &directory);
        if (count > 1)
            return error_usage(error, "%zu cgroups are named '%s': give a path, such as %s", count,
                               name, directory);
        if (count && open_directory(&hierarchies[i], directory, cgroup))
            return true;
    }
    return error_fail(error, "there is no cgroup '%s': /proc/PID/cgroup shows a process's cgroup",
                      name);
}

void target_cgroup_deinit(struct target_cgroup *cgroup)
{
    if (cgroup->absolute_path)
        cleanup_close(&cgroup->descriptor);
    free(cgroup->absolute_path);
}

enum target_cgroup_state target_cgroup_refresh(struct target_cgroup *cgroup)
{
    struct stat now, before;
    if (stat(cgroup->absolute_path, &now) != 0)
        return TARGET_CGROUP_REMOVED;
    if (fstat(cgroup->descriptor, &before) != 0 || before.st_ino == now.st_ino)
        return TARGET_CGROUP_UNCHANGED;
    int directory = open(cgroup->absolute_path, O_RDONLY | O_CLOEXEC);
    if (directory < 0)
        return TARGET_CGROUP_REMOVED;
    close(cgroup->descriptor);
    cgroup->descriptor = directory;
    return TARGET_CGROUP_REPLACED;
}
