#include "base/procfs/memory.h"
#include "base/procfs/system.h"
#include "tests/support/unit.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>

static const char STATUS[] = "Name:\ta\rUid: 1 2 3 4\nState:\tD (disk sleep)\nTgid:\t70\nPPid:\t7\n"
                             "Uid:\t10\t11\t12\t13\nGid:\t20\t21\t22\t23\nNStgid:\t70\t5\t1\n"
                             "CapEff:\t0000004000000001\nSeccomp:\t2\nSeccomp_filters:\t0\n";

static struct bytes view_text(const char *text)
{
    return bytes_of(text, strlen(text));
}

TEST(stat_parses_any_comm)
{
    struct random random = {1};
    for (int round = 0; round < 2000; round++) {
        char comm[16] = {};
        for (uint32_t i = 0, length = random_below(&random, sizeof comm); i < length; i++)
            comm[i] = "() \nZ1"[random_below(&random, 6)];
        uint64_t start_ticks = random_next(&random);
        AUTO_FREE char *text =
            alloc_printf("9 (%s) %c 7 1 1 0 -1 %d 0 0 0 0 1 2 0 0 20 -5 3 0 %lu 4096 1\n", comm,
                         round % 2 ? 'Z' : 'S', round % 3 ? 256 : 260, start_ticks);
        struct procfs_stat stat;
        assert_true(procfs_parse_stat(view_text(text), &stat));
        assert_string_equal(stat.comm, comm);
        assert_int_equal(stat.parent, 7);
        assert_int_equal(stat.thread_count, 3);
        assert_int_equal(stat.start_ticks, start_ticks);
        assert_int_equal(stat.is_zombie, round % 2);
        assert_int_equal(stat.is_exiting, round % 3 == 0);
    }
}

TEST(status_parses_every_field)
{
    struct procfs_status status;
    assert_true(procfs_parse_status(view_text(STATUS), &status));
    assert_int_equal(status.state, 'D');
    assert_int_equal(status.pid, 70);
    assert_int_equal(status.inner_pid, 1);
    assert_int_equal(status.parent, 7);
    assert_int_equal(status.user, 11);
    assert_int_equal(status.file_user, 13);
    assert_int_equal(status.file_group, 23);
    assert_int_equal(status.capabilities, 0x4000000001);
    assert_true(status.has_seccomp);
}

TEST(truncated_files_are_rejected)
{
    const char *stat_text = "9 (a) S 7 1 1 0 -1 0 0 0 0 0 1 2 0 0 20 0 3 0 55 4";
    for (size_t length = 0; length < strlen(stat_text); length++) {
        AUTO_FREE char *prefix = alloc_copy(stat_text, length, length);
        assert_false(procfs_parse_stat(bytes_of(prefix, length), &(struct procfs_stat){}));
    }
    for (size_t length = 0; STATUS + length < strstr(STATUS, "\t12"); length++) {
        AUTO_FREE char *prefix = alloc_copy(STATUS, length, length);
        assert_false(procfs_parse_status(bytes_of(prefix, length), &(struct procfs_status){}));
    }
}

TEST(maps_lines_parse)
{
    struct procfs_mapping mapping;
    assert_true(
        procfs_parse_mapping("7f00-8f00 r-xs 00002000 fe:01 77   /a b (deleted)", &mapping));
    assert_int_equal(mapping.start, 0x7f00);
    assert_int_equal(mapping.end, 0x8f00);
    assert_int_equal(mapping.offset, 0x2000);
    assert_int_equal(mapping.device, makedev(0xfe, 1));
    assert_int_equal(mapping.inode, 77);
    assert_true(mapping.is_executable && mapping.is_shared);
    assert_string_equal(mapping.path, "/a b (deleted)");
    assert_true(procfs_parse_mapping("1000-2000 rw-p 00000000 00:00 0 ", &mapping));
    assert_false(mapping.is_executable || mapping.is_shared);
    assert_string_equal(mapping.path, "");
    assert_false(procfs_parse_mapping("1000-2000 r", &mapping));
}

TEST(blocked_thread_files_parse)
{
    run_address stack_pointer, instruction_pointer;
    assert_false(procfs_parse_syscall("running\n", &stack_pointer, &instruction_pointer));
    assert_true(procfs_parse_syscall("-1 0x7ff0 0x4010\n", &stack_pointer, &instruction_pointer));
    assert_int_equal(stack_pointer, 0x7ff0);
    assert_int_equal(instruction_pointer, 0x4010);
    char text[] = "[<0>] pipe_read+0x1c/0x90\n[<0>] 0xffff\n[<0>] vfs_read+0x1/0x2\n[<0>] c+0x1\n";
    const char *names[2];
    assert_int_equal(procfs_parse_kernel_stack(text, names, countof(names)), 2);
    assert_string_equal(names[1], "vfs_read");
}

