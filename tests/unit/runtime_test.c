// Two toy runtimes, on the real path from records to the histogram. "toyvm" compiles functions to
// anonymous memory and has frames on the native stack, like HotSpot. "toyscript" lists its frames
// separately, like CPython.

#include "base/procfs/memory.h"
#include "sampler/unwind/unwind.h"
#include "tests/support/record_feed.h"
#include "tests/support/synthetic_program.h"
#include "tests/support/unit.h"

#include <dwarf.h>

// Each native function has a frame of two words. Function N is at offset 0x1N00 of "program-*".
enum native_function { LEAF, EVALUATE, ROOT };
enum toy_function { MAIN, OUTER, INNER, INVALID };

static constexpr run_address PROGRAM = 0x550000000000;
static constexpr run_address CODE =
    0x7e0000000000; // The code of toyvm's function N is at N * 0x100.
static constexpr run_address LIBRARY = 0x7f0000000000;
static constexpr run_address STACK = 0x7ffd00000000;

#define NATIVE(function) (PROGRAM + PROGRAM_TEXT + (function) * PROGRAM_FUNCTION_SIZE + 0x20)
#define COMPILED(function, line) (CODE + (function) * UINT64_C(0x100) + (line))
#define SLOT(index) (STACK + UINT64_C(8) * (index))

static struct toy_world {
    struct synthetic_program program, vm_library, script_library;
    int detect_count, instance_count, symbolize_count;
    pid_t last_pid;
    struct runtime_frame script_frames[64];
    size_t script_depth, state_size;
    bool is_script_cut;
} toy;

static bool matches_vm(const char *path)
{
    toy.detect_count++;
    return strcmp(path, toy.vm_library.path) == 0;
}

static bool matches_script(const char *path)
{
    return strcmp(path, toy.script_library.path) == 0;
}

static struct runtime_state *create_state(struct runtime_target *target)
{
    toy.instance_count++;
    struct runtime_state *state = ALLOC(struct runtime_state);
    state->target = target;
    return state;
}

static void destroy_state(struct runtime_state *state)
{
    toy.instance_count--;
    free(state);
}

static size_t get_state_size(const struct runtime_state *)
{
    return toy.state_size;
}

static int open_own_memory(pid_t, pid_t)
{
    return procfs_open_memory(getpid(), PROCFS_PROCESS);
}

// A frame is three words, the last of which is the return address, and has no frame pointer.
// Line 9 of OUTER is an inlined call of INNER.
static enum runtime_step unwind_vm(struct runtime_state *state, const struct unwind_input *,
                                   struct unwind_cursor *cursor, bool,
                                   struct runtime_frame_list *list)
{
    toy.last_pid = state->target->pid;
    run_address pc = cursor->registers[cursor->abi->pc], sp = cursor->registers[cursor->abi->sp];
    cursor_set_register(cursor, cursor->abi->sp, sp + 24);
    if (pc - CODE >= 0x1000)
        return RUNTIME_STEP_UNRECOGNIZED;
    if (!cursor_read_word(cursor, sp + 16, &cursor->registers[cursor->abi->pc]))
        cursor->known = 0;
    if (pc == COMPILED(OUTER, 9))
        runtime_frame_list_append(list, (struct runtime_frame){INNER, 1, sp});
    runtime_frame_list_append(list, (struct runtime_frame){(pc - CODE) / 0x100, pc % 0x100, sp});
    return RUNTIME_STEP_REPLACED;
}

static bool list_script_frames(struct runtime_state *, const struct unwind_input *,
                               const struct unwound_frame *, size_t,
                               struct runtime_frame_list *list)
{
    for (size_t i = 0; i < toy.script_depth; i++)
        if (!runtime_frame_list_append(list, toy.script_frames[i]))
            return false;
    return !toy.is_script_cut;
}

static bool symbolize_frame(struct runtime_state *, struct runtime_frame frame,
                            struct runtime_symbol *symbol)
{
    static const char *const names[] = {[MAIN] = "main", [OUTER] = "outer", [INNER] = "inner"};
    toy.symbolize_count++;
    if (frame.function >= countof(names))
        return false;
    *symbol = (struct runtime_symbol){names[frame.function],
                                      frame.function == MAIN ? "/app/main.toy" : "/app/lib.toy",
                                      (uint32_t)frame.position};
    return true;
}

