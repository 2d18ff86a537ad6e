// Merging synthetic ring buffers, counting their losses, and scheduling their drains.
#include "base/alloc.h"
#include "sampler/live/schedule.h"
#include "sampler/ring/ring_loss.h"
#include "tests/support/fake_kernel.h"
#include "tests/support/unit.h"

enum { RING_BYTES = 1024, WORDS_MAX = 40 };

static struct ring *make_rings(size_t count, uint64_t position)
{
    struct ring *rings = ALLOC_ARRAY(struct ring, count);
    for (size_t i = 0; i < count; i++) {
        rings[i] = (struct ring){.control = ALLOC(struct perf_event_mmap_page),
                                 .data = alloc_bytes(RING_BYTES),
                                 .size = RING_BYTES,
                                 .tail = position};
        rings[i].control->data_head = rings[i].control->data_tail = position;
    }
    return rings;
}

static void free_rings(struct ring *rings, size_t count, struct ring_merge *merge)
{
    for (size_t i = 0; i < count; i++) {
        free(rings[i].control);
        free(rings[i].data);
    }
    free(rings);
    ring_merge_deinit(merge);
}

// Each word except the time encodes its index, so that corruption is detected.
static bool write_record(struct ring *ring, uint32_t type, size_t words, nanos time)
{
    struct {
        struct perf_event_header header;
        uint64_t words[WORDS_MAX];
    } record = {.header = {.type = type, .size = 8 + 8 * words}};
    for (size_t i = 0; i < words; i++)
        record.words[i] = time + i + 1;
    record.words[type == PERF_RECORD_SAMPLE ? 3 : words - 3] = time;
    return fake_ring_write(ring, &record.header);
}

static void assert_intact(const struct perf_event_header *record, nanos time)
{
    const uint64_t *words = (const uint64_t *)(record + 1);
    size_t count = record->size / 8 - 1, index = record->type == PERF_RECORD_SAMPLE ? 3 : count - 3;
    for (size_t i = 0; i < count; i++)
        assert_int_equal(words[i], i == index ? (uint64_t)time : time + i + 1);
}

TEST(records_of_256_rings_are_intact_and_ordered)
{
    enum { RINGS = 256 };
    struct random random = {1};
    struct ring *rings = make_rings(RINGS, UINT64_MAX - 4095); // The positions overflow too.
    struct ring_merge merge = {0};
    nanos written = 0, read = 0, time;
    for (int round = 200; round >= 0; round--) {
        for (int i = 0; i < 400; i++)
            written +=
                write_record(&rings[random_below(&random, RINGS)],
                             random_below(&random, 4) ? PERF_RECORD_SAMPLE : PERF_RECORD_MMAP2,
                             4 + random_below(&random, WORDS_MAX - 3), written + 1);
        nanos watermark = round ? written - random_below(&random, 100) : written;
        ring_merge_begin(&merge, rings, RINGS, written);
        for (const struct perf_event_header *record;
             (record = ring_merge_next_record(&merge, watermark, &time));) {
            assert_int_equal(time, ++read);
            assert_intact(record, time);
        }
        assert_int_equal(read, watermark);
    }
    for (size_t i = 0; i < RINGS; i++)
        assert_int_equal(rings[i].control->data_tail, rings[i].control->data_head);
    free_rings(rings, RINGS, &merge);
}

TEST(a_continuously_filled_ring_cannot_stall_the_merge)
{
    struct ring *rings = make_rings(2, 0);
    struct ring_merge merge = {0};
    while (write_record(&rings[0], PERF_RECORD_SAMPLE, 7, 5))
        continue;
    write_record(&rings[1], PERF_RECORD_SAMPLE, 7, 9);
    ring_merge_begin(&merge, rings, 2, 10);
    size_t count = 0, refilled = 0;
    nanos time;
    for (const void *record; (record = ring_merge_next_record(&merge, 10, &time)); count++) {
        assert_ptr_not_equal(record, merge.wrapped);
        refilled += write_record(&rings[0], PERF_RECORD_SAMPLE, 7, 6);
    }
    assert_int_equal(count, RING_BYTES / 64 + 1);
    assert_int_equal(refilled, RING_BYTES / 64);
    free_rings(rings, 2, &merge);
}

