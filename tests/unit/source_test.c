// The source driver, with a synthetic source_ops.
#include "agg/snapshot.h"
#include "base/alloc.h"
#include "sampler/source/source.h"
#include "tests/support/synthetic_run.h"
#include "tests/support/unit.h"

struct synthetic_source {
    struct source_driver source;
    bool fails_to_open;
    char *calls; // The operations so far.
};

static void log_call(struct source_driver *source, const char *name)
{
    alloc_append(&((struct synthetic_source *)source)->calls, "%s ", name);
}

static bool open_source(struct source_driver *source, struct error *error)
{
    log_call(source, "open");
    assert_null(source->collector);
    source->run.event_count = 1;
    source->collector_options.process_info = &process_info_recorded;
    return !((struct synthetic_source *)source)->fails_to_open || error_fail(error, "no input");
}

static void register_streams(struct source_driver *source)
{
    log_call(source, "register");
    assert_non_null(source->collector);
}

static nanos read_records(struct source_driver *source)
{
    log_call(source, "read");
    source_begin(source, 10 * SECOND);
    source_close_slice(source, 11 * SECOND);
    return 11 * SECOND + 500 * MILLISECOND;
}

// Reports the slice's duration in milliseconds as its lost count.
static struct interval_counts measure_slice(struct source_driver *source, nanos end)
{
    log_call(source, "measure");
    return (struct interval_counts){.lost = (end - source->slice_start) / MILLISECOND};
}

static void destroy_source(struct source_driver *source)
{
    log_call(source, "destroy");
}

static struct synthetic_source make_source(const struct sink *sink)
{
    static const struct source_ops ops = {open_source, register_streams, read_records,
                                          measure_slice, destroy_source};
    return (struct synthetic_source){.source = {.ops = &ops, .sink = sink},
                                     .calls = alloc_string("")};
}

TEST(a_run_closes_its_last_slice_and_ends)
{
    struct synthetic_run *run = synthetic_run_create((struct histogram_options){});
    struct synthetic_source synthetic = make_source(&run->sink);
    assert_true(source_open(&synthetic.source, &(struct error){}));
    source_run(&synthetic.source);
    source_destroy(&synthetic.source);
    assert_string_equal(synthetic.calls, "open register read measure measure destroy ");

    struct snapshot *snapshot = histogram_take_snapshot(run->sink.histogram);
    assert_true(snapshot_get_run_info(snapshot)->has_ended);
    assert_int_equal(snapshot_get_slice_count(snapshot), 2);
    assert_int_equal(snapshot_get_slice_counts(snapshot, 0).lost, 1000);
    assert_int_equal(snapshot_get_slice_counts(snapshot, 1).lost, 500);
    snapshot_unref(snapshot);
    free(synthetic.calls);
    synthetic_run_destroy(run);
}

TEST(a_failed_open_creates_no_collector)
{
    struct synthetic_source synthetic = make_source(nullptr);
    synthetic.fails_to_open = true;
    struct error error;
    assert_false(source_open(&synthetic.source, &error));
    assert_string_equal(error.message, "no input");
    assert_null(synthetic.source.collector);
    source_destroy(&synthetic.source);
    assert_string_equal(synthetic.calls, "open destroy ");
    free(synthetic.calls);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_run_closes_its_last_slice_and_ends),
        cmocka_unit_test(a_failed_open_creates_no_collector),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
