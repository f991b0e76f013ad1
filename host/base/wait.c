#include "base/wait.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>

#include "base/memory.h"
#include "common/clock.h"
#include "common/fail.h"

static void (*teller)(const char *text);
static int interruption;

void wait_tell_with(void (*tell)(const char *text))
{
    teller = tell;
}

int wait_interruption(void)
{
    return interruption;
}

struct wait wait_begin(const char *what)
{
    return (struct wait){.what = what, .began = clock_now()};
}

/* A blocked signal becomes pending even if it is ignored, as SIGHUP is under nohup. */
int wait_pending_signal(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    sigset_t pending;
    sigpending(&pending);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction action;
        if (sigismember(&pending, numbers[i]) && sigaction(numbers[i], NULL, &action) == 0 &&
            action.sa_handler != SIG_IGN)
            return numbers[i];
    }
    return 0;
}

int wait_check(struct wait *wait)
{
    if (clock_now() - wait->began < NS_PER_S)
        return 0;
    int number = wait_pending_signal();
    if (number) {
        interruption = number;
        return wait->what ? fail(EINTR, "interrupted while waiting for %s", wait->what)
                          : fail(EINTR, "interrupted");
    }
    /* A terminal that is paused, or a pipe that is full, must not make this wait endless. */
    if (!wait->is_told && wait->what && teller &&
        poll(&(struct pollfd){.fd = fileno(stderr), .events = POLLOUT}, 1, 0) == 1) {
        AUTO_FREE char *text = xasprintf("waiting for %s; Ctrl-C ends the wait", wait->what);
        teller(text);
        wait->is_told = true;
    }
    return 0;
}

int wait_readable(const char *what, int fd)
{
    struct wait wait = wait_begin(what);
    int error = 0;
    while (!error && poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, WAIT_LOOK_EVERY_MS) < 1)
        error = wait_check(&wait);
    return error;
}
