#include "inject/agent.h"

#include <errno.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

bool agent_enter(const struct agent *agent, struct program_state *saved)
{
    volatile struct thread_state *state = agent->thread_state();
    if (state->is_in_agent)
        return false;
    state->is_in_agent = true;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &saved->cancel_state);
    /* The vDSO's clock_gettime reads the time-stamp counter. */
    saved->tsc_mode = PR_TSC_ENABLE;
    if (agent->may_lack_tsc && !agent->is_restricted && prctl(PR_GET_TSC, &saved->tsc_mode) == 0)
        prctl(PR_SET_TSC, PR_TSC_ENABLE);
    return true;
}

void agent_leave(const struct agent *agent, const struct program_state *saved)
{
    if (saved->tsc_mode != PR_TSC_ENABLE)
        prctl(PR_SET_TSC, saved->tsc_mode);
    pthread_setcancelstate(saved->cancel_state, NULL);
    agent->thread_state()->is_in_agent = false;
}

void agent_count_absence(const struct agent *agent)
{
    if (agent->status)
        agent->status->unmeasured++;
}

void *thread_routine_call(struct thread_routine routine)
{
    if (routine.posix)
        return routine.posix(routine.argument);
    return (void *)(intptr_t)routine.c11(routine.argument);
}

bool poll_until(bool (*is_true)(void *context), void *context, uint64_t limit_ns)
{
    int saved_errno = errno;
    uint64_t give_up = clock_coarse_now() + limit_ns;
    bool came_true;
    /* The system call, which is no cancellation point. */
    while (!(came_true = is_true(context)) && clock_coarse_now() < give_up)
        syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = 50 * NS_PER_US}, NULL);
    errno = saved_errno;
    return came_true;
}
