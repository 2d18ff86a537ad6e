// What is opened with restricted permissions, and how a denial is explained.
#include "base/alloc.h"
#include "sampler/doctor.h"
#include "tests/support/live_fixture.h"

#include <errno.h>

#define ID "0123456789abcdef" // A quarter of a container's.

TEST(rings_shrink_to_the_locked_memory)
{
    struct live_fixture *fixture = *state;
    fixture->fake->max_ring_bytes = 256 * KIB;
    live_fixture_open(fixture, nullptr);
    assert_true(live_fixture_has_notice(fixture, "ulimit -l"));
    fixture->fake->max_ring_bytes = 8 * KIB;
    assert_open_fails(fixture, nullptr, "ulimit -l");
}

TEST(an_unprivileged_user_gets_the_maximum_access)
{
    struct live_fixture *fixture = *state;
    fixture->fake->allowed = ACCESS_USER_MODE;
    fixture->fake->counter_errno = ENOENT;
    fixture->options.target.pids = fixture->own_pid;
    assert_string_equal(live_fixture_open(fixture, "cycles,off-cpu")->name, "cpu-clock");
    assert_true(live_fixture_find_event(fixture, CLOCK, 0)->attr.exclude_kernel);
    assert_null(fake_kernel_find(fixture->fake, SWITCHES, 0));
    assert_true(live_fixture_has_notice(fixture, "Time in the kernel is left out"));
    assert_open_fails(fixture, "cs", "perf_event_paranoid=1");
    fixture->options.target = (struct sampling_target){.all = true};
    assert_open_fails(fixture, nullptr, "perf_event_paranoid=0");
}

TEST(a_total_denial_names_its_cause)
{
    static const struct {
        int open_errno;
        const char *paranoid, *status, *cause;
    } cases[] = {
        {EACCES, "3", "\nCapEff:\t0000004000000000", "CAP_SYS_ADMIN"},
        {EACCES, "2", "\nCapEff:\t0", "security module"},
        {EPERM, "2", "\nSeccomp:\t2", "seccomp"},
        {ENOSYS, "2", "\nSeccomp:\t0", "CONFIG_PERF_EVENTS"},
    };
    struct live_fixture *fixture = *state;
    fixture->fake->allowed = ACCESS_NONE;
    for (size_t i = 0; i < countof(cases); i++) {
        fixture->fake->open_errno = cases[i].open_errno;
        fake_kernel_write(fixture->fake, "/proc/sys/kernel/perf_event_paranoid", cases[i].paranoid);
        fake_kernel_write(fixture->fake, "/proc/self/status", cases[i].status);
        assert_open_fails(fixture, nullptr, cases[i].cause);
        bool can_sample;
        AUTO_ARRAY struct doctor_diagnostic *diagnostics =
            doctor_check_host(&fixture->fake->kernel, &can_sample);
        assert_false(can_sample);
        assert_non_null(strstr(diagnostics[1].detail, cases[i].cause));
    }
}

TEST(a_cgroup_is_found_in_either_version)
{
    struct live_fixture *fixture = *state;
    const char *root = fixture->fake->kernel.root;
    AUTO_FREE char *mounts = alloc_printf("cgroup %s/cpu cgroup rw,cpu 0 0\n"
                                          "cgroup2 %s/unified cgroup2 rw 0 0",
                                          root, root);
    fake_kernel_write(fixture->fake, "/proc/self/mounts", mounts);
    fake_kernel_write(fixture->fake, "/cpu/old/tasks", "");
    fake_kernel_write(fixture->fake, "/unified/system.slice/db.service/cgroup.procs", "");
    AUTO_FREE char *directory = alloc_printf("%s/unified/system.slice/db.service/", root);
    const char *names[] = {"db.service", "/system.slice/db.service", directory};
    for (size_t i = 0; i < countof(names); i++) {
        fixture->options.target.cgroup = names[i];
        live_fixture_open(fixture, nullptr);
        assert_string_equal(fixture->live->source.run.target, "cgroup /system.slice/db.service");
        assert_true(live_fixture_find_event(fixture, CYCLES, 0)->perf_target.is_cgroup);
    }
    fake_kernel_write(fixture->fake, "/unified/docker-" ID ID ID ID ".scope/init/cgroup.procs", "");
    const char *containers[] = {"docker:0123456789ab", "0123456789ab"};
    for (size_t i = 0; i < countof(containers); i++) {
        fixture->options.target.cgroup = containers[i];
        live_fixture_open(fixture, nullptr);
        assert_string_equal(fixture->live->events.target.cgroup.path,
                            "/docker-" ID ID ID ID ".scope");
    }
    fixture->options.target.cgroup = "old";
    live_fixture_open(fixture, nullptr);
    assert_string_equal(fixture->live->source.collector_options.filter.cgroup, "/old");
    fixture->fake->lacks_cgroup_controller = true;
    fixture->options.target.cgroup = "db.service";
    live_fixture_open(fixture, nullptr);
    assert_false(live_fixture_find_event(fixture, CYCLES, 0)->perf_target.is_cgroup);
    assert_string_equal(fixture->live->source.collector_options.filter.cgroup,
                        "/system.slice/db.service");
    fixture->options.target.cgroup = "../proc";
    assert_open_fails(fixture, nullptr, "no cgroup");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        LIVE_TEST(rings_shrink_to_the_locked_memory),
        LIVE_TEST(an_unprivileged_user_gets_the_maximum_access),
        LIVE_TEST(a_total_denial_names_its_cause),
        LIVE_TEST(a_cgroup_is_found_in_either_version),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
