#include "agent/here.h"

#include <errno.h>
#include <pthread.h>

_Thread_local volatile struct here here __attribute__((tls_model("initial-exec")));

bool here_enter(struct visit *visit)
{
    if (here.is_in_agent || here.locks_held)
        return false;
    here.is_in_agent = true;
    visit->saved_errno = errno;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &visit->cancel_state);
    return true;
}

void here_leave(const struct visit *visit)
{
    pthread_setcancelstate(visit->cancel_state, NULL);
    errno = visit->saved_errno;
    here.is_in_agent = false;
}
