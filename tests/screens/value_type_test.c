// An event's value type decides its labels, on the screen and in every report.
#include "tests/support/imported.h"
#include "tests/support/screen_driver.h"
#include "tests/support/unit.h"
#include "ui/export/exporters.h"

static void assert_export_contains(const struct sink *sink, const char *format,
                                   const char *expected, const char *unexpected)
{
    struct export_context context = {
        .base_query = {histogram_take_snapshot(sink->histogram), .objects = sink->objects},
        .notices = sink->notices};
    AUTO_FREE char *text = nullptr;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    assert_true(
        exporter_write(exporter_find_by_name(format), stream, &context, &(struct error){0}));
    fclose(stream);
    export_context_deinit(&context);
    if (!strstr(text, expected) || strstr(text, unexpected))
        fail_msg("the %s report lacks '%s' or has '%s'", format, expected, unexpected);
}

static void assert_wait_event_is_not_cpu(struct event_info event)
{
    struct synthetic_run *run = synthetic_run_create((struct histogram_options){0});
    run->run.events[0] = event;
    synthetic_run_add_samples(run, "cron;main;sleep", 500);
    synthetic_run_advance(run, SECOND);
    struct screen_driver *screen = screen_driver_create(run, (struct screen_driver_options){0});
    screen_driver_assert_shows(screen, "Time%");
    screen_driver_type(screen, "g");
    screen_driver_assert_shows(screen, "self 100.0%  time 50.0%");
    screen_driver_assert_lacks(screen, "CPU ");
    screen_driver_destroy(screen);

    assert_export_contains(&run->sink, "svg", "\"timeLabel\":\"time\"", "\"CPU");
    assert_export_contains(&run->sink, "html", "\"timeLabel\":\"time\"", "\"CPU");
    assert_export_contains(&run->sink, "html", "\"heading\":\"Time%\"", "CPU%");
    synthetic_run_destroy(run);
}

TEST(wall_and_off_cpu_time_are_never_labeled_cpu)
{
    struct event_info wall = {"wall", .type = VALUE_TYPE_WAIT_TIME, .has_stacks = true};
    struct event_info off_cpu = {"off-cpu", .type = VALUE_TYPE_WAIT_TIME, .has_stacks = true};
    assert_wait_event_is_not_cpu(wall);
    assert_wait_event_is_not_cpu(off_cpu);
}

static void write_varint(FILE *stream, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        putc((int)(value & 0x7f) | 0x80, stream);
    putc((int)value, stream);
}

static void write_field(FILE *stream, int field, const char *bytes)
{
    fprintf(stream, "%c%c%s", field << 3 | 2, (int)strlen(bytes), bytes);
}

// A pprof file with a start time and one sample, in the function "work".
static struct imported import_pprof(const char *type, const char *unit, uint64_t value,
                                    nanos duration)
{
    enum { SAMPLE_TYPE = 1, SAMPLE, LOCATION = 4, FUNCTION, STRING, TIME = 9, DURATION };
    char sample[16] = "";
    FILE *stream = fmemopen(sample, sizeof sample, "w");
    fputs("\x08\x01\x10", stream);
    write_varint(stream, value);
    fclose(stream);

    AUTO_FREE char *data = nullptr;
    size_t size;
    stream = open_memstream(&data, &size);
    write_field(stream, SAMPLE_TYPE, "\x08\x01\x10\x02");
    write_field(stream, SAMPLE, sample);
    write_field(stream, LOCATION, "\x08\x01\x22\x02\x08\x01");
    write_field(stream, FUNCTION, "\x08\x01\x10\x03");
    const char *strings[] = {"", type, unit, "work"};
    for (size_t i = 0; i < countof(strings); i++)
        write_field(stream, STRING, strings[i]);
    putc(TIME << 3, stream);
    write_varint(stream, 1700049600 * SECOND);
    putc(DURATION << 3, stream);
    write_varint(stream, duration);
    fclose(stream);
    struct imported imported = imported_from(data, size);
    assert_non_null(imported.profile);
    return imported;
}

static void assert_total_is_not_a_rate(const struct sink *sink, const char *expected)
{
    struct screen_driver *screen = screen_driver_create(&(struct synthetic_run){.sink = *sink},
                                                        (struct screen_driver_options){0});
    screen_driver_assert_shows(screen, expected);
    screen_driver_assert_lacks(screen, "CPU");
    screen_driver_assert_lacks(screen, "Time%");
    screen_driver_destroy(screen);
    assert_export_contains(sink, "text", expected, "a second");
    assert_export_contains(sink, "html", "\"cpuPerPeriod\":null", "CPU%");
}

TEST(a_heap_profile_with_a_duration_is_a_gauge_in_bytes)
{
    AUTO_IMPORTED struct imported heap = import_pprof("inuse_space", "bytes", 4096, 4 * SECOND);
    assert_total_is_not_a_rate(&heap.sink, "4096 bytes in all");
    assert_export_contains(&heap.sink, "svg", "\"unit\":\"bytes\"", "CPU");
}

TEST(a_delay_without_a_duration_is_shown_in_seconds)
{
    AUTO_IMPORTED struct imported mutex =
        import_pprof("delay", "nanoseconds", 1020 * MILLISECOND, 0);
    assert_total_is_not_a_rate(&mutex.sink, "1.02 s in all");
    assert_export_contains(&mutex.sink, "svg", "\"unit\":\"ns\"", "CPU");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(wall_and_off_cpu_time_are_never_labeled_cpu),
        cmocka_unit_test(a_heap_profile_with_a_duration_is_a_gauge_in_bytes),
        cmocka_unit_test(a_delay_without_a_duration_is_shown_in_seconds),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
