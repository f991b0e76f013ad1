#include "inject/measuring.h"

#include <errno.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/link.h"
#include "inject/loader.h"

enum { EXIT_REFUSED = 125 };

_Thread_local volatile struct thread_state thread_state __attribute__((tls_model("initial-exec")));

static volatile struct thread_state *own_thread_state(void)
{
    return &thread_state;
}

struct agent agent = {.thread_state = own_thread_state, .use_signal_stack = signal_stack_use};
const struct core *core;

bool measuring_is_on(void)
{
    return agent.pid && agent.pid == getpid();
}

static const struct core *open_core(const char *name)
{
    char *path;
    if (asprintf(&path, "%s/%s", agent.plan.folder, name) < 0)
        return NULL;
    void *library = loader_open_namespace(path);
    free(path);
    void *libdl = library ? loader_open_libdl_for(library) : NULL;
    if (!libdl)
        return NULL;
    agent.dlopen = dlsym(libdl, "dlopen");
    agent.dlsym = dlsym(libdl, "dlsym");
    agent.dlerror = dlsym(libdl, "dlerror");
    return dlsym(library, CORE_SYMBOL);
}

/*
 * A plugin may count on its host to link PAPI, as Score-P does. Only the libraries of a namespace's
 * first one are in its global scope, so that takes another core.
 */
static const struct core *load_core(void)
{
    static bool needs_papi;
    const struct core *plain = NULL;
    if (!needs_papi) {
        core = plain = open_core("libmetrihost-agent-core.so");
        if (!plain || plain->load(&agent))
            return plain;
    }
    const struct core *with_papi = open_core("libmetrihost-agent-core-papi.so");
    if (!with_papi)
        return plain;
    if (plain)
        plain->abandon();
    core = with_papi;
    needs_papi = with_papi->load(&agent);
    return with_papi;
}

/* Gives a reason to refuse the run, or NULL. */
static const char *begin_core(void)
{
    /* The process was forked while another thread was loading a library. */
    if (_r_debug.r_state != RT_CONSISTENT) {
        agent_count_absence(&agent);
        return NULL;
    }
    const struct core *previous = core;
    if (load_core())
        return core->begin();
    core = previous;
    char text[LINK_TEXT_SIZE];
    snprintf(text, sizeof text,
             "a process of %s is missing from the totals: plugins cannot be loaded there (%s); "
             "that happens after 10 to 15 nested forks without exec",
             program_invocation_short_name, dlerror());
    if (!link_report(METRIHOST_LOSS, "metrihost", text))
        agent_count_absence(&agent);
    return NULL;
}

static void give_verdict(const char *refusal)
{
    agent.plan.may_refuse = false;
    struct link_message message = {.kind = LINK_VERDICT};
    if (refusal)
        snprintf(message.text, sizeof message.text, "%s", refusal);
    if (link_announce(&message) && refusal) {
        measuring_end(PROCESS_EXITS);
        NEXT(_exit)(EXIT_REFUSED);
    }
}

void measuring_begin(void)
{
    int saved_errno = errno;
    struct program_state saved;
    if (!agent_enter(&agent, &saved)) {
        agent_count_absence(&agent); /* a handler of the program has interrupted us */
        return;
    }
    const char *refusal = begin_core();
    dlerror(); /* the program must not find ours */
    agent_leave(&agent, &saved);
    if (agent.plan.may_refuse)
        give_verdict(refusal);
    errno = saved_errno;
}

bool measuring_end(enum process_ending ending)
{
    return measuring_is_on() && core->end(ending);
}

static void end_quickly(void)
{
    measuring_end(PROCESS_EXITS);
}

/* So that the children of a shell wait for a stopped recorder once, and not once each. */
static void share_stuck_flag(void)
{
    void *page = mmap(NULL, sizeof *agent.recorder_is_stuck, PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    static _Atomic bool unshared;
    agent.recorder_is_stuck = page == MAP_FAILED ? &unshared : page;
    if (agent.plan.recorder_was_stuck)
        *agent.recorder_is_stuck = true;
    link_share_stuck_flag(agent.recorder_is_stuck);
}

void measuring_start_once(void)
{
    /* No lock: a process has one thread until our pthread_create has been here. */
    static bool has_started;
    if (has_started)
        return;
    has_started = true;
    int saved_errno = errno;
    next_find_all();
    if (plan_read(&agent.plan)) {
        link_use_recorder(agent.plan.link);
        share_stuck_flag();
        at_quick_exit(end_quickly);
        measuring_begin();
    }
    errno = saved_errno;
}
