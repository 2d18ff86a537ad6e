#include "ui/io/output.h"

#include "base/alloc.h"
#include "ui/io/signals.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio_ext.h>
#include <time.h>

static constexpr struct timespec STALL_TIMEOUT = {.tv_sec = 2};

struct output_stream {
    int descriptor;
    int first_errno; // Later writes fail at once, so that a stall times out only once.
    const atomic_bool *cancelled;
    char buffer[64 * KIB];
};

static void interrupt_system_call(int)
{
}

// The descriptor is shared with other processes, so we must not change O_NONBLOCK. A timer for this
// thread alone interrupts the write with EINTR instead. SIGALRM belongs to the terminal.
static ssize_t write_with_timeout(int descriptor, const char *data, size_t size)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGURG};
    event._sigev_un._tid = gettid(); // glibc 2.36 lacks sigev_notify_thread_id.
    sigset_t unblocked, previous;
    sigemptyset(&unblocked);
    sigaddset(&unblocked, SIGURG);
    sigaction(SIGURG, &(struct sigaction){.sa_handler = interrupt_system_call}, nullptr);
    pthread_sigmask(SIG_UNBLOCK, &unblocked, &previous);
    timer_t timer;
    bool has_timer = timer_create(CLOCK_MONOTONIC, &event, &timer) == 0;
    if (has_timer)
        timer_settime(timer, 0, &(struct itimerspec){STALL_TIMEOUT, STALL_TIMEOUT}, nullptr);

    ssize_t written = write(descriptor, data, size);
    if (written < 0 && errno == EAGAIN &&
        poll(&(struct pollfd){.fd = descriptor, .events = POLLOUT}, 1, -1) > 0)
        written = 0;

    int saved_errno = errno;
    if (has_timer)
        timer_delete(timer);
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
    errno = saved_errno;
    return written;
}

// Returns 0 or an errno.
static int write_all(int descriptor, const char *data, size_t size, const atomic_bool *cancelled)
{
    for (size_t done = 0; done < size;) {
        if (cancelled && atomic_load(cancelled))
            return ECANCELED;
        ssize_t written = write_with_timeout(descriptor, data + done, size - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno != EINTR)
            return errno;
        else if (signals_pending_stop())
            return ETIMEDOUT;
    }
    return 0;
}

bool output_write(int descriptor, const void *data, size_t size)
{
    return write_all(descriptor, data, size, nullptr) == 0;
}

static ssize_t write_stream(void *cookie, const char *data, size_t size)
{
    struct output_stream *output = cookie;
    if (!output->first_errno)
        output->first_errno = write_all(output->descriptor, data, size, output->cancelled);
    errno = output->first_errno;
    return output->first_errno ? 0 : (ssize_t)size;
}

static int close_stream(void *cookie)
{
    free(cookie);
    return 0;
}

FILE *output_open_stream(int descriptor, const atomic_bool *cancelled)
{
    struct output_stream *output = ALLOC(struct output_stream);
    output->descriptor = descriptor;
    output->cancelled = cancelled;
    FILE *stream = fopencookie(
        output, "w", (cookie_io_functions_t){.write = write_stream, .close = close_stream});
    if (!stream)
        alloc_abort(sizeof *output);
    setvbuf(stream, output->buffer, _IOFBF, sizeof output->buffer);
    __fsetlocking(stream, FSETLOCKING_BYCALLER); // Exporters make very many small writes.
    return stream;
}

bool output_flush(FILE *stream, const char *name, struct error *error)
{
    return (fflush(stream) == 0 && !ferror(stream)) ||
           error_fail(error, "cannot write %s: %m", name);
}

bool output_is_abandoned(int descriptor)
{
    struct pollfd watched = {.fd = descriptor};
    return poll(&watched, 1, 0) > 0 && (watched.revents & (POLLERR | POLLHUP));
}
