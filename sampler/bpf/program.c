#include "sampler/bpf/program.h"

#include "base/procfs/task.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/capability.h>

alignas(uint64_t) static const unsigned char OBJECT_BYTES[] = {
#embed "capture.bpf.o"
};

static bool has_capability(const struct procfs_status *status, int capability)
{
    return status->capabilities >> capability & 1;
}

static bool is_locked_down(void)
{
    AUTO_FREE char *modes = procfs_read_text(AT_FDCWD, "/sys/kernel/security/lockdown");
    return modes && strstr(modes, "[confidentiality]");
}

// The identity mapping covers all 2^32 - 1 ids.
static bool is_in_user_namespace(void)
{
    AUTO_FREE char *mapping = procfs_read_text(AT_FDCWD, "/proc/self/uid_map");
    return mapping && !strstr(mapping, "4294967295");
}

static bool fail_to_load(int load_errno, struct error *error)
{
    struct procfs_status status = {};
    if (procfs_read_status(getpid(), PROCFS_PROCESS, &status) &&
        !has_capability(&status, CAP_SYS_ADMIN) &&
        !(has_capability(&status, CAP_BPF) && has_capability(&status, CAP_PERFMON)))
        return error_fail(error, "loading a BPF program needs root, or CAP_BPF and CAP_PERFMON");
    if (is_in_user_namespace())
        return error_fail(error, "a BPF program cannot be loaded in a user namespace; run as root "
                                 "on the host");
    if (is_locked_down())
        return error_fail(error, "kernel lockdown (confidentiality) forbids BPF programs to read "
                                 "memory; boot with lockdown=integrity");
    if (load_errno == EPERM || (load_errno == ENOSYS && status.has_seccomp))
        return error_fail(error, "%s denies the bpf system call; allow it there",
                          status.has_seccomp ? "a seccomp filter" : "a security module");
    return error_fail(error,
                      "the BPF program cannot be loaded (%s); it needs Linux 5.6 or later, with "
                      "CONFIG_BPF_EVENTS and CONFIG_DEBUG_INFO_BTF",
                      strerror(load_errno));
}

static struct bpf_program *find_entry_point(const struct bpf_object *object, unsigned index)
{
    static const char *const NAMES[BPF_ENTRY_POINT_COUNT] = {
        [BPF_OUTPUT_SAMPLES] = "stacktop_sample",
        [BPF_OUTPUT_WAIT_STACKS] = "stacktop_wait",
        [BPF_OUTPUT_OCCURRENCES] = "stacktop_event",
        [BPF_ENTRY_POINT_TRACEPOINT] = "stacktop_trace",
    };
    return bpf_object__find_program_by_name(object, NAMES[index]);
}

bool bpf_capture_program_load(struct bpf_capture_program *program, bpf_entry_point_set entry_points,
                              struct error *error)
{
    libbpf_set_print(nullptr);
    LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "stacktop");
    struct bpf_object *object = bpf_object__open_mem(OBJECT_BYTES, sizeof OBJECT_BYTES, &options);
    if (!object)
        return fail_to_load(errno, error);
    struct bpf_map *outputs = bpf_object__find_map_by_name(object, "outputs");
    int cpu_count = libbpf_num_possible_cpus();
    cpu_count = MAX(cpu_count, 1);
    bpf_map__set_max_entries(outputs, cpu_count * BPF_OUTPUT_COUNT);
    bpf_map__set_max_entries(bpf_object__find_map_by_name(object, "walks"), cpu_count);
    bpf_map__set_max_entries(bpf_object__find_map_by_name(object, "stack_states"),
                             cpu_count * BPF_OUTPUT_COUNT);
    for (unsigned i = 0; i < BPF_ENTRY_POINT_COUNT; i++)
        bpf_program__set_autoload(find_entry_point(object, i), entry_points >> i & 1);
    int result = bpf_object__load(object);
    if (result) {
        bpf_object__close(object);
        return fail_to_load(-result, error);
    }
    *program = (struct bpf_capture_program){
        .object = object,
        .bindings = bpf_object__find_map_fd_by_name(object, "bindings"),
        .outputs = bpf_map__fd(outputs),
        .stack_requests = bpf_object__find_map_fd_by_name(object, "stack_requests"),
        .stack_copy_size = bpf_object__find_map_fd_by_name(object, "stack_copy_size"),
    };
    for (unsigned i = 0; i < BPF_ENTRY_POINT_COUNT; i++)
        program->entry_points[i] = bpf_program__fd(find_entry_point(object, i));
    return true;
}

void bpf_capture_program_unload(struct bpf_capture_program *program)
{
    bpf_object__close(program->object);
    *program = (struct bpf_capture_program){};
}
