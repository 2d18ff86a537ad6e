// The reader's copy of the stack pages that the BPF program writes.
#include "sampler/bpf/stack_mirror.h"
#include "tests/support/unit.h"

static void apply_page(struct stack_mirror *mirror, uint64_t slot, uint64_t last_word)
{
    struct bpf_stack_page_record record = {BPF_STACK_RECORD_PAGE, .slot = slot};
    record.words[BPF_STACK_PAGE_SIZE / sizeof last_word - 1] = last_word;
    size_t size = last_word ? sizeof record : offsetof(struct bpf_stack_page_record, words);
    assert_true(stack_mirror_apply_record(mirror, bytes_of(&record, size)));
}

// Takes two pages that wrap around the end of the slots.
static void assert_last_words(struct stack_mirror *mirror, uint64_t first, uint64_t second)
{
    struct bpf_stack_range_record range = {BPF_STACK_RECORD_RANGE, MIB, BPF_STACK_PAGE_COUNT - 1,
                                           2};
    assert_true(stack_mirror_apply_record(mirror, bytes_of(&range, sizeof range)));
    struct unwind_stack_pages pages = stack_mirror_take_pages(mirror);
    assert_int_equal(pages.start, MIB);
    bytes_take(&pages.bytes, BPF_STACK_PAGE_SIZE - sizeof first);
    assert_int_equal(bytes_u64(&pages.bytes), first);
    bytes_take(&pages.bytes, BPF_STACK_PAGE_SIZE - sizeof second);
    assert_int_equal(bytes_u64(&pages.bytes), second);
    assert_int_equal(pages.bytes.size, 0);
    assert_int_equal(stack_mirror_take_pages(mirror).bytes.size, 0);
}

TEST(unchanged_pages_are_retained_and_absent_ones_are_not_zero)
{
    struct stack_mirror mirror = {};
    apply_page(&mirror, BPF_STACK_PAGE_COUNT - 1, 1);
    apply_page(&mirror, 0, 2);
    assert_last_words(&mirror, 1, 2);
    apply_page(&mirror, 0, 3);
    assert_last_words(&mirror, 1, 3);
    apply_page(&mirror, 0, 0);
    assert_last_words(&mirror, 1, UINT64_MAX);
    assert_false(stack_mirror_apply_record(&mirror, bytes_of(&(uint64_t){7}, sizeof(uint64_t))));
    stack_mirror_deinit(&mirror);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(unchanged_pages_are_retained_and_absent_ones_are_not_zero)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
