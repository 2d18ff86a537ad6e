#include "base/alloc.h"
#include "sampler/collector/records/sideband.h"
#include "tests/support/record_feed.h"
#include "tests/support/unit.h"

#include <event-parse.h>

#define KERNEL_PART ((uint64_t)PERF_CONTEXT_KERNEL)
#define USER_PART ((uint64_t)PERF_CONTEXT_USER)
#define DEFERRED_PART ((uint64_t)-640)

static struct record_feed *create_feed(struct collector_options options, struct stream stream)
{
    struct record_feed *feed = feed_create(options);
    feed_add_stream(feed, stream);
    feed_comm(feed, "app", true);
    feed_mmap(feed, 0x1000, 0x1000, "/bin/app");
    feed_mmap(feed, FEED_KERNEL, 0x1000, "[kernel.kallsyms]_text");
    return feed;
}

static struct record_feed *create_feed_with_attr(struct perf_event_attr attr)
{
    return create_feed((struct collector_options){0}, (struct stream){.attr = attr});
}

static struct perf_event_header *make_record(uint32_t type, uint16_t misc, const uint64_t *body,
                                             size_t size)
{
    struct perf_event_header *record = alloc_bytes(sizeof *record + size);
    *record = (struct perf_event_header){type, misc, sizeof *record + size};
    memcpy(record + 1, body, size);
    return record;
}

TEST(all_fields_are_parsed_and_truncated_records_are_rejected)
{
    struct perf_event_attr attr = {
        .sample_type = (PERF_SAMPLE_MAX - 1) & ~(uint64_t)PERF_SAMPLE_WEIGHT,
        .read_format = PERF_FORMAT_MAX - 1,
        .branch_sample_type = PERF_SAMPLE_BRANCH_HW_INDEX,
        .sample_regs_user = 0x11,
        .sample_regs_intr = 0x100,
    };
    // clang-format off
    static const uint64_t body[] = {
        7, 0x1234, HALVES(10, 11), 999, 0xda7a, 7, 70, 3, 5000, // Up to the period.
        1, 0, 0, 42, 8, 0,                                      // A group of one.
        2, USER_PART, 0x1234,
        HALVES(4, 0xabcd),                                      // Raw data.
        1, 0, 0xf0, 0x70, 1,                                    // Branches.
        PERF_SAMPLE_REGS_ABI_64, 100, 101,
        16, 0x51, 0x52, 8,                                      // Half of the stack is stale.
        77, 88, 0,                                              // Weight, source, transaction.
        PERF_SAMPLE_REGS_ABI_64, 0, 0, 66};                     // Registers, address, cgroup.
    // clang-format on
    AUTO_FREE struct perf_event_header *record =
        make_record(PERF_RECORD_SAMPLE, 0, body, sizeof body);
    struct raw_sample sample;
    assert_true(raw_sample_parse(record, &attr, &sample));
    assert_int_equal(sample.origin.tid, 11);
    assert_int_equal(sample.origin.cpu, 3);
    assert_int_equal(sample.address, 0xda7a);
    assert_int_equal(sample.period, 5000);
    assert_int_equal(sample.readings.first[0], 42);
    assert_int_equal(sample.readings.first[sample.readings.id_offset], 8);
    assert_int_equal(sample.chain.user.values[0], 0x1234);
    assert_int_equal(bytes_u32(&sample.trace_data), 0xabcd);
    assert_int_equal(sample.branches->to, 0x70);
    assert_int_equal(sample.registers[1], 101);
    assert_int_equal(sample.stack.size, 8);
    assert_int_equal(sample.weight, 77);
    assert_int_equal(sample.data_source, 88);
    assert_int_equal(sample.cgroup, 66);
    assert_int_equal(raw_sample_peek_time(record, attr.sample_type), 999);
    assert_int_equal(raw_sample_peek_id(record, attr.sample_type), 7);

    while (record->size--)
        assert_false(raw_sample_parse(record, &attr, &sample));
}

