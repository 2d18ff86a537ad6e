#include "sampler/target/target.h"

#include "base/text.h"
#include "sampler/collector/tasks/users.h"

#include <errno.h>
#include <limits.h>

// Skips duplicates. Searches from the end, since the input is mostly sorted.
static void insert_sorted(pid_t **pids, pid_t pid)
{
    size_t index = arrlenu(*pids);
    while (index && (*pids)[index - 1] > pid)
        index--;
    if (!index || (*pids)[index - 1] != pid)
        arrins(*pids, index, pid);
}

static void append_description(struct resolved_target *target, const char *prefix, const char *text)
{
    const char *before = target->description;
    AUTO_FREE char *combined = alloc_printf("%s%s%s%s", before, *before ? ", " : "", prefix, text);
    TEXT_COPY(target->description, combined);
}

static bool add_task(struct resolved_target *target, const char *word, bool is_thread,
                     struct error *error)
{
    const char *noun = is_thread ? "thread" : "process";
    char *end;
    long id = strtol(word, &end, 10);
    if (end == word || *end || id <= 0)
        return error_usage(error, "'%s' is not a %s id: give numbers from 1, as in 4242,4250", word,
                           noun);
    struct procfs_stat stat;
    pid_t pid = id <= INT_MAX ? process_table_read_thread_pid(id) : 0;
    if (!pid || !procfs_read_stat(id, &stat))
        return error_fail(error, "there is no %s %s", noun, word);
    if (stat.is_zombie && (is_thread || stat.thread_count <= 1))
        return error_fail(error, "%s %s has exited already", noun, word);
    insert_sorted(is_thread ? &target->tids : &target->pids, is_thread ? id : pid);
    return true;
}

static bool add_named_processes(struct resolved_target *target, const char *name,
                                struct error *error)
{
    if (!target->processes)
        process_table_update(&target->processes);
    bool found = false;
    for (size_t i = 0; i < arrlenu(target->processes); i++) {
        const struct process_table_entry *entry = &target->processes[i];
        if (entry->pid == getpid() || (entry->stat.is_zombie && entry->stat.thread_count <= 1) ||
            !process_table_matches_name(entry, name))
            continue;
        insert_sorted(&target->pids, entry->pid);
        found = true;
    }
    return found || error_fail(error, "no process is named '%s' (as `ps -e` shows names)", name);
}

static bool is_name(const char *word)
{
    return word[strspn(word, "0123456789-, ")] != 0;
}

static bool add_tasks(struct resolved_target *target, const char *list, bool are_threads,
                      struct error *error)
{
    AUTO_FREE char *copy = alloc_string(list);
    // `pidof` and `pgrep` separate their numbers with spaces and newlines.
    bool has_names = list[strspn(list, "0123456789, \n")] != 0;
    char *rest, *word = strtok_r(copy, has_names ? "," : ", \n", &rest);
    if (!word)
        return add_task(target, list, are_threads, error);
    for (; word; word = strtok_r(nullptr, has_names ? "," : ", \n", &rest))
        if (!(is_name(word) && !are_threads ? add_named_processes(target, word, error)
                                            : add_task(target, word, are_threads, error)))
            return false;
    target->kind = TARGET_TASKS;
    append_description(target, are_threads ? "tid " : has_names ? "" : "pid ", list);
    return true;
}

static bool resolve_cpus(struct resolved_target *target, const char *list,
                         const struct access *access, struct error *error)
{
    if (!cpu_set_parse(&target->cpus, list))
        return error_usage(error, "'%s' is not a list of CPUs, such as 0-3,8", list);
    struct cpu_set missing = cpu_set_subtract(&target->cpus, &access->online);
    if (cpu_set_count(&missing))
        return error_usage(error, "CPU %d is offline or does not exist: %zu are online",
                           cpu_set_get_first(&missing), cpu_set_count(&access->online));
    append_description(target, "CPU ", list);
    return true;
}

static bool resolve_user(struct resolved_target *target, const char *name, struct error *error)
{
    if (!users_find_uid(name, &target->user))
        return error_usage(error, "there is no user '%s' in /etc/passwd: give a uid", name);
    target->by_user = true;
    append_description(target, "user ", name);
    return true;
}