TEST(memory_read_stops_at_an_unmapped_page)
{
    size_t page_size = getpagesize();
    char *pages =
        mmap(nullptr, 2 * page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *end = pages + page_size, out[8];
    end[-1] = 'x';
    munmap(end, page_size);
    AUTO_CLOSE int memory = procfs_open_memory(getpid(), gettid());
    assert_int_equal(procfs_read_memory(memory, (run_address)end - 3, out, sizeof out), 3);
    assert_int_equal(out[2], 'x');
    assert_int_equal(procfs_read_memory(memory, (run_address)end, out, sizeof out), 0);
    assert_int_equal(procfs_read_memory(-1, (run_address)pages, out, sizeof out), 0);
    munmap(pages, page_size);
}

TEST(child_is_readable_until_reaped)
{
    pid_t child = fork();
    if (!child)
        _exit(0);
    assert_int_equal(waitid(P_PID, child, &(siginfo_t){}, WEXITED | WNOWAIT), 0);
    struct procfs_stat stat;
    char comm[PROCFS_COMM_SIZE];
    assert_true(procfs_read_stat(child, &stat));
    assert_true(stat.is_zombie);
    assert_int_equal(stat.parent, getpid());
    assert_false(procfs_has_root(child));
    assert_true(procfs_has_root(getpid()) && procfs_is_own_process(getpid()));
    assert_true(procfs_read_comm(child, child, comm));
    AUTO_ARRAY pid_t *threads = procfs_list_threads(child);
    assert_int_equal(arrlenu(threads), 1);
    assert_int_equal(threads[0], child);

    waitpid(child, nullptr, 0);
    assert_false(procfs_read_status(child, PROCFS_PROCESS, &(struct procfs_status){}));
    assert_false(procfs_read_comm(child, child, comm));
    assert_string_equal(comm, stat.comm);
}

static void write_file(int directory, const char *name, const char *text)
{
    AUTO_CLOSE int file = openat(directory, name, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    assert_int_equal(write(file, text, strlen(text)), strlen(text));
}

TEST(system_files_parse)
{
    char root[] = "/tmp/stacktop-procfs-XXXXXX";
    assert_non_null(mkdtemp(root));
    AUTO_CLOSE int directory = open(root, O_PATH | O_CLOEXEC);
    if (directory < 0)
        abort();
    mkdirat(directory, "proc", 0700);
    write_file(directory, "proc/stat", "cpu  9 9 9 9 9 9 9\ncpu3 1 2 4 8 16 32 64 128\nintr 1\n");
    write_file(directory, "proc/modules", "a 4096 0 - Live 0x0\nb 8192 1 a, Live 0xff00 (E)\n");
    write_file(directory, "proc/cpuinfo", "model\t\t: 85\nmodel name\t: X 1\n\nmodel\t\t: 1\n");

    AUTO_ARRAY struct procfs_cpu_time *times = procfs_list_cpu_times(root);
    assert_int_equal(arrlenu(times), 1);
    assert_int_equal(times[0].cpu, 3);
    assert_int_equal(times[0].idle, procfs_ticks_to_nanos(8 + 16));
    AUTO_ARRAY struct procfs_module *modules = procfs_list_modules(root);
    assert_int_equal(arrlenu(modules), 1);
    assert_string_equal(modules[0].name, "b");
    assert_int_equal(modules[0].start + modules[0].size, 0xff00 + 8192);
    struct procfs_cpu_model cpu = procfs_read_cpu_model(root);
    assert_int_equal(cpu.model, 85);
    assert_string_equal(cpu.name, "X 1");
    assert_int_equal(procfs_read_sysctl(root, "kptr_restrict", -7), -7);

    AUTO_PROCFS_NAMES char **names = procfs_list_directory(directory, "proc");
    assert_int_equal(arrlenu(names), 3);
    assert_string_equal(names[0], "cpuinfo");
    for (size_t i = 0; i < arrlenu(names); i++) {
        AUTO_FREE char *path = alloc_printf("proc/%s", names[i]);
        unlinkat(directory, path, 0);
    }
    unlinkat(directory, "proc", AT_REMOVEDIR);
    rmdir(root);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(stat_parses_any_comm),
        cmocka_unit_test(status_parses_every_field),
        cmocka_unit_test(truncated_files_are_rejected),
        cmocka_unit_test(maps_lines_parse),
        cmocka_unit_test(blocked_thread_files_parse),
        cmocka_unit_test(memory_read_stops_at_an_unmapped_page),
        cmocka_unit_test(child_is_readable_until_reaped),
        cmocka_unit_test(system_files_parse),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
