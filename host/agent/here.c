#include "agent/here.h"

#include <errno.h>
#include <pthread.h>

_Thread_local volatile struct here here __attribute__((tls_model("initial-exec")));

/* In a program with LeakSanitizer, what plugins never free must not change the exit status. */
void leak_check_disable(void) __asm__("__lsan_disable") __attribute__((weak));
void leak_check_enable(void) __asm__("__lsan_enable") __attribute__((weak));

bool here_enter(struct visit *visit)
{
    if (here.is_in_agent || here.locks_held || here.is_forking)
        return false;
    here.is_in_agent = true;
    visit->saved_errno = errno;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &visit->cancel_state);
    if (leak_check_disable)
        leak_check_disable();
    return true;
}

void here_leave(const struct visit *visit)
{
    if (leak_check_enable)
        leak_check_enable();
    pthread_setcancelstate(visit->cancel_state, NULL);
    errno = visit->saved_errno;
    here.is_in_agent = false;
}