static struct record_feed *create_feed(uint32_t max_stack)
{
    static const struct runtime_ops vm = {LANGUAGE_JAVA,
                                          .matches_path = matches_vm,
                                          create_state,
                                          destroy_state,
                                          get_state_size,
                                          .unwind = unwind_vm,
                                          .symbolize = symbolize_frame};
    static const struct runtime_ops script = {LANGUAGE_PYTHON,
                                              .matches_path = matches_script,
                                              create_state,
                                              destroy_state,
                                              get_state_size,
                                              .list_frames = list_script_frames,
                                              .symbolize = symbolize_frame};
    static struct process_info_provider process_info;
    process_info = process_info_recorded;
    process_info.open_memory = open_own_memory;
    static const struct runtime_ops *const runtimes[] = {&vm, &script, nullptr};
    const struct unwind_abi *abi = abi_find(MACHINE_NATIVE, false);
    uint8_t return_column = abi->has_link_register ? abi->extra : abi->pc;
    struct bytes table = BYTES(DW_CFA_def_cfa_offset, 16, DW_CFA_offset | return_column, 8);
    struct synthetic_function functions[] = {
        {.table = table}, {.table = table}, {.table = BYTES(DW_CFA_undefined, return_column)}};
    toy = (struct toy_world){0};
    synthetic_program_init(&toy.program, MACHINE_NATIVE, functions, countof(functions));
    synthetic_program_init(&toy.vm_library, MACHINE_NATIVE, functions, 1);
    synthetic_program_init(&toy.script_library, MACHINE_NATIVE, functions, 2);

    struct record_feed *feed = feed_create((struct collector_options){
        &process_info, runtimes, .max_stack = max_stack, .memory_limit = 16 * MIB});
    feed_add_stream(
        feed,
        (struct stream){.attr = {.sample_type = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
                                 .sample_regs_user = abi_get_perf_bit(abi, abi->sp) |
                                                     abi_get_perf_bit(abi, abi->pc),
                                 .sample_stack_user = UNWIND_STACK_BYTES}});
    feed_comm(feed, "app", true);
    feed_mmap(feed, PROGRAM, PROGRAM_SIZE, toy.program.path);
    feed_mmap(feed, CODE, 0x2000, "//anon");
    return feed;
}

static void destroy_feed(struct record_feed *feed)
{
    feed_destroy(feed);
    synthetic_program_deinit(&toy.program);
    synthetic_program_deinit(&toy.vm_library);
    synthetic_program_deinit(&toy.script_library);
    assert_int_equal(toy.instance_count, 0);
}

static void feed_stack(struct record_feed *feed, run_address ip, const uint64_t *stack, size_t size)
{
    uint64_t fields[96] = {PERF_SAMPLE_REGS_ABI_64, STACK, ip, size};
    memcpy(fields + 4, stack, size);
    fields[4 + size / 8] = size;
    feed_sample_with_fields(feed, ip, fields, size + 5 * sizeof *fields);
}

// ROOT calls main, which calls outer with inner inlined, which calls LEAF.
static void feed_vm_stack(struct record_feed *feed)
{
    feed_stack(feed, NATIVE(LEAF),
               WORDS(0, COMPILED(OUTER, 9), 0, 0, COMPILED(MAIN, 4), 0, 0, NATIVE(ROOT)));
}

#define VM_STACK                                                                                   \
    "program-??????+121f;[jit]+*;main.toy:main:4;[jit]+*;lib.toy:outer:9;lib.toy:inner:1;"         \
    "program-??????+1020"

TEST(compiled_frames_are_unwound_among_native_frames_and_named_once)
{
    struct record_feed *feed = create_feed(0);
    feed_mmap(feed, LIBRARY, PROGRAM_SIZE, toy.vm_library.path);
    feed_vm_stack(feed);
    feed_vm_stack(feed);
    assert_count(feed, "0 R app/10/10;" VM_STACK, 2);
    assert_int_equal(toy.symbolize_count, 3);
    destroy_feed(feed);
}