TEST(a_damaged_record_does_not_stop_its_ring)
{
    struct ring *rings = make_rings(1, 0);
    struct ring_merge merge = {0};
    nanos time;
    write_record(rings, PERF_RECORD_KSYMBOL, 8, INT64_MAX / 2);
    write_record(rings, PERF_RECORD_SAMPLE, 7, 5);
    ring_merge_begin(&merge, rings, 1, 10);
    assert_int_equal(ring_merge_next_record(&merge, 10, &time)->type, PERF_RECORD_KSYMBOL);
    assert_int_equal(ring_merge_next_record(&merge, 10, &time)->type, PERF_RECORD_SAMPLE);
    assert_null(ring_merge_next_record(&merge, 10, &time));

    memset(rings->data, 0, RING_BYTES);
    rings->control->data_head += 64;
    ring_merge_begin(&merge, rings, 1, 10);
    assert_null(ring_merge_next_record(&merge, 10, &time));
    assert_int_equal(rings->control->data_tail, rings->control->data_head);
    free_rings(rings, 1, &merge);
}

// Milliseconds, with ! after a refresh.
static void assert_slice_ends(nanos refresh, nanos duration, const char *expected)
{
    struct schedule schedule = schedule_make(7 * SECOND, refresh, duration);
    char text[100] = "";
    for (nanos start = schedule.start; strlen(text) < strlen(expected);) {
        nanos end = schedule_get_slice_end(&schedule, start);
        snprintf(text + strlen(text), 20, "%d%s ", (int)((end - schedule.start) / MILLISECOND),
                 end >= schedule_get_next_refresh(&schedule, start) ? "!" : "");
        start = end;
    }
    assert_string_equal(text, expected);
}

TEST(slices_end_early_and_at_least_once_a_second)
{
    assert_slice_ends(SECOND, 0, "60! 150! 400! 1000! 2000! ");
    assert_slice_ends(SECOND / 10, 0, "60! 100! 200! 300! ");
    assert_slice_ends(5 * SECOND / 2, 0, "60! 150! 400! 1400 2400 2500! 3500 ");
    assert_slice_ends(SECOND, 5 * SECOND / 2, "1000! 2000! 2500 ");
}

struct simulated_reader {
    struct schedule schedule;
    nanos now, slice_start;
};

static size_t count_wakeups_in_a_second(struct simulated_reader *reader, bool is_busy,
                                        bool has_execs)
{
    struct schedule *schedule = &reader->schedule;
    size_t count = 0;
    for (nanos end = reader->now + SECOND; reader->now < end; count++) {
        if (has_execs && !schedule->ignores_sideband)
            schedule_handle_sideband(schedule, reader->now);
        reader->now = schedule_get_wake_time(schedule, reader->slice_start);
        nanos slice_end = schedule_get_slice_end(schedule, reader->slice_start);
        if (slice_end < reader->now)
            reader->slice_start = slice_end;
        schedule_handle_drain(schedule, reader->now, is_busy);
    }
    return count;
}

TEST(wakeups_are_few_unless_programs_start)
{
    struct simulated_reader reader = {.schedule = schedule_make(0, SECOND, 0)};
    count_wakeups_in_a_second(&reader, false, false);
    assert_int_equal(count_wakeups_in_a_second(&reader, false, false), 1);
    assert_in_range(count_wakeups_in_a_second(&reader, true, true), 50, 130);
    count_wakeups_in_a_second(&reader, true, false);
    assert_in_range(count_wakeups_in_a_second(&reader, true, false), 4, 6);
}

TEST(each_loss_is_counted_once_whichever_report_comes_first)
{
    struct random random = {3};
    struct ring_loss_counter counter = {};
    uint64_t lost = 0, recorded = 0, reported = 0;
    for (int step = 0; step < 1000; step++) {
        lost += random_below(&random, 5);
        if (random_below(&random, 2)) {
            uint64_t count = random_below(&random, lost - recorded + 1);
            recorded += count;
            reported += ring_loss_add_record(&counter, count);
            assert_in_range(reported, recorded, lost);
        } else {
            reported += ring_loss_reconcile(&counter, lost);
            assert_int_equal(reported, lost);
        }
    }
}

TEST(an_assumed_loss_is_deducted_from_the_next_record)
{
    struct ring_loss_counter counter = {};
    assert_int_equal(ring_loss_assume_one(&counter), 1);
    assert_int_equal(ring_loss_assume_one(&counter), 0);
    assert_int_equal(ring_loss_add_record(&counter, 10), 9);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_of_256_rings_are_intact_and_ordered),
        cmocka_unit_test(a_continuously_filled_ring_cannot_stall_the_merge),
        cmocka_unit_test(a_damaged_record_does_not_stop_its_ring),
        cmocka_unit_test(slices_end_early_and_at_least_once_a_second),
        cmocka_unit_test(wakeups_are_few_unless_programs_start),
        cmocka_unit_test(each_loss_is_counted_once_whichever_report_comes_first),
        cmocka_unit_test(an_assumed_loss_is_deducted_from_the_next_record),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
