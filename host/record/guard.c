#include <stdatomic.h>
#include <unistd.h>

#include "base/process.h"
#include "base/wait.h"
#include "record/relay.h"

enum { UNHEEDED_SECONDS = 4 };

static _Atomic bool paused;

static void *stand_guard(void *unused)
{
    for (int seconds = 0;;) {
        sleep(1);
        int number = paused ? 0 : wait_pending_signal();
        seconds = number ? seconds + 1 : 0;
        if (seconds > UNHEEDED_SECONDS)
            relay_die_of(number);
    }
    return NULL;
}

void guard_start(void)
{
    pthread_t thread;
    if (thread_start(&thread, stand_guard, NULL) == 0)
        pthread_detach(thread);
}

void guard_pause(bool is_paused)
{
    paused = is_paused;
}
