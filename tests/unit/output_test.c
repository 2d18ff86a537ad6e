// Cancellation and stalls of output on a worker thread.
#include "tests/support/temporary_directory.h"
#include "tests/support/unit.h"
#include "ui/io/output.h"
#include "ui/io/output_file.h"
#include "ui/io/worker.h"

#include <errno.h>
#include <poll.h>

static const char filler[MIB]; // More than a stream's buffer or a pipe holds.

TEST(a_cancelled_file_is_removed_whether_or_not_data_is_buffered)
{
    for (int is_flushed = 0; is_flushed <= 1; is_flushed++) {
        atomic_bool cancelled = false;
        struct output_file file = {"profile", .cancelled = &cancelled};
        struct error error;
        FILE *stream = output_file_open(&file, &error);
        assert_int_equal(fwrite(filler, sizeof filler, 1, stream), 1);
        fputs("tail", stream);
        if (is_flushed)
            assert_int_equal(fflush(stream), 0);
        atomic_store(&cancelled, true);
        assert_false(output_file_close(&file, true, &error));
        assert_non_null(strstr(error.message, strerror(ECANCELED)));
    }
}

TEST(a_file_that_appears_during_the_write_is_not_overwritten)
{
    struct output_file file = {.path = "profile"};
    struct error error;
    fputs("new", output_file_open(&file, &error));
    assert_int_equal(symlink("old", "profile"), 0);
    assert_false(output_file_close(&file, true, &error));
    assert_int_equal(readlink("profile", (char[8]){0}, 8), strlen("old"));
    assert_int_equal(unlink("profile"), 0);
}

struct pipe_job {
    int descriptors[2];
    int write_errno;
};

static void fill_pipe(void *argument, const atomic_bool *cancelled)
{
    struct pipe_job *job = argument;
    AUTO_FCLOSE FILE *stream = output_open_stream(job->descriptors[1], cancelled);
    job->write_errno = fwrite(filler, sizeof filler, 1, stream) == 1 ? 0 : errno;
}

TEST(a_worker_that_is_blocked_on_a_pipe_can_be_cancelled)
{
    struct pipe_job job = {0};
    struct worker worker;
    assert_true(worker_init(&worker, &(struct error){0}));
    assert_int_equal(pipe(job.descriptors), 0);
    worker_submit(&worker, fill_pipe, &job);
    struct pollfd data = {.fd = job.descriptors[0], .events = POLLIN};
    struct pollfd finished = {.fd = worker.finished.descriptor, .events = POLLIN};
    assert_int_equal(poll(&data, 1, -1), 1);
    assert_false(worker_wait(&worker, 0));
    worker_cancel(&worker);
    assert_int_equal(poll(&finished, 1, -1), 1);
    assert_true(worker_wait(&worker, 0));
    assert_int_equal(job.write_errno, ECANCELED);
    worker_deinit(&worker);
    close(job.descriptors[0]);
    close(job.descriptors[1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_IN_DIRECTORY(a_cancelled_file_is_removed_whether_or_not_data_is_buffered),
        TEST_IN_DIRECTORY(a_file_that_appears_during_the_write_is_not_overwritten),
        cmocka_unit_test(a_worker_that_is_blocked_on_a_pipe_can_be_cancelled),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
