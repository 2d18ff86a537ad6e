#include "sampler/bpf/session.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/ioctl.h>

// A program on a tracepoint runs at every hit, through whichever event it was attached. So it is
// attached once, through a disabled event that stays open.
struct bpf_tracepoint {
    uint64_t id;
    int event;
};

// Loading takes tens of milliseconds, in which a busy ring buffer can overflow.
struct bpf_loader {
    pthread_t thread;
    bpf_entry_point_set entry_points;
    struct bpf_capture_program program;
    struct error error;
    atomic_bool is_done;
};

static void *run_loader(void *argument)
{
    struct bpf_loader *loader = argument;
    (void)bpf_capture_program_load(&loader->program, loader->entry_points, &loader->error);
    loader->is_done = true;
    return nullptr;
}

// Returns whether the program is loaded.
static bool join_loader(struct bpf_session *session)
{
    AUTO_FREE struct bpf_loader *loader = session->loader;
    session->loader = nullptr;
    pthread_join(loader->thread, nullptr);
    session->program = loader->program;
    session->error = loader->error;
    return session->program.object;
}

void bpf_session_init(struct bpf_session *session, const struct access *access,
                      const struct ring_set *rings, struct notices *notices)
{
    session->registry.program = &session->program;
    session->outputs =
        (struct bpf_outputs){.access = access, .rings = rings, .program = &session->program};
    session->notices = notices;
}

void bpf_session_close(struct bpf_session *session)
{
    if (session->loader)
        join_loader(session);
    while (arrlenu(session->tracepoints))
        close(arrpop(session->tracepoints).event);
    arrfree(session->tracepoints);
    stack_requests_deinit(&session->stack_requests);
    bpf_outputs_deinit(&session->outputs);
    bpf_capture_program_unload(&session->program);
}

static void post_failure(struct bpf_session *session, const char *cause)
{
    notices_post(session->notices, "bpf",
                 "Python, Ruby and PHP callers are shown only for blocked threads: %.300s.", cause);
}

// BPF_ENTRY_POINT_COUNT if the event's samples get no capture.
static unsigned find_entry_point(const struct perf_event_attr *attr, enum ring_kind kind)
{
    enum bpf_output_kind output = bpf_outputs_get_kind(kind);
    if (output == BPF_OUTPUT_COUNT || attr->exclude_callchain_user)
        return BPF_ENTRY_POINT_COUNT;
    return attr->type == PERF_TYPE_TRACEPOINT ? BPF_ENTRY_POINT_TRACEPOINT : output;
}

void bpf_session_plan_event(struct bpf_session *session, const struct perf_event_attr *attr,
                            enum ring_kind kind)
{
    unsigned entry_point = find_entry_point(attr, kind);
    if (entry_point != BPF_ENTRY_POINT_COUNT)
        session->entry_points |= 1U << entry_point;
}

static bool can_load(const struct bpf_session *session)
{
    return !session->program.object && !session->error.kind && session->entry_points;
}

// The screen can start to watch waits at any time.
static bpf_entry_point_set get_entry_points(const struct bpf_session *session)
{
    return session->entry_points | 1U << BPF_OUTPUT_WAIT_STACKS;
}

static void start_loader(struct bpf_session *session)
{
    struct bpf_loader *loader = ALLOC(struct bpf_loader);
    loader->entry_points = get_entry_points(session);
    if (pthread_create(&loader->thread, nullptr, run_loader, loader) == 0)
        session->loader = loader;
    else
        free(loader);
}

bool bpf_session_load(struct bpf_session *session)
{
    if (!can_load(session))
        return session->program.object;
    session->needs_attaching =
        (session->loader ? join_loader(session)
                         : bpf_capture_program_load(&session->program, get_entry_points(session),
                                                    &session->error)) &&
        bpf_outputs_open(&session->outputs, false, &session->error);
    if (!session->needs_attaching)
        bpf_session_close(session);
    return session->needs_attaching;
}

static bool attach_to_event(const struct bpf_session *session, int event, unsigned entry_point)
{
    return kernel_control_event(session->outputs.access->kernel, event, PERF_EVENT_IOC_SET_BPF,
                                (uintptr_t)session->program.entry_points[entry_point]) ||
           errno == EEXIST;
}

static bool attach_to_tracepoint(struct bpf_session *session, uint64_t id)
{
    for (size_t i = 0; i < arrlenu(session->tracepoints); i++)
        if (session->tracepoints[i].id == id)
            return true;
    const struct kernel_ops *kernel = session->outputs.access->kernel;
    struct perf_event_attr attr = {
        .size = sizeof attr, .type = PERF_TYPE_TRACEPOINT, .config = id, .disabled = 1};
    int event =
        kernel->open_event(kernel, &attr, (struct perf_target){.task = getpid(), .cpu = -1}, -1);
    if (event < 0)
        return false;
    arrput(session->tracepoints, ((struct bpf_tracepoint){id, event}));
    return attach_to_event(session, event, BPF_ENTRY_POINT_TRACEPOINT);
}

static void open_outputs(struct bpf_session *session, bool replaces_all)
{
    struct error error = {};
    if (!bpf_outputs_open(&session->outputs, replaces_all, &error))
        post_failure(session, error.message);
}

void bpf_session_attach(struct bpf_session *session, int event, const struct perf_event_attr *attr,
                        enum ring_kind kind)
{
    if (!session->program.object)
        return;
    unsigned entry_point = find_entry_point(attr, kind);
    if (entry_point == BPF_ENTRY_POINT_COUNT)
        return;
    open_outputs(session, false);
    if (entry_point == BPF_ENTRY_POINT_TRACEPOINT ? !attach_to_tracepoint(session, attr->config)
                                                  : !attach_to_event(session, event, entry_point))
        notices_post(session->notices, "bpf event",
                     "One event has no Python, Ruby or PHP callers: the kernel rejects a BPF "
                     "program on it (%s).",
                     strerror(errno));
}

void bpf_session_handle_hotplug(struct bpf_session *session)
{
    if (session->program.object)
        open_outputs(session, true);
}

bool bpf_session_add_process(struct bpf_session *session, struct bpf_registration *registration,
                             pid_t tid, const struct capture_binding *binding)
{
    if (!bpf_session_load(session)) {
        if (session->error.kind)
            post_failure(session, session->error.message);
        return true;
    }
    enum bpf_registry_result result =
        bpf_registry_add(&session->registry, registration, tid, binding);
    if (result == BPF_REGISTRY_FULL)
        notices_post(session->notices, "bpf bindings",
                     "Pid %d and others have no Python, Ruby or PHP callers: the limit is %u "
                     "interpreters at a time, not counting forked workers.",
                     tid, BPF_BINDINGS_MAX);
    return result == BPF_REGISTRY_ADDED;
}

void bpf_session_handle_stack_usage(struct bpf_session *session, const struct unwind_input *input,
                                    uint32_t copy_size)
{
    if (stack_requests_count_sample(&session->stack_requests, input->usage) && !session->loader &&
        can_load(session))
        start_loader(session);
    if (session->loader && session->loader->is_done)
        bpf_session_load(session);
    if (session->program.object && (input->usage->is_truncated || input->pages.bytes.size ||
                                    input->pages.goroutine_callers.size))
        stack_requests_update(&session->stack_requests, &session->program, input, copy_size);
}