TEST(a_kernel_thread_has_no_registers_and_no_stack_size)
{
    struct perf_event_attr attr = {.sample_type = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER |
                                                  PERF_SAMPLE_WEIGHT,
                                   .sample_regs_user = 0xff};
    AUTO_FREE struct perf_event_header *record = make_record(PERF_RECORD_SAMPLE, 0, WORDS(0, 0, 9));
    struct raw_sample sample;
    assert_true(raw_sample_parse(record, &attr, &sample));
    assert_null(sample.registers);
    assert_int_equal(sample.weight, 9);
}

TEST(another_profilers_flag_and_stale_bytes_are_ignored)
{
    AUTO_FREE struct perf_event_header *mmap =
        make_record(PERF_RECORD_MMAP2, PERF_RECORD_MISC_MMAP_BUILD_ID,
                    WORDS(1, 0x1000, 0x1000, 0, 20, 555, 0, 0, '/'));
    struct sideband_record parsed;
    assert_true(sideband_parse(mmap, false, &parsed));
    assert_int_equal(parsed.mapping.inode, 555);
    assert_int_equal(parsed.mapping.build_id.size, 0);
    assert_true(sideband_parse(mmap, true, &parsed));
    assert_int_equal(parsed.mapping.inode, 0);
    assert_int_equal(parsed.mapping.build_id.size, 20);

    struct perf_event_attr attr = {.sample_type = FEED_FIELDS, .sample_id_all = true};
    AUTO_FREE struct perf_event_header *ksymbol =
        make_record(PERF_RECORD_KSYMBOL, 0, WORDS(FEED_KERNEL, 16, 'f', 1, 4242, 0, 1, 666, 666));
    assert_int_equal(sideband_parse_origin(ksymbol, &attr).time, 4242);
}

TEST(invalid_samples_are_dropped_with_a_notice)
{
    struct record_feed *feed =
        create_feed_with_attr((struct perf_event_attr){.sample_type = PERF_SAMPLE_CALLCHAIN});
    feed_sample_with_fields(feed, 0x1010, WORDS(UINT64_C(1) << 61, 0));
    assert_count(feed, "*", 0);
    struct notice notices[NOTICES_MAX];
    assert_int_equal(notices_read(feed->synthetic_run->sink.notices, notices), 1);
    assert_non_null(strstr(notices[0].text, "damaged"));
    feed_destroy(feed);
}

static void feed_chain(struct record_feed *feed)
{
    feed_sample_with_fields(
        feed, FEED_KERNEL + 0x10,
        WORDS(6, KERNEL_PART, FEED_KERNEL + 0x10, FEED_KERNEL + 0x21, USER_PART, 0x1030, 0x1041));
}

TEST(kernel_frames_precede_user_frames_and_callers_are_adjusted)
{
    struct record_feed *feed =
        create_feed_with_attr((struct perf_event_attr){.sample_type = PERF_SAMPLE_CALLCHAIN});
    feed_chain(feed);
    assert_count(feed, "*;app+40;app+30;[kernel]+ffffffff81000020;[kernel]+ffffffff81000010", 1);
    feed_destroy(feed);
}

TEST(exec_has_no_user_frames_after_the_old_program_is_unmapped)
{
    struct record_feed *feed =
        create_feed_with_attr((struct perf_event_attr){.sample_type = PERF_SAMPLE_CALLCHAIN});
    feed_comm(feed, "new", true);
    feed_chain(feed);
    assert_count(feed, "* new/10/10;[kernel]+*20;[kernel]+*10", 1);
    feed_destroy(feed);
}

TEST(max_stack_truncates_with_a_marker)
{
    static const char *const stacks[] = {"*/10;[truncated];[kernel]+????????????????",
                                         "*/10;[truncated];[kernel]+*20;[kernel]+*10",
                                         "*/10;[truncated];app+30;[kernel]+*"};
    for (uint32_t i = 0; i < countof(stacks); i++) {
        struct record_feed *feed =
            create_feed((struct collector_options){.max_stack = i + 1},
                        (struct stream){.attr.sample_type = PERF_SAMPLE_CALLCHAIN});
        feed_chain(feed);
        assert_count(feed, stacks[i], 1);
        feed_destroy(feed);
    }
}

