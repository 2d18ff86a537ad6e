#include "agg/snapshot.h"
#include "base/alloc.h"
#include "sampler/perf_data/file_header.h"
#include "sampler/perf_data/record_queue.h"

#include "tests/support/import_assertions.h"
#include "tests/support/recorded.h"
#include "tests/support/unit.h"

#include <zstd.h>

// Files are built in stb_ds arrays.
#define PUT(file, ...) put(file, &(__VA_ARGS__), sizeof(__VA_ARGS__))
#define RECORD(file, type, ...) put_record(file, type, &(__VA_ARGS__), sizeof(__VA_ARGS__))
#define WORDS(...) ((uint64_t[]){__VA_ARGS__})

enum { PID = 7 };
#define PIDS ((uint64_t)PID << 32 | PID)

static void put(uint8_t **file, const void *data, size_t size)
{
    if (size)
        memcpy(arraddnptr(*file, size), data, size);
}

static void put_record(uint8_t **file, uint32_t type, const void *body, size_t size)
{
    PUT(file, (struct perf_event_header){type, PERF_RECORD_MISC_USER, size + 8});
    put(file, body, size);
}

struct attr_record {
    struct perf_event_attr attr;
    uint64_t id;
};

static struct attr_record make_attr_record(uint32_t type, uint64_t config, uint64_t id)
{
    return (struct attr_record){{.type = type,
                                 .size = sizeof(struct perf_event_attr),
                                 .config = config,
                                 .sample_period = 10,
                                 .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP |
                                                PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
                                 .sample_id_all = 1},
                                id};
}

static uint8_t *start_pipe(void)
{
    uint8_t *file = nullptr;
    put(&file, "PERFILE2\x10\0\0\0\0\0\0", 16);
    return file;
}

static void put_event(uint8_t **file, struct attr_record attr_record, const char *name)
{
    RECORD(file, RECORD_TYPE_ATTR, attr_record);
    struct {
        uint64_t kind, id;
        char name[32];
    } update = {2, attr_record.id, ""};
    strncpy(update.name, name, sizeof update.name - 1);
    RECORD(file, RECORD_TYPE_EVENT_UPDATE, update);
}

static void put_sample(uint8_t **file, uint64_t id, nanos time)
{
    RECORD(file, PERF_RECORD_SAMPLE, WORDS(id, 0x1234, PIDS, time));
}

static void put_comm(uint8_t **file, char letter, nanos time)
{
    RECORD(file, PERF_RECORD_COMM, WORDS(PIDS, letter, PIDS, time, 1));
}

// As two rings would give them: "a" has one sample and "b" has two.
static uint8_t *make_two_rounds(void)
{
    uint8_t *records = nullptr;
    put_sample(&records, 1, 200);
    put_sample(&records, 1, 400);
    put_comm(&records, 'a', 100);
    put_record(&records, RECORD_TYPE_END_OF_ROUND, nullptr, 0);
    put_sample(&records, 1, 500);
    put_comm(&records, 'b', 300);
    put_record(&records, RECORD_TYPE_END_OF_ROUND, nullptr, 0);
    return records;
}

static uint8_t *make_pipe(const uint8_t *records)
{
    uint8_t *file = start_pipe();
    put_event(&file, make_attr_record(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, 1),
              "cpu-clock:u");
    put(&file, records, arrlenu(records));
    return file;
}

static uint8_t *make_file(const uint8_t *records)
{
    enum { IDS = 16 + sizeof(struct file_header), ATTRS = IDS + 8 };
    struct attr_record attr_record =
        make_attr_record(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, 1);
    size_t attr_size = sizeof attr_record.attr + 16, data = ATTRS + attr_size;
    uint8_t *file = nullptr;
    put(&file, "PERFILE2\x68\0\0\0\0\0\0", 16);
    PUT(&file, (struct file_header){attr_size,
                                    {ATTRS, attr_size},
                                    {data, arrlenu(records)},
                                    .features = {1 << RECORDING_FEATURE_HOST}});
    PUT(&file, attr_record.id);
    PUT(&file, attr_record.attr);
    PUT(&file, (struct file_header_extent){IDS, 8});
    put(&file, records, arrlenu(records));
    struct file_header_extent host = {arrlenu(file) + sizeof host, 9};
    PUT(&file, host);
    put(&file, "\5\0\0\0db-3", 9);
    return file;
}

static struct imported import(const uint8_t *file, enum perf_data_input_kind input_kind)
{
    return imported_from_perf_data(bytes_of(file, arrlenu(file)), input_kind, nullptr);
}