TEST(compiled_frames_end_at_roots_and_at_unrecognized_code)
{
    struct record_feed *feed = create_feed(0);
    feed_mmap(feed, LIBRARY, PROGRAM_SIZE, toy.vm_library.path);
    feed_stack(feed, COMPILED(MAIN, 2), WORDS(0, 0, 0));
    feed_stack(feed, COMPILED(MAIN, 3), WORDS(0, 0, CODE + 0x1800));
    feed_stack(feed, COMPILED(INVALID, 1), WORDS(0, 0, COMPILED(MAIN, 5), 0, 0, 0));
    assert_count(feed, "*/10;[jit]+*;main.toy:main:2", 1);
    assert_count(feed, "*/10;[truncated];[jit]+*;[jit]+*;main.toy:main:3", 1);
    assert_count(feed, "*/10;[jit]+*;main.toy:main:5;[jit]+*;[java]:*", 1);
    destroy_feed(feed);
}

TEST(a_compiled_frame_without_a_caller_is_named)
{
    struct record_feed *feed = create_feed(0);
    feed_mmap(feed, LIBRARY, PROGRAM_SIZE, toy.vm_library.path);
    feed_stack(feed, COMPILED(MAIN, 2), WORDS(0));
    assert_count(feed, "*/10;[truncated];[jit]+*;main.toy:main:2", 1);
    destroy_feed(feed);
}

TEST(detection_follows_mappings_fork_exec_and_exit)
{
    struct record_feed *feed = create_feed(0);
    feed_vm_stack(feed);
    int detect_count = toy.detect_count;
    feed_mmap(feed, CODE + 0x4000, 0x1000, "//anon");
    feed_vm_stack(feed);
    assert_int_equal(toy.detect_count, detect_count);
    assert_count(feed, "*/10;[truncated];[jit]+*;program-*", 2);

    feed_mmap(feed, LIBRARY, PROGRAM_SIZE, toy.vm_library.path);
    feed_vm_stack(feed);
    feed_fork(feed, 11, 11);
    feed_set_task(feed, 11, 11);
    feed_vm_stack(feed);
    assert_count(feed, "*;" VM_STACK, 2);
    assert_int_equal(toy.instance_count, 2);
    assert_int_equal(toy.last_pid, 11);

    feed_comm(feed, "other", true);
    feed_mmap(feed, CODE, 0x1000, "//anon");
    feed_stack(feed, COMPILED(MAIN, 2), WORDS(0, 0, 0));
    assert_count(feed, "* other/11/11;[truncated];[jit]+*", 1);
    assert_int_equal(toy.instance_count, 1);

    feed_set_task(feed, 10, 10);
    feed_exit(feed);
    feed->time += 5 * SECOND;
    assert_count(feed, "*;" VM_STACK, 2); // The names outlive the process.
    assert_int_equal(toy.instance_count, 0);
    destroy_feed(feed);
}

TEST(max_stack_counts_runtime_frames)
{
    struct record_feed *feed = create_feed(2);
    feed_mmap(feed, LIBRARY, PROGRAM_SIZE, toy.vm_library.path);
    feed_vm_stack(feed);
    assert_count(feed, "*/10;[truncated];lib.toy:inner:1;program-??????+1020", 1);
    destroy_feed(feed);
}

// Compares the result with a stack that is constructed in the expected order.
static void check_random_interleaving(struct record_feed *feed, struct random *random,
                                      uint32_t max_stack)
{
    size_t native_depth = 2 + random_below(random, 6);
    uint64_t stack[16] = {0};
    char expected[64][32];
    size_t depth = 0;
    toy.script_depth = 0;
    for (size_t i = 0; i + 1 < native_depth; i++) {
        for (uint32_t count = random_below(random, 3); count; count--) {
            size_t line = toy.script_depth + 1;
            toy.script_frames[toy.script_depth++] =
                (struct runtime_frame){OUTER, line, SLOT(2 * i + random_below(random, 2))};
            snprintf(expected[depth++], sizeof *expected, "lib.toy:outer:%zu", line);
        }
        snprintf(expected[depth++], sizeof *expected, "program-??????+%s", i ? "111f" : "1020");
        stack[2 * i + 1] = NATIVE(i + 2 < native_depth ? EVALUATE : ROOT);
    }
    snprintf(expected[depth++], sizeof *expected, "program-??????+121f");
    feed_set_task(feed, 10, feed->tid + 1);
    feed_stack(feed, NATIVE(LEAF), stack, sizeof stack);

    AUTO_FREE char *pattern =
        alloc_printf("*/%d%s", feed->tid, depth > max_stack ? ";[truncated]" : "");
    for (size_t i = MIN(depth, max_stack); i--;)
        alloc_append(&pattern, ";%s", expected[i]);
    assert_count(feed, pattern, 1);
}

