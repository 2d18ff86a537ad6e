// Stops child processes at many points, and compares our frames and stack pointers with those of
// libunwind, which reads the process through ptrace.
#include "base/alloc.h"
#include "base/clock.h"
#include "sampler/unwind/abi.h"
#include "sampler/unwind/unwind.h"
#include "tests/support/maps_fixture.h"
#include "tests/support/unit.h"

#include <fcntl.h>
#include <libunwind-ptrace.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

enum { STOPS = 60, DEPTH_MAX = 512, STACK_BYTES = 256 * 1024, NO_PROGRAM = 127 };

struct tracee {
    pid_t pid;
    unw_addr_space_t space;
    struct unwinder *unwinder;
};

// False if there is no such program, or no ptrace, as under an emulator.
static bool start_tracee(struct tracee *tracee, char *const *arguments)
{
    tracee->pid = fork();
    assert_true(tracee->pid >= 0);
    if (!tracee->pid) {
        int null = open("/dev/null", O_RDWR);
        for (int standard = 0; null >= 0 && standard < 3; standard++)
            dup2(null, standard);
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) == 0)
            execvp(arguments[0], arguments);
        _exit(NO_PROGRAM);
    }
    int status;
    return waitpid(tracee->pid, &status, 0) == tracee->pid && WIFSTOPPED(status);
}

// Runs the tracee for about a millisecond of CPU time. False if it has exited.
static bool advance_tracee(const struct tracee *tracee)
{
    clockid_t clock;
    assert_int_equal(clock_getcpuclockid(tracee->pid, &clock), 0);
    nanos until = clock_read(clock) + MILLISECOND;
    assert_int_equal(ptrace(PTRACE_CONT, tracee->pid, nullptr, nullptr), 0);
    int status;
    while (waitpid(tracee->pid, &status, WNOHANG) == 0) {
        if (clock_read(clock) >= until)
            kill(tracee->pid, SIGSTOP);
        usleep(500);
    }
    return WIFSTOPPED(status);
}

static struct unwind_result unwind_tracee(const struct tracee *tracee, struct maps *maps,
                                          unw_cursor_t *cursor, struct unwound_frame *frames)
{
    const struct unwind_abi *abi = abi_find(MACHINE_NATIVE, false);
    uint64_t registers[64] = {0};
    for (int index = 0; index <= abi->pc; index++)
        assert_int_equal(unw_get_reg(cursor, index, &registers[abi->perf_number[index]]), 0);
    AUTO_FREE char *path = alloc_printf("/proc/%d/mem", tracee->pid);
    AUTO_CLOSE int memory = open(path, O_RDONLY);
    AUTO_FREE uint8_t *stack = alloc_bytes(STACK_BYTES);
    ssize_t size = pread(memory, stack, STACK_BYTES, (off_t)registers[abi->perf_number[abi->sp]]);
    struct unwind_input input = {.maps = maps,
                                 .machine = MACHINE_NATIVE,
                                 .register_mask = UINT64_MAX,
                                 .registers = registers,
                                 .stack = bytes_of(stack, MAX(size, 0))};
    return unwind_stack(tracee->unwinder, &input, frames, DEPTH_MAX);
}

static bool has_table(unw_cursor_t *cursor)
{
    unw_proc_info_t info;
    return unw_get_proc_info(cursor, &info) == 0 && info.end_ip - info.start_ip > 1;
}

// Compares as far as libunwind has tables; after that it guesses. Returns how many frames agreed.
static size_t compare_stacks(const struct tracee *tracee, struct maps *maps, unw_cursor_t *cursor,
                             bool *is_complete)
{
    struct unwound_frame frames[DEPTH_MAX];
    struct unwind_result result = unwind_tracee(tracee, maps, cursor, frames);
    size_t matching_count = 0;
    *is_complete = result.stop == UNWIND_STOP_ROOT;
    do {
        unw_word_t pc, sp;
        assert_int_equal(unw_get_reg(cursor, UNW_REG_IP, &pc), 0);
        assert_int_equal(unw_get_reg(cursor, UNW_REG_SP, &sp), 0);
        struct frame expected = maps_get_frame(maps, matching_count ? pc - 1 : pc, 0);
        assert_true(matching_count < result.depth || !*is_complete);
        if (matching_count == result.depth || !frames[matching_count].frame.object)
            break;
        struct unwound_frame actual = frames[matching_count++];
        assert_ptr_equal(actual.frame.object, expected.object);
        assert_int_equal(actual.frame.offset, expected.offset);
        assert_int_equal(actual.stack_pointer, sp);
    } while (has_table(cursor) && unw_step(cursor) > 0);
    return matching_count;
}

static void check_program(char *const *arguments)
{
    struct tracee tracee;
    if (!start_tracee(&tracee, arguments))
        skip();
    tracee.space = unw_create_addr_space(&_UPT_accessors, 0);
    tracee.unwinder = unwinder_create(256 * KIB); // So that tables are dropped and read again.
    struct maps_fixture *maps_fixture = maps_fixture_create(tracee.pid);
    size_t stops = 0, complete_count = 0, frames = 0;
    for (; stops < STOPS && advance_tracee(&tracee); stops++) {
        maps_invalidate(maps_fixture->maps);
        unw_flush_cache(tracee.space, 0, 0);
        void *context = _UPT_create(tracee.pid);
        unw_cursor_t cursor;
        bool is_complete;
        assert_int_equal(unw_init_remote(&cursor, tracee.space, context), 0);
        frames += compare_stacks(&tracee, maps_fixture->maps, &cursor, &is_complete);
        complete_count += is_complete;
        _UPT_destroy(context);
    }
    assert_int_equal(stops, STOPS);
    kill(tracee.pid, SIGKILL);
    waitpid(tracee.pid, nullptr, 0);
    maps_fixture_destroy(maps_fixture);
    unwinder_destroy(tracee.unwinder);
    unw_destroy_addr_space(tracee.space);
    assert_in_range(complete_count, STOPS * 9 / 10, STOPS);
    assert_in_range(frames, 4 * STOPS, STOPS * DEPTH_MAX);
}

TEST(cpython)
{
    check_program((char *[]){
        "/usr/bin/python3", "-c",
        "import json, re\nwhile 1: re.sub('a+', lambda m: json.dumps([m[0], 1.5]), 'ab' * 99)",
        nullptr});
}

TEST(perl)
{
    check_program((char *[]){"perl", "-e",
                             "@a = sort { $a cmp $b } map { sprintf '%g', rand } 1..999 while 1",
                             nullptr});
}

TEST(sqlite)
{
    check_program((char *[]){"sqlite3", ":memory:",
                             "with recursive n(i) as (select 1 union all select i + 1 from n) "
                             "select count(distinct hex(i % 9999)) from n",
                             nullptr});
}

TEST(xz)
{
    check_program((char *[]){"xz", "-T1", "-1", "-cf", "/dev/urandom", nullptr});
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(cpython), cmocka_unit_test(perl),
                                       cmocka_unit_test(sqlite), cmocka_unit_test(xz)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