static const struct run_info *get_run(const struct imported *imported)
{
    assert_non_null(imported->profile);
    return imported->profile->summary.run;
}

static double count_samples(const struct imported *imported)
{
    assert_non_null(imported->profile);
    return imported->profile->summary.sums[0].samples;
}

static void assert_two_rounds(const uint8_t *file, enum perf_data_input_kind input_kind)
{
    AUTO_IMPORTED struct imported imported = import(file, input_kind);
    assert_true(get_run(&imported)->has_ended);
    assert_true(value_type_equals(get_run(&imported)->events[0].type, VALUE_TYPE_CPU_TIME));
    assert_false(imported_has_notice(&imported, "before that point"));
    AUTO_FREE char *folded = profile_write_folded(imported.profile);
    assert_non_null(strstr(folded, " 10\nb;"));
    assert_non_null(strstr(folded, " 20\n"));
}

TEST(both_layouts_are_read_in_time_order)
{
    AUTO_ARRAY uint8_t *records = make_two_rounds(), *piped = make_pipe(records),
                       *file = make_file(records);
    assert_two_rounds(piped, PERF_DATA_AS_PIPE);
    assert_two_rounds(piped, PERF_DATA_AS_FILE);
    assert_two_rounds(file, PERF_DATA_AS_FILE);
    assert_two_rounds(file, PERF_DATA_AS_PIPE);
    AUTO_IMPORTED struct imported imported = import(file, PERF_DATA_AS_PIPE);
    assert_string_equal(get_run(&imported)->host, "db-3");
}

// Each second, the task is renamed in one part and sampled in the other. With more CPUs than parts,
// a part may hold several ring buffers, here in the reverse order of time.
static void assert_parts_are_merged(uint32_t cpu_count)
{
    AUTO_ARRAY uint8_t *header = make_pipe(nullptr), *samples = nullptr, *renames = nullptr;
    RECORD(&header, RECORD_TYPE_FEATURE,
           WORDS(RECORDING_FEATURE_CPU_COUNT, (uint64_t)cpu_count << 32 | cpu_count));
    for (int i = 1; i <= 9; i++) {
        put_comm(&renames, i % 3 ? 'a' : 'b', (cpu_count > 2 && i % 3 == 0 ? 12 - i : i) * SECOND);
        put_sample(&samples, 1, i * SECOND + 1);
    }
    struct bytes parts[] = {bytes_of(samples, arrlenu(samples)),
                            bytes_of(renames, arrlenu(renames))};
    AUTO_IMPORTED struct imported imported =
        imported_from_perf_directory(bytes_of(header, arrlenu(header)), parts, countof(parts));
    assert_near(count_samples(&imported), 9, 0);
    assert_near(imported_get_self(&imported, KEY_COMM, "b"), 100.0 / 3, 1e-9);
    parts[0].size--;
    AUTO_IMPORTED struct imported truncated =
        imported_from_perf_directory(bytes_of(header, arrlenu(header)), parts, countof(parts));
    assert_near(count_samples(&truncated), 8, 0);
    assert_true(imported_has_notice(&truncated, "cut short"));
}

TEST(the_parts_of_a_directory_are_merged_in_time_order)
{
    assert_parts_are_merged(2);
    assert_parts_are_merged(4);
}

TEST(a_record_may_span_compressed_records_of_either_kind)
{
    AUTO_ARRAY uint8_t *records = make_two_rounds(), *compressed = nullptr;
    uint8_t stream[1024];
    size_t size = ZSTD_compress(stream, sizeof stream, records, arrlenu(records), 1);
    put_record(&compressed, RECORD_TYPE_COMPRESSED, stream, 21);
    struct {
        uint64_t size;
        uint8_t data[sizeof stream];
    } rest = {.size = size - 21};
    memcpy(rest.data, stream + 21, rest.size);
    RECORD(&compressed, RECORD_TYPE_COMPRESSED_SIZED, rest);
    AUTO_ARRAY uint8_t *file = make_file(compressed);
    assert_two_rounds(file, PERF_DATA_AS_FILE);
}

TEST(a_file_truncated_anywhere_gives_a_notice_or_an_error)
{
    AUTO_ARRAY uint8_t *records = make_two_rounds(), *file = make_file(records);
    double before = 0;
    for (size_t size = 8; size < arrlenu(file); size += 7) {
        AUTO_IMPORTED struct imported imported =
            imported_from_perf_data(bytes_of(file, size), PERF_DATA_AS_FILE, nullptr);
        if (!imported.profile) {
            assert_non_null(strstr(imported.error.message, "cut short"));
            continue;
        }
        assert_true(imported_has_notice(&imported, "input is cut short"));
        assert_true(count_samples(&imported) >= before);
        before = count_samples(&imported);
    }
    assert_near(before, 3, 0);
}

