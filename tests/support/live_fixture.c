#include "tests/support/live_fixture.h"

#include "base/alloc.h"

int live_fixture_set_up(void **state)
{
    struct live_fixture *fixture = *state = ALLOC(struct live_fixture);
    fixture->fake = fake_kernel_create("0-3");
    fixture->synthetic_run = synthetic_run_create((struct histogram_options){0});
    snprintf(fixture->own_pid, sizeof fixture->own_pid, "%d", getpid());
    return 0;
}

int live_fixture_tear_down(void **state)
{
    struct live_fixture *fixture = *state;
    if (fixture->live)
        source_destroy(&fixture->live->source);
    arrfree(fixture->options.events);
    synthetic_run_destroy(fixture->synthetic_run);
    fake_kernel_destroy(fixture->fake);
    free(fixture);
    return 0;
}

bool live_fixture_try_open(struct live_fixture *fixture, const char *events)
{
    if (fixture->live)
        source_destroy(&fixture->live->source);
    arrclear(fixture->fake->events);
    arrfree(fixture->options.events);
    if (events)
        arrput(fixture->options.events, ((struct sampling_event_request){.list = events}));
    fixture->live = live_source_create(&fixture->fake->kernel, &fixture->options,
                                       &fixture->synthetic_run->sink);
    return source_open(&fixture->live->source, &fixture->error);
}

const struct event_info *live_fixture_open(struct live_fixture *fixture, const char *events)
{
    if (!live_fixture_try_open(fixture, events))
        fail_msg("%s", fixture->error.message);
    return fixture->live->source.run.events;
}

void assert_open_fails(struct live_fixture *fixture, const char *events, const char *cause)
{
    assert_false(live_fixture_try_open(fixture, events));
    assert_int_equal(fixture->error.kind, ERROR_FAILED);
    if (!strstr(fixture->error.message, cause))
        fail_msg("no '%s' in: %s", cause, fixture->error.message);
}

bool live_fixture_has_notice(struct live_fixture *fixture, const char *text)
{
    struct notice notices[NOTICES_MAX];
    for (size_t i = notices_read(fixture->synthetic_run->sink.notices, notices); i-- > 0;)
        if (strstr(notices[i].text, text))
            return true;
    return false;
}

struct fake_event *live_fixture_find_event(struct live_fixture *fixture, uint32_t type,
                                           uint64_t config, int cpu)
{
    struct fake_event *event = fake_kernel_find(fixture->fake, type, config, cpu);
    assert_non_null(event);
    return event;
}

void assert_fixed_period(const struct fake_event *event, uint64_t counts_per_second,
                         uint32_t frequency)
{
    uint64_t nominal = counts_per_second / frequency;
    assert_false(event->attr.freq);
    assert_in_range(event->attr.sample_period, nominal * 101 / 100, nominal * 103 / 100 + 3);
}
