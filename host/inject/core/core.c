#include "inject/core/core.h"

#include <locale.h>

#include "common/link.h"
#include "inject/core/process.h"
#include "inject/core/thread.h"
#include "inject/core/ticker.h"

struct agent *agent;

bool core_enter(struct program_state *saved)
{
    if (!agent_enter(agent, saved))
        return false;
    /* The program's libc started this thread, so ours has not set up its tables for <ctype.h>. */
    if (!thread_state()->thread)
        uselocale(LC_GLOBAL_LOCALE);
    return true;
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