TEST(damage_and_cancellation_keep_what_came_before)
{
    AUTO_ARRAY uint8_t *records = make_two_rounds();
    PUT(&records, (struct perf_event_header){PERF_RECORD_SAMPLE, 0, 0});
    AUTO_ARRAY uint8_t *file = make_file(records);
    AUTO_IMPORTED struct imported damaged = import(file, PERF_DATA_AS_FILE);
    assert_near(count_samples(&damaged), 3, 0);
    assert_true(imported_has_notice(&damaged, "is damaged"));

    atomic_bool is_cancelled = true;
    AUTO_IMPORTED struct imported cancelled =
        imported_from_perf_data(bytes_of(file, arrlenu(file)), PERF_DATA_AS_FILE, &is_cancelled);
    assert_near(count_samples(&cancelled), 0, 0);
    assert_true(imported_has_notice(&cancelled, "not read to its end"));
}

TEST(a_hardware_trace_is_skipped_with_a_notice)
{
    enum { TRACE_SIZE = 2 * RECORD_READER_CHUNK_SIZE + 24 };
    AUTO_ARRAY uint8_t *file = make_pipe(nullptr);
    RECORD(&file, RECORD_TYPE_AUX_TRACE, WORDS(TRACE_SIZE, 0, 0, 0, 0));
    memset(arraddnptr(file, TRACE_SIZE), 0, TRACE_SIZE);
    put_sample(&file, 1, 100);
    AUTO_IMPORTED struct imported imported = import(file, PERF_DATA_AS_PIPE);
    assert_near(count_samples(&imported), 1, 0);
    assert_true(imported_has_notice(&imported, "hardware trace"));
}

TEST(hybrid_groups_become_one_group)
{
    AUTO_ARRAY uint8_t *file = start_pipe();
    put_event(&file, make_attr_record(PERF_TYPE_HARDWARE, 4ULL << 32, 1), "cpu_core/cycles/P");
    put_event(&file, make_attr_record(PERF_TYPE_HARDWARE, 4ULL << 32 | 1, 2),
              "cpu_core/instructions/");
    put_event(&file, make_attr_record(PERF_TYPE_HARDWARE, 7ULL << 32, 3), "cpu_atom/cycles/P");
    put_event(&file, make_attr_record(PERF_TYPE_HARDWARE, 7ULL << 32 | 1, 4),
              "cpu_atom/instructions/");
    put_event(&file, make_attr_record(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY, 5), "dummy:u");
    RECORD(&file, RECORD_TYPE_FEATURE,
           (uint32_t[]){RECORDING_FEATURE_GROUPS, 0, 2, 0, 0, 2, 0, 2, 2, 0});
    put_sample(&file, 1, 100);
    put_sample(&file, 3, 200);
    AUTO_IMPORTED struct imported imported = import(file, PERF_DATA_AS_PIPE);
    const struct run_info *run = get_run(&imported);
    assert_int_equal(run->event_count, 2);
    assert_string_equal(run->events[0].name, "cycles:P");
    assert_true(value_type_equals(run->events[0].type, VALUE_TYPE_CYCLES));
    assert_string_equal(run->events[1].name, "instructions");
    assert_int_equal(run->events[1].leader, 0);
    assert_near(count_samples(&imported), 2, 0);
}

TEST(too_many_events_are_rejected)
{
    AUTO_ARRAY uint8_t *file = start_pipe();
    for (uint64_t id = 0; id <= EVENTS_MAX; id++)
        put_event(&file, make_attr_record(PERF_TYPE_RAW, id, id), "raw");
    AUTO_IMPORTED struct imported imported = import(file, PERF_DATA_AS_PIPE);
    assert_non_null(strstr(imported.error.message, "more than 64 events"));
}

static size_t pop_all(struct record_queue *queue, nanos *latest)
{
    size_t count = 0;
    for (struct record_queue_entry next; record_queue_pop(queue, &next); count++) {
        assert_true(next.time >= *latest);
        *latest = next.time;
        free(next.record);
    }
    return count;
}

