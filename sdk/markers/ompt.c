/*
 * An OMPT tool, by OpenMP 5.0. A parallel region is a call on each thread of its team. A worker
 * first continues the calls that are open on the thread that started the region.
 */
#include <dlfcn.h>
#include <errno.h>
#include <inttypes.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>

#include "../region/names.h"
#include "markers.h"

/* From the specification's omp-tools.h. */
enum {
    ON_PARALLEL_BEGIN = 3,
    ON_PARALLEL_END = 4,
    ON_TASK_SCHEDULE = 6,
    ON_IMPLICIT_TASK = 7,
    ON_SYNC_REGION = 23,
};
enum { SCOPE_BEGIN = 1, TASK_IMPLICIT = 2, PARALLEL_LEAGUE = 0x40000000 };
enum { BARRIER_IMPLICIT = 2, BARRIER_IMPLICIT_PARALLEL = 9 };

union ompt_data {
    uint64_t value;
    void *pointer;
};

struct ompt_tool {
    int (*initialize)(void *(*lookup)(const char *name), int device, union ompt_data *tool);
    void (*finalize)(union ompt_data *tool);
    union ompt_data data;
};

/* One execution of a parallel region. It lives until the primary thread has passed the barrier. */
struct team {
    metrihost_handle name;
    size_t depth;
    struct open_call outer[];
};

/* A thread works for one team at a time; in a region nested in that, it is the primary thread. */
static __thread struct {
    const struct team *team;
    const union ompt_data *task; /* its implicit task */
    size_t open;                 /* calls that it has opened for the team */
    bool is_joining;             /* it has reached the region's last barrier */
} worker;

#define TAG marker_tag(TOOL_OMPT, 0)

static Dl_info runtime;

/*
 * "omp parallel FILE+0xADDRESS", with an address within the call, as addr2line takes it. After a
 * tail call the address may lie in the runtime, and then says nothing.
 */
static metrihost_handle name_place(const char *return_address)
{
    int saved_errno = errno;
    char name[320] = "omp parallel";
    Dl_info file;
    struct link_map *object;
    if (return_address && dladdr1(return_address, &file, (void **)&object, RTLD_DL_LINKMAP) &&
        file.dli_fbase != runtime.dli_fbase)
        snprintf(name, sizeof name, "omp parallel %s+0x%" PRIxPTR, basename(file.dli_fname),
                 (uintptr_t)return_address - 1 - object->l_addr);
    errno = saved_errno;
    return metrihost_handle_for(name);
}

/* dladdr takes microseconds, so the names are kept by address. */
static metrihost_handle name_of(const void *return_address)
{
    enum { PLACE_BITS = 14, MOST_PROBES = 32 };
    static struct {
        const void *_Atomic address;
        _Atomic metrihost_handle name;
    } places[1 << PLACE_BITS];

    size_t first = name_mix(0, (uintptr_t)return_address) >> (64 - PLACE_BITS);
    for (size_t i = 0; return_address && i < MOST_PROBES; i++) {
        __typeof__(&*places) place = &places[(first + i) % (1 << PLACE_BITS)];
        const void *found = place->address;
        if (!found && atomic_compare_exchange_strong(&place->address, &found, return_address))
            found = return_address;
        if (found != return_address)
            continue;
        if (!place->name)
            place->name = name_place(return_address);
        return place->name;
    }
    return name_place(return_address);
}

static void on_parallel_begin(union ompt_data *task, const void *frame, union ompt_data *parallel,
                              unsigned threads, int flags, const void *return_address)
{
    size_t depth = metrihost_adapter_open_calls(NULL, 0);
    metrihost_handle name = flags & PARALLEL_LEAGUE ? NULL : name_of(return_address);
    struct team *team = name ? malloc(sizeof *team + depth * sizeof *team->outer) : NULL;
    parallel->pointer = team;
    if (!team)
        return;
    team->name = name;
    team->depth = metrihost_adapter_open_calls(team->outer, depth);
    metrihost_adapter_begin_handle(TAG, name);
}

static void on_parallel_end(union ompt_data *parallel, union ompt_data *task, int flags,
                            const void *return_address)
{
    if (parallel->pointer)
        metrihost_adapter_end(TAG);
    free(parallel->pointer);
    parallel->pointer = NULL;
}

static void continue_outer_calls(void)
{
    for (size_t i = 0; i < worker.team->depth; i++)
        metrihost_adapter_continue(TAG, &worker.team->outer[i]);
    worker.open = worker.team->depth + 1; /* with the region itself */
}

static void leave_team(void)
{
    for (; worker.open; worker.open--)
        metrihost_adapter_end(TAG);
}

static void return_to_team(void)
{
    if (worker.open)
        return;
    continue_outer_calls();
    metrihost_adapter_continue(TAG, &(struct open_call){.name = worker.team->name});
}

static void on_implicit_task(int endpoint, union ompt_data *parallel, union ompt_data *task,
                             unsigned threads, unsigned index, int flags)
{
    if (index == 0 || !(flags & TASK_IMPLICIT))
        return;
    leave_team();
    worker.is_joining = false;
    worker.team = endpoint == SCOPE_BEGIN ? parallel->pointer : NULL;
    worker.task = worker.team ? task : NULL;
    if (!worker.team)
        return;
    continue_outer_calls();
    metrihost_adapter_begin_handle(TAG, worker.team->name);
}

/*
 * LLVM's runtime reports the end of a worker's task only when the next region begins. So a worker
 * leaves where it reaches the last barrier. Before OpenMP 5.1 only its lack of an address tells
 * that barrier from others; one that ends with the region still alive was another after all.
 */
static void on_sync_region(int kind, int endpoint, union ompt_data *parallel, union ompt_data *task,
                           const void *return_address)
{
    if (!worker.team || task != worker.task)
        return;
    if (endpoint == SCOPE_BEGIN &&
        (kind == BARRIER_IMPLICIT_PARALLEL || (kind == BARRIER_IMPLICIT && !return_address))) {
        worker.is_joining = true;
        leave_team();
    } else if (worker.is_joining && kind == BARRIER_IMPLICIT && parallel) {
        worker.is_joining = false;
        return_to_team();
    }
}

/* Explicit tasks also run within the last barrier. */
static void on_task_schedule(union ompt_data *prior, int status, union ompt_data *next)
{
    if (!worker.is_joining || !next)
        return;
    if (next == worker.task)
        leave_team();
    else
        return_to_team();
}

static int initialize(void *(*lookup)(const char *name), int device, union ompt_data *tool)
{
    int (*set_callback)(int event, void *callback) = lookup("ompt_set_callback");
    if (!set_callback)
        return 0;
    dladdr(lookup, &runtime);
    set_callback(ON_PARALLEL_BEGIN, on_parallel_begin);
    set_callback(ON_PARALLEL_END, on_parallel_end);
    set_callback(ON_IMPLICIT_TASK, on_implicit_task);
    set_callback(ON_SYNC_REGION, on_sync_region);
    set_callback(ON_TASK_SCHEDULE, on_task_schedule);
    return 1;
}

static void finalize(union ompt_data *tool)
{
}

EXPORTED struct ompt_tool *ompt_start_tool(unsigned version, const char *runtime_version)
{
    static struct ompt_tool tool = {.initialize = initialize, .finalize = finalize};
    return metrihost_is_active() ? &tool : NULL;
}
