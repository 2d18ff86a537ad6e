#include "tests/support/fake_kernel.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "tests/support/unit.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>

static struct fake_event *get_event(const struct kernel_ops *kernel, int descriptor)
{
    const struct fake_kernel *fake = (const struct fake_kernel *)kernel;
    for (size_t i = arrlenu(fake->events); i-- > 0;)
        if (fake->events[i].descriptor == descriptor)
            return &fake->events[i];
    fail_msg("descriptor %d is not an event", descriptor);
    return nullptr;
}

static bool is_too_new(const struct fake_kernel *fake, const struct perf_event_attr *attr)
{
    return (attr->ksymbol && fake->version < 501) ||
           (attr->sample_type & PERF_SAMPLE_WEIGHT_STRUCT && fake->version < 512) ||
           (attr->sample_type & PERF_SAMPLE_CGROUP && fake->version < 507) ||
           (attr->inherit_thread && fake->version < 513) ||
           (attr->read_format & PERF_FORMAT_LOST && fake->version < 600);
}

static int check_counter(const struct fake_kernel *fake, const struct perf_event_attr *attr,
                         int cpu)
{
    if (attr->type == PERF_TYPE_SOFTWARE || attr->type == PERF_TYPE_TRACEPOINT)
        return attr->branch_sample_type ? EOPNOTSUPP : 0;
    if (fake->counter_errno)
        return fake->counter_errno;
    if (attr->type == PERF_TYPE_RAW && fake->raw_cpus && cpu >= fake->raw_cpus)
        return ENOENT;
    if (attr->precise_ip > fake->precision || (fake->must_exclude_guests && !attr->exclude_guest) ||
        (attr->branch_sample_type && !fake->has_branch_records))
        return EOPNOTSUPP;
    return 0;
}

// In the kernel's own order.
static int check_open(const struct fake_kernel *fake, const struct perf_event_attr *attr,
                      struct perf_target perf_target)
{
    if (fake->allowed == ACCESS_NONE)
        return fake->open_errno;
    if (is_too_new(fake, attr))
        return EINVAL;
    if (!attr->exclude_kernel && fake->allowed < ACCESS_KERNEL_MODE)
        return fake->open_errno;
    if (perf_target.is_cgroup && fake->lacks_cgroup_controller)
        return ENOENT;
    const struct kernel_ops *kernel = &fake->kernel;
    if (attr->freq &&
        (long)attr->sample_freq > procfs_read_sysctl(kernel->root, "perf_event_max_sample_rate", 0))
        return EINVAL;
    int open_errno = check_counter(fake, attr, perf_target.cpu);
    if (open_errno)
        return open_errno;
    if (attr->precise_ip && fake->is_precise_only_on_cpus && perf_target.task != KERNEL_ALL_TASKS)
        return EINVAL;
    return perf_target.task == KERNEL_ALL_TASKS && fake->allowed < ACCESS_CPU_WIDE
               ? fake->open_errno
               : 0;
}

static int open_event(const struct kernel_ops *kernel, const struct perf_event_attr *attr,
                      struct perf_target perf_target, int group)
{
    struct fake_kernel *fake = ((const struct fake_kernel *)kernel)->self;
    int open_errno = check_open(fake, attr, perf_target);
    errno = open_errno;
    int descriptor = open_errno ? -1 : eventfd(0, EFD_CLOEXEC);
    struct fake_event event = {.attr = *attr,
                               .perf_target = perf_target,
                               .descriptor = descriptor,
                               .leader = group,
                               .output = -1};
    if (descriptor >= 0)
        arrput(fake->events, event);
    return descriptor;
}

static int control(const struct kernel_ops *kernel, int descriptor, unsigned long request,
                   uintptr_t value)
{
    struct fake_event *event = get_event(kernel, descriptor);
    if (request == PERF_EVENT_IOC_ID)
        *(uint64_t *)value = event - ((const struct fake_kernel *)kernel)->events + 1;
    if (request == PERF_EVENT_IOC_ENABLE || request == PERF_EVENT_IOC_DISABLE)
        event->attr.disabled = request == PERF_EVENT_IOC_DISABLE;
    if (request == PERF_EVENT_IOC_SET_OUTPUT) {
        const struct fake_event *ring_owner = get_event(kernel, (int)value);
        assert_non_null(ring_owner->ring.control);
        assert_int_equal(ring_owner->perf_target.cpu, event->perf_target.cpu);
        assert_int_equal(ring_owner->attr.clockid, event->attr.clockid);
        event->output = ring_owner->descriptor;
    }
    return 0;
}

static ssize_t read_event(const struct kernel_ops *kernel, int descriptor, uint64_t *words,
                          size_t size)
{
    const struct fake_event *event = get_event(kernel, descriptor);
    nanos before = clock_now(), now;
    while ((now = clock_now()) == before)
        continue;
    uint64_t reading[] = {0, event->enabled, event->running, event->lost};
    if (event->attr.type == PERF_TYPE_SOFTWARE && event->attr.config == PERF_COUNT_SW_DUMMY)
        reading[1] = event->is_detached ? 1 : now;
    if (event->attr.type == PERF_TYPE_HARDWARE && !event->attr.sample_period) {
        reading[0] = now * ((const struct fake_kernel *)kernel)->cycles_per_nanosecond;
        reading[1] = reading[2] = now;
    }
    memcpy(words, reading, MIN(size, sizeof reading));
    return MIN(size, sizeof reading);
}

