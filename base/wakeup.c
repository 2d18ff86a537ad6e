#include "base/wakeup.h"

#include <sys/eventfd.h>
#include <unistd.h>

bool wakeup_init(struct wakeup *wakeup, struct error *error)
{
    wakeup->descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return wakeup->descriptor >= 0 ||
           error_fail(error, "cannot open a descriptor: %m; raise the limit with `ulimit -n`");
}

void wakeup_deinit(struct wakeup *wakeup)
{
    if (wakeup->descriptor >= 0)
        close(wakeup->descriptor);
    wakeup->descriptor = -1;
}

void wakeup_signal(const struct wakeup *wakeup)
{
    if (wakeup)
        eventfd_write(wakeup->descriptor, 1);
}

bool wakeup_clear(const struct wakeup *wakeup)
{
    eventfd_t count;
    return eventfd_read(wakeup->descriptor, &count) == 0;
}
