#include <stdatomic.h>

#include "base/process.h"
#include "base/wait.h"
#include "common/clock.h"
#include "common/schedule.h"
#include "record/relay.h"

enum { UNHEEDED_SECONDS = 4 };

static _Atomic bool paused;

static void look_for_signal(void *context, uint64_t now)
{
    int *seconds = context;
    int number = paused ? 0 : wait_pending_signal();
    *seconds = number ? *seconds + 1 : 0;
    if (*seconds > UNHEEDED_SECONDS)
        relay_die_of(number);
}

static void *stand_guard(void *unused)
{
    struct schedule schedule = {
        .in_one_process = true, .period_ns = NS_PER_S, .start = clock_now()};
    schedule_run(&schedule, look_for_signal, &(int){0});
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