static void *map_ring(const struct kernel_ops *kernel, int descriptor, size_t size)
{
    size_t limit = ((const struct fake_kernel *)kernel)->max_ring_bytes, page = getpagesize();
    errno = EPERM;
    if (limit && size - page > limit)
        return MAP_FAILED;
    assert_int_equal(__builtin_popcountll(size - page), 1);
    void *memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    get_event(kernel, descriptor)->ring =
        (struct ring){.control = memory, .data = (uint8_t *)memory + page, .size = size - page};
    return memory;
}

static int open_tracefs(const struct kernel_ops *kernel)
{
    AUTO_FREE char *path = alloc_printf("%s/tracing", kernel->root);
    return open(path, O_RDONLY | O_CLOEXEC);
}

struct fake_kernel *fake_kernel_create(const char *cpus)
{
    struct fake_kernel *fake = ALLOC(struct fake_kernel);
    char *root = mkdtemp(alloc_string(P_tmpdir "/fake-kernel-XXXXXX"));
    assert_non_null(root);
    *fake = (struct fake_kernel){
        .kernel = {root, open_event, control, read_event, map_ring, open_tracefs},
        .self = fake,
        .root = root,
        .version = 612,
        .allowed = ACCESS_CPU_WIDE,
        .open_errno = EACCES,
        .precision = 3,
        .cycles_per_nanosecond = 3,
    };
    fake_kernel_write(fake, "/sys/devices/system/cpu/online", cpus);
    fake_kernel_write(fake, "/proc/sys/kernel/perf_event_max_sample_rate", "100000");
    return fake;
}

static int remove_entry(const char *path, const struct stat *, int, struct FTW *)
{
    return remove(path);
}

void fake_kernel_destroy(struct fake_kernel *fake)
{
    nftw(fake->kernel.root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    free(fake->root);
    arrfree(fake->events);
    free(fake);
}

void fake_kernel_write(struct fake_kernel *fake, const char *path, const char *text)
{
    AUTO_FREE char *full_path = alloc_printf("%s%s", fake->kernel.root, path);
    for (char *slash = full_path + strlen(fake->kernel.root); (slash = strchr(slash + 1, '/'));) {
        *slash = 0;
        mkdir(full_path, 0700);
        *slash = '/';
    }
    AUTO_FCLOSE FILE *file = fopen(full_path, "we");
    assert_true(file && fprintf(file, "%s\n", text) > 0);
}

void fake_kernel_add_pmu(struct fake_kernel *fake, const char *name, int type, const char *cpus)
{
    AUTO_FREE char *number = alloc_printf("%d", type);
    const char *files[][2] = {
        {"type", number},
        {"cpus", cpus},
        {"format/event", "config:0-7,32-35"},
        {"format/umask", "config:8-15"},
        {"format/inv", "config:23"},
        {"format/ldlat", "config1:0-15"},
        {"events/mem-loads", "event=0xcd,umask=0x1,ldlat=3"},
        {"events/mem-stores", "event=0xd0,umask=0x82"},
    };
    for (size_t i = 0; i < countof(files); i++) {
        AUTO_FREE char *path =
            alloc_printf("/sys/bus/event_source/devices/%s/%s", name, files[i][0]);
        if (files[i][1])
            fake_kernel_write(fake, path, files[i][1]);
    }
}

struct fake_event *fake_kernel_find(struct fake_kernel *fake, uint32_t type, uint64_t config,
                                    int cpu)
{
    for (size_t i = arrlenu(fake->events); i-- > 0;) {
        struct fake_event *event = &fake->events[i];
        if (event->attr.type == type && event->attr.config == config &&
            event->perf_target.cpu == cpu && event->output >= 0 &&
            (!event->attr.disabled || event->attr.enable_on_exec))
            return event;
    }
    return nullptr;
}

bool fake_ring_write(const struct ring *ring, const struct perf_event_header *record)
{
    uint64_t head = ring->control->data_head;
    uint64_t tail = __atomic_load_n(&ring->control->data_tail, __ATOMIC_ACQUIRE);
    if (head - tail + record->size > ring->size)
        return false;
    size_t index = head % ring->size, first = MIN(record->size, ring->size - index);
    memcpy(ring->data + index, record, first);
    memcpy(ring->data, (const uint8_t *)record + first, record->size - first);
    __atomic_store_n(&ring->control->data_head, head + record->size, __ATOMIC_RELEASE);
    return true;
}

bool fake_kernel_sample(struct fake_kernel *fake, const struct fake_event *event, nanos time,
                        uint64_t period)
{
    assert_int_equal(event->attr.sample_type,
                     KERNEL_COMMON_SAMPLE_FIELDS | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CGROUP);
    uint64_t pid = getpid();
    struct {
        struct perf_event_header header;
        uint64_t fields[7];
    } sample = {
        {PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, sizeof sample},
        {event - fake->events + 1, 0x1000, pid << 32 | pid, time, event->perf_target.cpu, period}};
    return fake_ring_write(&get_event(&fake->kernel, event->output)->ring, &sample.header);
}
