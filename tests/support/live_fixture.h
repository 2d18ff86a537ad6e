// A live source that opens its events on a fake kernel, without a reader thread.
#pragma once

#include "sampler/live/live_source.h"
#include "tests/support/fake_kernel.h"
#include "tests/support/synthetic_run.h"
#include "tests/support/unit.h"

#define CYCLES PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES
#define CLOCK PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK
#define DUMMY PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY
#define FAULTS PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS
#define SWITCHES PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES

struct live_fixture {
    struct fake_kernel *fake;
    struct synthetic_run *synthetic_run;
    struct sampling_options options;
    struct live_source *live; // Of the last open.
    struct error error;
    char own_pid[16];
};

// For cmocka.
int live_fixture_set_up(void **state);
int live_fixture_tear_down(void **state);
#define LIVE_TEST(name)                                                                            \
    cmocka_unit_test_setup_teardown(name, live_fixture_set_up, live_fixture_tear_down)

// `events` may be nullptr. The last two fail the test on the opposite outcome.
bool live_fixture_try_open(struct live_fixture *fixture, const char *events);
const struct event_info *live_fixture_open(struct live_fixture *fixture, const char *events);
void assert_open_fails(struct live_fixture *fixture, const char *events, const char *cause);

bool live_fixture_has_notice(struct live_fixture *fixture, const char *text);

// Asserts a fixed period of 1% to 3% more than `counts_per_second / frequency`.
void assert_fixed_period(const struct fake_event *event, uint64_t counts_per_second,
                         uint32_t frequency);

// As fake_kernel_find, but fails the test if there is none.
struct fake_event *live_fixture_find_event(struct live_fixture *fixture, uint32_t type,
                                           uint64_t config, int cpu);
