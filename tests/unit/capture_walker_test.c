// The walker that the BPF program shares, on simulated memory.
#include "base/alloc.h"
#include "sampler/capture/capture.h"
#include "sampler/capture/walker.h"
#include "tests/support/unit.h"

static constexpr uint64_t BASE = 0x10000;
static constexpr size_t WORD_COUNT = 8192;

#define ADDRESS(index) (BASE + UINT64_C(8) * (index))

static uint64_t memory[WORD_COUNT];
static struct capture_walk walk;
static size_t read_count;

static bool read_memory(struct capture_walk *, uint64_t address, void *out, uint32_t size)
{
    read_count++;
    if (address - BASE > sizeof memory - size)
        return false;
    memcpy(out, (const uint8_t *)memory + (address - BASE), size);
    return true;
}

static struct capture run_walk(const struct capture_descriptor *descriptor, bool is_main)
{
    walk.binding = (struct capture_binding){.descriptor = *descriptor};
    read_count = 0;
    capture_walk_begin(&walk, read_memory, nullptr, &(struct capture_thread){.is_main = is_main});
    while (capture_walk_step(&walk, read_memory, nullptr))
        continue;
    return capture_parse(bytes_of(&walk.header, capture_walk_get_size(&walk)),
                         walk.header.frame_value_count);
}

// Word 0 points to the innermost frame. A frame is its caller's address and a number.
static const struct capture_descriptor LIST = {
    .root = BASE,
    .thread_value_count = 2,
    .first_frame_index = 1,
    .frame_value_count = 2,
    .frame_loads[1] = {.offset = 8},
};

static void build_list(size_t count)
{
    memset(memory, 0, sizeof memory);
    for (size_t i = 0; i < count; i++) {
        memory[2 * i] = ADDRESS(2 * i + 2);
        memory[2 * i + 3] = 100 + i;
    }
}

TEST(a_list_is_complete_up_to_the_limit_and_truncated_beyond)
{
    static const size_t COUNTS[] = {0, 1, CAPTURE_FRAMES_MAX, CAPTURE_FRAMES_MAX + 1};
    for (size_t i = 0; i < countof(COUNTS); i++) {
        build_list(COUNTS[i]);
        struct capture capture = run_walk(&LIST, true);
        assert_int_equal(capture.frame_count, MIN(COUNTS[i], CAPTURE_FRAMES_MAX));
        assert_int_equal(capture.status, COUNTS[i] > CAPTURE_FRAMES_MAX ? CAPTURE_STATUS_TRUNCATED
                                                                        : CAPTURE_STATUS_COMPLETE);
        for (size_t j = 0; j < capture.frame_count; j++) {
            assert_int_equal(capture_get_frame(&capture, j)[0], ADDRESS(2 * j + 2));
            assert_int_equal(capture_get_frame(&capture, j)[1], 100 + j);
        }
    }
}

TEST(a_cycle_or_an_unreadable_frame_truncates_the_list)
{
    build_list(3);
    memory[6] = ADDRESS(2);
    assert_int_equal(run_walk(&LIST, true).status, CAPTURE_STATUS_TRUNCATED);
    memory[6] = ADDRESS(WORD_COUNT);
    struct capture capture = run_walk(&LIST, true);
    assert_int_equal(capture.status, CAPTURE_STATUS_TRUNCATED);
    assert_int_equal(capture.frame_count, 3);
}

TEST(a_global_state_belongs_to_the_main_thread)
{
    build_list(3);
    struct capture capture = run_walk(&LIST, false);
    assert_int_equal(capture.status, CAPTURE_STATUS_COMPLETE);
    assert_int_equal(capture.frame_count, 0);
    assert_int_equal(capture.thread_values[1], 0);
}

TEST(an_array_has_followed_links_and_omitted_values)
{
    const struct capture_descriptor descriptor = {
        .root = BASE,
        .thread_value_count = 4,
        .thread_loads = {[2] = {.offset = 8}, [3] = {.offset = 16}},
        .first_frame_index = 1,
        .array_index = 2,
        .array_length_index = 3,
        .frame_stride = 8,
        .frame_value_count = 4,
        .omitted_frame_values = 0b0111,
        .frame_loads = {[2] = {8, CAPTURE_LOAD_FOLLOW, 1, .tag_bits = 3, .test_mask = 2},
                        [3] = {.offset = 16, .base_index = 2}},
    };
    // The array is words 8 to 11, of which the last three are in use. Their nodes lead to the last
    // node directly, through a tagged link, and never.
    const uint64_t words[] = {
        ADDRESS(9), ADDRESS(8), 4,  [9] = ADDRESS(16),      ADDRESS(20), ADDRESS(22),
        [16] = 2,   0,          77, [21] = ADDRESS(16) | 1, 0,           ADDRESS(22)};
    memcpy(memory, words, sizeof words);
    struct capture capture = run_walk(&descriptor, true);
    assert_int_equal(capture.status, CAPTURE_STATUS_COMPLETE);
    assert_int_equal(capture.frame_count, 3);
    assert_int_equal(capture.frame_value_count, 1);
    assert_memory_equal(capture.frame_values, ((uint64_t[]){77, 77, 0}), 3 * sizeof(uint64_t));
    assert_int_equal(read_count, 1); // All are in one block.
}

TEST(random_memory_gives_a_bounded_capture)
{
    struct random random = {1};
    for (int round = 0; round < 200; round++) {
        for (size_t i = 0; i < WORD_COUNT; i++)
            memory[i] = random_below(&random, 2000)
                            ? ADDRESS(random_below(&random, WORD_COUNT - 16))
                            : random_next(&random) % 2;
        struct capture_descriptor descriptor = LIST;
        descriptor.frame_value_count = 1 + random_below(&random, CAPTURE_FRAME_VALUES_MAX);
        for (unsigned i = 1; i < descriptor.frame_value_count; i++)
            descriptor.frame_loads[i] =
                (struct capture_load){.offset = (int64_t)random_below(&random, 256) - 128,
                                      .kind = random_below(&random, CAPTURE_LOAD_FOLLOW + 1),
                                      .base_index = random_below(&random, i)};
        struct capture capture = run_walk(&descriptor, true);
        assert_int_not_equal(capture.status, CAPTURE_STATUS_ABSENT);
        assert_int_equal(capture.frame_count * capture.frame_value_count, walk.value_count);
        assert_true(walk.value_count <= CAPTURE_VALUES_MAX);
    }
}

TEST(a_short_or_different_capture_is_absent)
{
    build_list(3);
    run_walk(&LIST, true);
    size_t size = capture_walk_get_size(&walk);
    assert_int_equal(capture_parse(bytes_of(&walk.header, size), 3).status, CAPTURE_STATUS_ABSENT);
    while (size--)
        assert_int_equal(capture_parse(bytes_of(&walk.header, size), 2).status,
                         CAPTURE_STATUS_ABSENT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_list_is_complete_up_to_the_limit_and_truncated_beyond),
        cmocka_unit_test(a_cycle_or_an_unreadable_frame_truncates_the_list),
        cmocka_unit_test(a_global_state_belongs_to_the_main_thread),
        cmocka_unit_test(an_array_has_followed_links_and_omitted_values),
        cmocka_unit_test(random_memory_gives_a_bounded_capture),
        cmocka_unit_test(a_short_or_different_capture_is_absent),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