TEST(rounds_are_sorted_while_holding_at_most_two)
{
    enum { ROUNDS = 200, EACH = 50 };
    struct random random = {5};
    struct record_queue queue = {0};
    nanos latest = 0;
    size_t popped_count = 0;
    for (size_t round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < EACH; i++)
            record_queue_push(&queue, ALLOC(struct perf_event_header),
                              (nanos)round * 100 + random_below(&random, 200));
        record_queue_end_round(&queue);
        popped_count += pop_all(&queue, &latest);
        assert_true((round + 1) * EACH - popped_count <= EACH);
    }
    record_queue_flush(&queue);
    assert_int_equal(popped_count + pop_all(&queue, &latest), ROUNDS * EACH);
    record_queue_deinit(&queue);
}

TEST(an_unnamed_software_event_has_its_generic_name)
{
    AUTO_ARRAY uint8_t *file = start_pipe();
    put_event(&file, make_attr_record(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_ALIGNMENT_FAULTS, 1), "");
    put_sample(&file, 1, 100);
    AUTO_IMPORTED struct imported imported = import(file, PERF_DATA_AS_PIPE);
    assert_string_equal(get_run(&imported)->events[0].name, "alignment-faults");
}

// The total of a task that was renamed and has exited, after two clock samples 20 seconds apart.
static void assert_off_cpu_total(bool is_in_raw_field)
{
    constexpr uint64_t SORTS_LAST = UINT64_MAX << 32;
    constexpr uint64_t OTHER_PIDS = (uint64_t)8 << 32 | 8;
    constexpr nanos START = 1000 * SECOND;
    AUTO_ARRAY uint8_t *file = start_pipe();
    struct attr_record off_cpu = make_attr_record(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_BPF_OUTPUT, 1);
    off_cpu.attr.sample_type |=
        PERF_SAMPLE_PERIOD | (is_in_raw_field ? PERF_SAMPLE_RAW : PERF_SAMPLE_CALLCHAIN);
    put_event(&file, off_cpu, "offcpu-time");
    put_event(&file, make_attr_record(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, 2), "cpu-clock");
    put_comm(&file, 'a', START - 1);
    put_sample(&file, 2, START);
    RECORD(&file, PERF_RECORD_EXIT, WORDS(PIDS, PIDS, START + 1, PIDS, START + 1, 1));
    RECORD(&file, PERF_RECORD_SAMPLE, WORDS(2, 0x1234, OTHER_PIDS, START + 20 * SECOND));
    if (is_in_raw_field) {
        AUTO_ARRAY uint8_t *body = nullptr;
        PUT(&body, WORDS(1, 0, OTHER_PIDS, SORTS_LAST, 1));
        PUT(&body, (uint32_t){7 * 8 + 4});
        PUT(&body, WORDS(PIDS, 5000, 3, PERF_CONTEXT_USER, 0x1234, 0x5678, 0));
        PUT(&body, (uint32_t){0});
        put_record(&file, PERF_RECORD_SAMPLE, body, arrlenu(body));
    } else {
        RECORD(&file, PERF_RECORD_SAMPLE,
               WORDS(1, 0x1234, PIDS, SORTS_LAST, 5000, 3, PERF_CONTEXT_USER, 0x1234, 0x5678));
    }
    AUTO_IMPORTED struct imported imported = import(file, PERF_DATA_AS_PIPE);
    assert_int_equal(count_samples(&imported), 1);
    assert_int_equal(imported.profile->summary.sums[0].period, 5000);
    assert_int_equal(span_get_length(imported.profile->summary.span), 20 * SECOND + 1);
    AUTO_FREE char *folded = profile_write_folded(imported.profile);
    assert_memory_equal(folded, "a;", 2);
    assert_non_null(strchr(folded + 2, ';'));
}

TEST(off_cpu_totals_have_their_task_and_do_not_extend_the_span)
{
    assert_off_cpu_total(false);
    assert_off_cpu_total(true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(both_layouts_are_read_in_time_order),
        cmocka_unit_test(the_parts_of_a_directory_are_merged_in_time_order),
        cmocka_unit_test(a_record_may_span_compressed_records_of_either_kind),
        cmocka_unit_test(a_file_truncated_anywhere_gives_a_notice_or_an_error),
        cmocka_unit_test(damage_and_cancellation_keep_what_came_before),
        cmocka_unit_test(a_hardware_trace_is_skipped_with_a_notice),
        cmocka_unit_test(hybrid_groups_become_one_group),
        cmocka_unit_test(an_unnamed_software_event_has_its_generic_name),
        cmocka_unit_test(off_cpu_totals_have_their_task_and_do_not_extend_the_span),
        cmocka_unit_test(too_many_events_are_rejected),
        cmocka_unit_test(rounds_are_sorted_while_holding_at_most_two),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