TEST(a_chain_that_ends_at_the_kernels_limit_is_marked)
{
    struct record_feed *feed = create_feed_with_attr(
        (struct perf_event_attr){.sample_type = PERF_SAMPLE_CALLCHAIN, .sample_max_stack = 2});
    feed_sample_with_fields(feed, FEED_KERNEL, WORDS(3, KERNEL_PART, FEED_KERNEL, FEED_KERNEL + 9));
    assert_count(feed, "*/10;[truncated];[kernel]+*08;[kernel]+*00", 1);
    feed_destroy(feed);
}

TEST(a_deferred_chain_joins_its_samples)
{
    struct record_feed *feed =
        create_feed_with_attr((struct perf_event_attr){.sample_type = PERF_SAMPLE_CALLCHAIN});
    for (uint64_t cookie = 5; cookie < 8; cookie++)
        feed_sample_with_fields(feed, FEED_KERNEL,
                                WORDS(4, KERNEL_PART, FEED_KERNEL, DEFERRED_PART, cookie / 2));
    feed_sideband(feed, SIDEBAND_CALLCHAIN_DEFERRED, 0, WORDS(3, 2, 0x1030, 0x1041), nullptr);
    assert_count(feed, "*;app+40;app+30;[kernel]+*", 2);
    assert_count(feed, "*/10;[truncated];[kernel]+*", 1);
    feed_destroy(feed);
}

TEST(group_members_get_their_counter_deltas)
{
    struct perf_event_attr attr = {.sample_type = PERF_SAMPLE_READ,
                                   .read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID};
    struct record_feed *feed = create_feed_with_attr(attr);
    feed_add_stream(feed, (struct stream){.attr = attr, .event = 1});
    feed->id = 1;
    feed_sample_with_fields(feed, 0x1001, WORDS(2, 100, 1, 30, 2));
    feed_sample_with_fields(feed, 0x1002, WORDS(2, 250, 1, 30, 2));
    feed_set_task(feed, 0, 0);
    feed_sample_with_fields(feed, FEED_KERNEL, WORDS(2, 1000, 1, 40, 2));
    feed_set_task(feed, 10, 10);
    feed_sample_with_fields(feed, 0x1003, WORDS(2, 1001, 1, 45, 2));

    assert_int_equal(feed_sum_matching(feed, "0 *+2").period, 150);
    assert_count(feed, "1 *+2", 0);
    assert_int_equal(feed_sum_matching(feed, "0 *").period, 251);
    assert_int_equal(feed_sum_matching(feed, "1 *").period, 35);
    feed_destroy(feed);
}

TEST(branches_share_their_samples_period)
{
    struct record_feed *feed = create_feed_with_attr(
        (struct perf_event_attr){.sample_type = PERF_SAMPLE_BRANCH_STACK, .sample_period = 101});
    feed_sample_with_fields(feed, 0x1010, WORDS(2, 0x1001, 0x1002, 2, 0x1003, FEED_KERNEL, 1));
    struct feed_totals sum = feed_sum_matching(feed, "*;app+10");
    assert_int_equal(sum.count, 1);
    assert_int_equal(sum.period, 101);
    assert_int_equal(SAMPLE_LABEL(sum, LABEL_BRANCH_FROM).address->offset, 3);
    assert_non_null(SAMPLE_LABEL(sum, LABEL_BRANCH_TO).address->object);
    assert_int_equal(SAMPLE_LABEL(sum, LABEL_PREDICTION).number, PREDICTION_WRONG);
    feed_destroy(feed);
}

TEST(an_lbr_call_stack_gives_the_callers)
{
    struct record_feed *feed = create_feed_with_attr(
        (struct perf_event_attr){.sample_type = PERF_SAMPLE_BRANCH_STACK,
                                 .branch_sample_type = PERF_SAMPLE_BRANCH_CALL_STACK});
    feed_sample_with_fields(feed, 0x1010, WORDS(2, 0x1120, 0x1000, 0, 0x1230, 0x1100, 0));
    assert_count(feed, "*/10;app+230;app+120;app+10", 1);
    feed_destroy(feed);
}