static bool resolve_cgroup(struct resolved_target *target, const char *name,
                           const struct access *access, struct error *error)
{
    if (!target_cgroup_find(access->kernel, name, &target->cgroup, error))
        return false;
    // A cgroup has no perf_event state until some controller is enabled in a version 2 hierarchy.
    struct perf_event_attr attr = kernel_get_dummy_attr();
    struct perf_target probe = {target->cgroup.descriptor, cpu_set_get_first(&access->online),
                                true};
    AUTO_CLOSE int event =
        probe.task < 0 ? -1 : access->kernel->open_event(access->kernel, &attr, probe, -1);
    if (event < 0 && probe.task >= 0 && errno == ENOENT) {
        close(target->cgroup.descriptor);
        target->cgroup.descriptor = -1;
    }
    append_description(target, "cgroup ", target->cgroup.path);
    return true;
}

// If whole CPUs are denied and were not explicitly requested, selects the user's own processes.
static bool restrict_to_access(struct resolved_target *target,
                               const struct sampling_target *options, const struct access *access,
                               struct notices *notices, struct error *error)
{
    if (target->kind != TARGET_MACHINE || access->level == ACCESS_CPU_WIDE)
        return access_require(access, ACCESS_USER_MODE, "sample", error);
    if (options->all || options->cpus || options->cgroup)
        return access_require(access, ACCESS_CPU_WIDE,
                              options->cgroup ? "sample a cgroup" : "sample whole CPUs", error);
    if (target->by_user && target->user != geteuid())
        return access_require(access, ACCESS_CPU_WIDE, "sample another user", error);
    if (!access_require(access, ACCESS_USER_MODE, "sample", error))
        return false;
    target->kind = TARGET_OWN_PROCESSES;
    if (!target->by_user)
        append_description(target, "own processes", "");
    notices_post(
        notices, "own processes",
        "Only your own processes are sampled; other users' and setuid programs are left out: %s.",
        access_get_advice(access, ACCESS_CPU_WIDE).text);
    return true;
}

bool target_resolve(struct resolved_target *target, const struct sampling_target *options,
                    const struct access *access, struct notices *notices, struct error *error)
{
    *target = (struct resolved_target){
        .cpus = cpu_set_get_full(), .descendants = !options->no_inherit, .cgroup.descriptor = -1};
    if ((options->pids && !add_tasks(target, options->pids, false, error)) ||
        (options->tids && !add_tasks(target, options->tids, true, error)) ||
        (options->user && !resolve_user(target, options->user, error)) ||
        (options->cgroup && !resolve_cgroup(target, options->cgroup, access, error)) ||
        (options->cpus && !resolve_cpus(target, options->cpus, access, error)))
        return false;
    // With any other target, a command only ends the run.
    if (options->command && !options->all && !*target->description) {
        target->kind = TARGET_COMMAND;
        arrput(target->pids, options->command);
        append_description(target, "", options->command_name);
    }
    if (!restrict_to_access(target, options, access, notices, error))
        return false;
    if (!*target->description)
        append_description(target, "all CPUs", "");
    return true;
}

void target_init_process(struct resolved_target *target, pid_t pid)
{
    *target = (struct resolved_target){
        .kind = TARGET_TASKS, .cpus = cpu_set_get_full(), .cgroup.descriptor = -1};
    arrput(target->pids, pid);
}

void target_deinit(struct resolved_target *target)
{
    arrfree(target->pids);
    arrfree(target->tids);
    arrfree(target->processes);
    target_cgroup_deinit(&target->cgroup);
    *target = (struct resolved_target){};
}

struct task_filter target_get_filter(const struct resolved_target *target, bool may_be_cpu_wide)
{
    struct task_filter filter = {
        .by_user = target->by_user, .user = target->user, .cgroup = target->cgroup.path};
    if (may_be_cpu_wide || target->tids || !target->descendants) {
        filter.pids = target->pids;
        filter.tids = target->tids;
        filter.descendants = target->descendants;
    }
    return filter;
}