TEST(listed_frames_are_interleaved_by_stack_pointer)
{
    struct random random = {1};
    for (uint32_t max_stack = 1; max_stack < 24; max_stack += 2) {
        struct record_feed *feed = create_feed(max_stack);
        feed_mmap(feed, LIBRARY, PROGRAM_SIZE, toy.script_library.path);
        for (int round = 0; round < 10; round++)
            check_random_interleaving(feed, &random, max_stack);
        destroy_feed(feed);
    }
}

TEST(listed_frames_beyond_a_truncated_native_stack_are_outermost)
{
    struct record_feed *feed = create_feed(0);
    feed_mmap(feed, LIBRARY, PROGRAM_SIZE, toy.script_library.path);
    toy.script_frames[toy.script_depth++] = (struct runtime_frame){INNER, 7, SLOT(2)};
    toy.script_frames[toy.script_depth++] = (struct runtime_frame){MAIN, 8, SLOT(900)};
    feed_stack(feed, NATIVE(LEAF), WORDS(0, NATIVE(EVALUATE), 0, NATIVE(LEAF)));
    assert_count(feed,
                 "*/"
                 "10;[truncated];main.toy:main:8;program-??????+101f;program-??????+111f;lib.toy:"
                 "inner:7;program-??????+1020",
                 1);
    destroy_feed(feed);
}

TEST(an_incomplete_list_is_not_joined_to_its_native_callers)
{
    struct record_feed *feed = create_feed(0);
    feed_mmap(feed, LIBRARY, PROGRAM_SIZE, toy.script_library.path);
    toy.script_frames[toy.script_depth++] = (struct runtime_frame){INNER, 7, SLOT(2)};
    toy.is_script_cut = true;
    feed_stack(feed, NATIVE(LEAF), WORDS(0, NATIVE(EVALUATE), 0, NATIVE(ROOT)));
    assert_count(feed, "*/10;[truncated];lib.toy:inner:7;program-??????+1020", 1);
    destroy_feed(feed);
}

TEST(a_state_over_the_memory_limit_is_evicted_and_created_again)
{
    struct record_feed *feed = create_feed(0);
    feed_mmap(feed, LIBRARY, PROGRAM_SIZE, toy.vm_library.path);
    feed_vm_stack(feed);
    collector_begin_drain(feed->collector);
    assert_int_equal(toy.instance_count, 1);
    toy.state_size = 16 * MIB;
    feed_vm_stack(feed);
    collector_begin_drain(feed->collector);
    assert_int_equal(toy.instance_count, 0);
    feed_vm_stack(feed);
    assert_count(feed, "*;" VM_STACK, 3);
    destroy_feed(feed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(compiled_frames_are_unwound_among_native_frames_and_named_once),
        cmocka_unit_test(compiled_frames_end_at_roots_and_at_unrecognized_code),
        cmocka_unit_test(a_compiled_frame_without_a_caller_is_named),
        cmocka_unit_test(detection_follows_mappings_fork_exec_and_exit),
        cmocka_unit_test(max_stack_counts_runtime_frames),
        cmocka_unit_test(listed_frames_are_interleaved_by_stack_pointer),
        cmocka_unit_test(listed_frames_beyond_a_truncated_native_stack_are_outermost),
        cmocka_unit_test(an_incomplete_list_is_not_joined_to_its_native_callers),
        cmocka_unit_test(a_state_over_the_memory_limit_is_evicted_and_created_again),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