TEST(a_guests_address_is_not_looked_up_in_the_host)
{
    struct record_feed *feed = create_feed_with_attr((struct perf_event_attr){0});
    AUTO_FREE struct perf_event_header *record =
        make_record(PERF_RECORD_SAMPLE, PERF_RECORD_MISC_GUEST_USER,
                    WORDS(1, 0x1010, HALVES(10, 10), feed->time, 0));
    collector_handle_record(feed->collector, record);
    assert_int_equal(
        SAMPLE_LABEL(feed_sum_matching(feed, "* app/10/10;[guest]+0"), LABEL_MODE).number,
        MODE_GUEST_USER);
    feed_destroy(feed);
}

TEST(weights_and_recorded_cgroups)
{
    struct record_feed *feed = create_feed_with_attr(
        (struct perf_event_attr){.sample_type = PERF_SAMPLE_WEIGHT_STRUCT | PERF_SAMPLE_CGROUP});
    feed_sideband(feed, PERF_RECORD_CGROUP, 0, WORDS(9), "/system.slice/db.service");
    feed_sample_with_fields(feed, 0x1010, WORDS(HALVES(300, 20 | 1 << 16), 9));
    struct feed_totals sum = feed_sum_matching(feed, "*");
    assert_int_equal(SAMPLE_LABEL(sum, LABEL_WEIGHT1).number, 300);
    assert_int_equal(SAMPLE_LABEL(sum, LABEL_WEIGHT2).number, 20);
    assert_int_equal(SAMPLE_LABEL(sum, LABEL_WEIGHT3).number, 1);
    assert_string_equal(TASK_LABEL(sum, LABEL_CONTAINER).text, "db.service");
    feed_destroy(feed);
}

static int64_t decode_label(uint64_t word, enum label_id label)
{
    struct record_feed *feed =
        create_feed_with_attr((struct perf_event_attr){.sample_type = PERF_SAMPLE_DATA_SRC});
    feed_sample_with_fields(feed, 0x1010, WORDS(word));
    struct feed_totals sum = feed_sum_matching(feed, "*");
    assert_int_equal(sum.count, 1);
    feed_destroy(feed);
    return SAMPLE_LABEL(sum, label).number;
}

TEST(data_sources)
{
    const uint64_t hit = PERF_MEM_S(LVL, HIT), remote = PERF_MEM_S(REMOTE, REMOTE);
    assert_int_equal(decode_label(0, LABEL_MEM_LEVEL), MEM_LEVEL_NA);
    assert_int_equal(
        decode_label(hit | PERF_MEM_S(LVL, LFB) | PERF_MEM_S(LVLNUM, NA), LABEL_MEM_LEVEL),
        MEM_LEVEL_FILL_BUFFER);
    assert_int_equal(
        decode_label(hit | PERF_MEM_S(LVL, L1) | PERF_MEM_S(LVLNUM, L2), LABEL_MEM_LEVEL),
        MEM_LEVEL_L2);
    assert_int_equal(decode_label(PERF_MEM_S(LVLNUM, RAM) | remote, LABEL_MEM_LEVEL),
                     MEM_LEVEL_REMOTE_RAM);
    assert_int_equal(decode_label(PERF_MEM_S(LVLNUM, L3) | remote, LABEL_MEM_LEVEL),
                     MEM_LEVEL_REMOTE_CACHE);
    assert_int_equal(decode_label(PERF_MEM_S(LVL, MISS) | PERF_MEM_S(LVL, L3), LABEL_MEM_LEVEL),
                     MEM_LEVEL_L3_MISS);
    assert_int_equal(decode_label(PERF_MEM_S(OP, STORE), LABEL_MEM_OP), MEM_OP_STORE);
    assert_int_equal(decode_label(PERF_MEM_S(SNOOP, HITM), LABEL_MEM_SNOOP), MEM_SNOOP_HITM);
    assert_int_equal(decode_label(PERF_MEM_S(SNOOPX, FWD), LABEL_MEM_SNOOP), MEM_SNOOP_FORWARD);
    assert_int_equal(decode_label(PERF_MEM_S(TLB, HIT) | PERF_MEM_S(TLB, L2), LABEL_MEM_TLB),
                     MEM_TLB_L2_HIT);
    assert_int_equal(decode_label(PERF_MEM_S(TLB, MISS) | PERF_MEM_S(TLB, L2), LABEL_MEM_TLB),
                     MEM_TLB_MISS);
}

