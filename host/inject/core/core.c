#include "inject/core/core.h"

#include <locale.h>
#include <pthread.h>
#include <sys/prctl.h>

#include "common/link.h"
#include "inject/core/plugin_libc.h"
#include "inject/core/plugin_threads.h"
#include "inject/core/process.h"
#include "inject/core/thread.h"
#include "inject/core/thread_locals.h"
#include "inject/core/ticker.h"

struct agent *agent;

bool core_enter(struct visit *visit)
{
    volatile struct thread_state *state = thread_state();
    if (state->is_in_agent)
        return false;
    state->is_in_agent = true;
    /* The program's libc started this thread, so ours has not set up its tables for <ctype.h>. */
    if (!state->thread)
        uselocale(LC_GLOBAL_LOCALE);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &visit->cancel_state);
    /* The vDSO's clock_gettime reads the time-stamp counter. */
    visit->tsc_mode = PR_TSC_ENABLE;
    if (agent->may_lack_tsc && !agent->is_restricted && prctl(PR_GET_TSC, &visit->tsc_mode) == 0)
        prctl(PR_SET_TSC, PR_TSC_ENABLE);
    return true;
}

void core_leave(const struct visit *visit)
{
    if (visit->tsc_mode != PR_TSC_ENABLE)
        prctl(PR_SET_TSC, visit->tsc_mode);
    pthread_setcancelstate(visit->cancel_state, NULL);
    thread_state()->is_in_agent = false;
}

static bool load(struct agent *shared)
{
    agent = shared;
    plugin_libc_start();
    plugin_threads_start();
    thread_locals_start();
    link_use_recorder(agent->plan.link);
    link_share_stuck_flag(agent->recorder_is_stuck);
    if (agent->plan.interval_ns)
        ticker_prepare(thread_tick);
    ticker_install();
    return process_load();
}

__attribute__((visibility("default"))) const struct core metrihost_agent_core = {
    .load = load,
    .begin = process_begin,
    .abandon = process_abandon,
    .end = process_end,
    .can_follow_fork = process_can_follow_fork,
    .follow_fork = process_follow_fork,
    .disown = plugin_threads_delete_keys,
    .begin_thread = process_begin_thread,
    .end_thread = process_end_thread,
    .expect_threads = plugin_threads_enable_locks,
    .keep_ticking = ticker_install,
    .tick_if_overdue = thread_tick_if_overdue,
    .read_boundary = thread_read_boundary,
};
