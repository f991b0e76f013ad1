#include "plugin.h"

#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

static pid_t ready_in;

static unsigned long thread_id(void)
{
    return (unsigned long)pthread_self();
}

/*
 * A thread runs one event set at a time, so ours would make the program's PAPI_start fail. Score-P
 * links PAPI into every program, but if it uses it, it has started it before any plugin.
 */
static bool program_uses_papi(void)
{
    void *program = dlopen(NULL, RTLD_LAZY);
    bool is_shared = dlsym(program, "PAPI_library_init") == (void *)PAPI_library_init;
    bool is_scorep = dlsym(program, "SCOREP_InitMeasurement");
    dlerror(); /* the program must not find our failed look-up there */
    dlclose(program);
    return is_shared && (!is_scorep || PAPI_is_initialized());
}

static int initialize(void)
{
    int result = PAPI_library_init(PAPI_VER_CURRENT);
    if (result != PAPI_VER_CURRENT)
        return metrihost_fail("PAPI does not start (%s); if it was upgraded, rebuild metrihost",
                              PAPI_strerror(result));
    PAPI_thread_init(thread_id);
    PAPI_multiplex_init();

    /* rdpmc gives nonsense for other tasks and for top-down events. No option turns it off. */
    PAPI_component_info_t *cpu = (PAPI_component_info_t *)PAPI_get_component_info(CPU_COMPONENT);
    cpu->fast_counter_read = 0;
    return 0;
}

/* In a forked child PAPI is initialised already, even if this is a new copy of the plugin. */
static int enter_process(void)
{
    if (!ready_in && program_uses_papi())
        return metrihost_fail("the program uses PAPI itself, and the two cannot share it; ask for "
                              "the event by perf's name or, under Score-P, in SCOREP_METRIC_PAPI");
    if (!PAPI_is_initialized())
        return initialize();
    /*
     * PAPI takes this thread to be running its parent's set. A second PAPI_library_init is no
     * cure: it mixes up the native events that were named before.
     */
    PAPI_unregister_thread();
    return 0;
}

int library_enter(void)
{
    if (ready_in != getpid() && enter_process())
        return -1;
    ready_in = getpid();
    int result = PAPI_register_thread();
    return result ? metrihost_fail("PAPI refuses this thread: %s", PAPI_strerror(result)) : 0;
}