TEST(tracepoint_fields_become_text_unless_they_point_outside)
{
    static const char format[] =
        "name: open\nID: 7\nformat:\n"
        "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n"
        "\tfield:__data_loc char[] path;\toffset:4;\tsize:4;\tsigned:0;\n\n"
        "print fmt: \"path=%s\", __get_str(path)\n";
    struct tep_handle *tep = tep_alloc();
    struct stream stream = {.attr.sample_type = PERF_SAMPLE_RAW};
    assert_int_equal(tep_parse_format(tep, &stream.tracepoint, format, strlen(format), "fs"), 0);
    struct record_feed *feed = create_feed((struct collector_options){0}, stream);
    feed_sample_with_fields(feed, 0x1001,
                            WORDS(HALVES(12, 7), HALVES(8 | 3 << 16, '/' | 'x' << 8)));
    feed_sample_with_fields(feed, 0x1002, WORDS(HALVES(12, 7), HALVES(900 | 3 << 16, 0)));
    assert_string_equal(SAMPLE_LABEL(feed_sum_matching(feed, "*+1"), LABEL_TRACE).text, "path=/x");
    assert_count(feed, "*+2", 1);
    assert_null(SAMPLE_LABEL(feed_sum_matching(feed, "*+2"), LABEL_TRACE).text);
    feed_destroy(feed);
    tep_free(tep);
}

TEST(losses_and_throttling_are_counted_once)
{
    struct record_feed *feed = create_feed_with_attr((struct perf_event_attr){0});
    nanos time = feed->time;
    feed_sideband(feed, PERF_RECORD_LOST, 0, WORDS(1, 10), nullptr);
    feed_sideband(feed, PERF_RECORD_LOST_SAMPLES, 0, WORDS(3), nullptr);
    feed_sideband(feed, PERF_RECORD_THROTTLE, 0, WORDS(time, 1, 50), nullptr);
    feed_sideband(feed, PERF_RECORD_THROTTLE, 0, WORDS(time, 1, 51), nullptr);
    feed_sideband(feed, PERF_RECORD_UNTHROTTLE, 0, WORDS(time + 700, 1, 50), nullptr);
    feed_sideband(feed, PERF_RECORD_UNTHROTTLE, 0, WORDS(time + 800, 1, 51), nullptr);
    feed->time = 0;
    feed_sideband(feed, PERF_RECORD_LOST_SAMPLES, 0, WORDS(12), nullptr); // perf's closing total.
    feed->time = time + MILLISECOND;
    struct interval_counts counts = feed_sum_matching(feed, "*").counts;
    assert_int_equal(counts.lost, 15);
    assert_int_equal(counts.throttled, 1500);
    feed_destroy(feed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(all_fields_are_parsed_and_truncated_records_are_rejected),
        cmocka_unit_test(a_kernel_thread_has_no_registers_and_no_stack_size),
        cmocka_unit_test(another_profilers_flag_and_stale_bytes_are_ignored),
        cmocka_unit_test(invalid_samples_are_dropped_with_a_notice),
        cmocka_unit_test(kernel_frames_precede_user_frames_and_callers_are_adjusted),
        cmocka_unit_test(exec_has_no_user_frames_after_the_old_program_is_unmapped),
        cmocka_unit_test(max_stack_truncates_with_a_marker),
        cmocka_unit_test(a_chain_that_ends_at_the_kernels_limit_is_marked),
        cmocka_unit_test(a_deferred_chain_joins_its_samples),
        cmocka_unit_test(group_members_get_their_counter_deltas),
        cmocka_unit_test(branches_share_their_samples_period),
        cmocka_unit_test(an_lbr_call_stack_gives_the_callers),
        cmocka_unit_test(a_guests_address_is_not_looked_up_in_the_host),
        cmocka_unit_test(weights_and_recorded_cgroups),
        cmocka_unit_test(data_sources),
        cmocka_unit_test(tracepoint_fields_become_text_unless_they_point_outside),
        cmocka_unit_test(losses_and_throttling_are_counted_once),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
