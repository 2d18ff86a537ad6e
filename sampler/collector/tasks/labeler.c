#include "sampler/collector/tasks/labeler.h"

#include "base/text.h"
#include "sampler/collector/tasks/cgroups.h"
#include "sampler/collector/tasks/users.h"

// Most changes of user and cgroup directly follow a fork or an exec, so the checks back off.
static constexpr nanos FIRST_CHECK_INTERVAL = 50 * MILLISECOND;
static constexpr nanos LAST_CHECK_INTERVAL = 2 * SECOND;

void task_labeler_deinit(struct task_labeler *labeler)
{
    for (size_t i = 0; i < arrlenu(labeler->names); i++)
        free(labeler->names[i]);
    arrfree(labeler->names);
    task_name_keys_deinit(&labeler->name_keys);
}

static void set_cgroup(struct task_process *process, const char *path)
{
    if (process->cgroup && strcmp(process->cgroup, path) == 0)
        return;
    free(process->cgroup);
    free(process->container);
    process->cgroup = alloc_string(path);
    process->container = cgroup_get_container_name(path);
    process->version++;
}

static bool read_cgroup(const struct task_labeler *labeler, struct task_process *process, pid_t tid,
                        bool is_dead)
{
    char listing[2 * PATH_MAX];
    if (!labeler->process_info->read_file ||
        !labeler->process_info->read_file(process->pid, tid, "cgroup", listing, sizeof listing))
        return false;
    AUTO_FREE char *path = cgroup_choose_path(listing);
    // In v1 hierarchies, a task that has exited seems to be in the root.
    if (is_dead && process->cgroup && strcmp(path, "/") == 0)
        return true;
    set_cgroup(process, path);
    if (labeler->filter_cgroup &&
        process->is_in_cgroup != cgroup_contains(labeler->filter_cgroup, listing)) {
        process->is_in_cgroup = !process->is_in_cgroup;
        process->version++;
    }
    return true;
}

// Reads through the thread `tid`. Returns false if that no longer exists.
static bool read_process(struct task_labeler *labeler, struct task_process *process, pid_t tid)
{
    struct procfs_status status;
    if (!labeler->process_info->read_status(process->pid, tid, &status))
        return false;
    if (!process->user || process->uid != status.user) {
        process->uid = status.user;
        uint32_t index = task_name_keys_intern(&labeler->name_keys,
                                               (struct task_name_key){LABEL_USER, status.user});
        if (index == arrlenu(labeler->names))
            arrput(labeler->names, users_read_name(status.user));
        process->user = labeler->names[index];
        process->version++;
    }
    return read_cgroup(labeler, process, tid, status.state == 'Z' || status.state == 'X');
}

void task_rename_thread(struct task_thread *thread, const char *name)
{
    TEXT_COPY(thread->comm, name);
    thread->has_name = true;
    thread->version = 0;
    if (thread->key.tid == thread->key.pid) {
        TEXT_COPY(thread->process->name, name);
        thread->process->version++;
    }
}

static void find_names(const struct process_info_provider *provider, struct task_thread *thread)
{
    struct task_process *process = thread->process;
    struct task_key key = thread->key;
    char name[PROCFS_COMM_SIZE];
    if (key.pid == 0) {
        task_rename_thread(thread, key.tid == 0 ? "swapper" : "[outside]");
    } else if (provider->read_comm) {
        if (provider->read_comm(key.pid, key.tid, name))
            task_rename_thread(thread, name);
        if (!process->name[0] && provider->read_comm(key.pid, key.pid, process->name))
            process->version++;
    }
    if (thread->comm[0] || thread->has_name)
        return;
    if (provider->names_threads_after_process && process->name[0])
        TEXT_COPY(thread->comm, process->name);
    else
        snprintf(thread->comm, sizeof thread->comm, ":%d", key.tid);
}

void task_labeler_set_labels(const struct task_labeler *labeler, struct task_thread *thread)
{
    if (!thread->has_name)
        find_names(labeler->process_info, thread);
    const struct task_process *process = thread->process;
    thread->task = (struct sample_task){0};
    struct label_values *labels = &thread->task.labels;
    label_values_set_number(labels, LABEL_PID, thread->key.pid);
    label_values_set_number(labels, LABEL_TID, thread->key.tid);
    label_values_set_text(labels, LABEL_COMM, thread->comm);
    label_values_set_text(labels, LABEL_PROCESS, process->name[0] ? process->name : thread->comm);
    label_values_set_text(labels, LABEL_USER, process->user);
    label_values_set_text(labels, LABEL_CGROUP, process->cgroup);
    label_values_set_text(labels, LABEL_CONTAINER, process->container);
}

void task_labeler_check_process(struct task_labeler *labeler, struct task_thread *thread,
                                nanos time)
{
    struct task_process *process = thread->process;
    if (!labeler->process_info->read_status || process->pid <= 0) {
        process->check_time = INT64_MAX;
        return;
    }
    if (!read_process(labeler, process, thread->key.tid) && thread->key.tid != process->pid)
        read_process(labeler, process, process->pid);
    process->check_interval =
        MIN(MAX(2 * process->check_interval, FIRST_CHECK_INTERVAL), LAST_CHECK_INTERVAL);
    process->check_time = time + process->check_interval;
}

void task_inherit_labels(struct task_process *child, const struct task_process *parent)
{
    child->uid = parent->uid;
    child->user = parent->user;
    child->is_in_cgroup = parent->is_in_cgroup;
    child->cgroup = parent->cgroup ? alloc_string(parent->cgroup) : nullptr;
    child->container = parent->container ? alloc_string(parent->container) : nullptr;
}

void task_expire_labels(struct task_process *process)
{
    process->check_time = 0;
    process->check_interval = 0;
}

// No record reports the removal of a cgroup, so paths are stored only if they cannot be reread.
void task_labeler_add_cgroup(struct task_labeler *labeler, uint64_t id, const char *path)
{
    if (!labeler->process_info->read_file &&
        task_name_keys_intern(&labeler->name_keys, (struct task_name_key){LABEL_CGROUP, id}) ==
            arrlenu(labeler->names))
        arrput(labeler->names, alloc_string(path));
}

void task_labeler_set_cgroup(const struct task_labeler *labeler, struct task_thread *thread,
                             uint64_t id)
{
    uint32_t index =
        task_name_keys_find(&labeler->name_keys, (struct task_name_key){LABEL_CGROUP, id});
    if (index != ID_NONE)
        set_cgroup(thread->process, labeler->names[index]);
    else if (thread->cgroup_id) // Otherwise each new thread would cause a read of /proc.
        task_expire_labels(thread->process);
    thread->cgroup_id = id;
}
