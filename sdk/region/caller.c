#include "caller.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <utlist.h>

#include "common/clock.h"
#include "common/link.h"
#include "common/region_filter.h"

enum { RING_CAPACITY = 512 * 1024, MOST_WARNINGS = 8, THREAD_STREAM = 0 };

__thread struct caller *caller_of_thread __attribute__((tls_model("initial-exec")));
atomic_bool caller_has_no_recorder;

static __thread struct {
    bool has_tried;           /* to create its caller; one that has ended gets no other */
    uint32_t inherited_calls; /* open in the parent at the fork */
} this_thread;

static struct {
    pthread_once_t once;
    pthread_key_t key;
    bool filter_is_sound;
    bool has_tsc;
    uint64_t begin; /* when the library was loaded, or the fork made */
    atomic_bool has_overhead;
    pthread_mutex_t lock; /* of `callers` */
    struct caller *callers;
} process = {.once = PTHREAD_ONCE_INIT, .lock = PTHREAD_MUTEX_INITIALIZER};

static void free_caller(struct caller *caller)
{
    link_forget(&caller->channel, caller->mapped);
    munmap(caller, sizeof *caller);
}

static void record_name(struct caller *caller)
{
    char name[16] = "";
    prctl(PR_GET_NAME, name);
    channel_name(&caller->channel, THREAD_STREAM, name);
}

static void note_end(struct caller *caller, uint64_t time)
{
    struct timespec cpu;
    if (clock_gettime(caller->cpu_clock, &cpu) == 0)
        __atomic_store_n(&caller->paths[0].totals.ns,
                         (uint64_t)cpu.tv_sec * NS_PER_S + (uint64_t)cpu.tv_nsec, __ATOMIC_RELAXED);
    __atomic_store_n(&caller->table->state.ended, time, __ATOMIC_RELAXED);
}

/* Calls that are still open stay so; the recorder closes them at this time. */
static void end_thread(void)
{
    struct caller *caller = caller_of_thread;
    if (!caller)
        return;
    caller_of_thread = NULL;
    pthread_mutex_lock(&process.lock);
    DL_DELETE(process.callers, caller);
    pthread_mutex_unlock(&process.lock);
    note_end(caller, fast_clock_now(&caller->clock));
    record_name(caller);
    channel_end(&caller->channel, THREAD_STREAM, caller->table->state.ended, END_THREAD_GONE);
    ring_close(&caller->channel.ring);
    free_caller(caller);
}

/* Waits a round, since the program's own destructors may still mark regions. */
static void at_thread_exit(void *value)
{
    if (value == &process.key)
        end_thread();
    else
        pthread_setspecific(process.key, &process.key);
}

/* Other threads may still run, so nothing is taken from them. */
__attribute__((destructor(101))) static void end_process(void)
{
    if (caller_has_no_recorder)
        return;
    pthread_key_delete(process.key); /* a module with the static library may be unloading */
    if (pthread_mutex_trylock(&process.lock) != 0)
        return; /* exit may have come from a signal handler */
    for (struct caller *caller = process.callers; caller; caller = caller->next)
        note_end(caller, clock_now());
    pthread_mutex_unlock(&process.lock);
    if (caller_of_thread && !caller_of_thread->is_busy)
        end_thread();
}

static void before_fork(void)
{
    names_lock();
    pthread_mutex_lock(&process.lock);
}

static void after_fork(void)
{
    pthread_mutex_unlock(&process.lock);
    names_unlock();
}

/* The child starts as a new thread does, at its first call: most children only exec. */
static void start_child(void)
{
    struct caller *own = caller_of_thread;
    if (own)
        this_thread.inherited_calls += (uint32_t)(own->top - own->frames) + own->too_deep;
    this_thread.has_tried = false;
    process.begin = clock_now();
    caller_of_thread = NULL;
    while (process.callers) {
        struct caller *caller = process.callers;
        process.callers = caller->next;
        free_caller(caller);
    }
    after_fork();
}

static void start_process(void)
{
    int saved_errno = errno;
    if (link_find_recorder() && pthread_key_create(&process.key, at_thread_exit) == 0 &&
        pthread_atfork(before_fork, after_fork, start_child) == 0) {
        process.filter_is_sound = region_filter_load();
        process.has_tsc = fast_clock_kernel_uses_tsc();
        process.begin = clock_now();
    } else {
        caller_has_no_recorder = true;
    }
    errno = saved_errno;
}

bool caller_is_recorded(void)
{
    pthread_once(&process.once, start_process);
    return !caller_has_no_recorder;
}

/* Before the program can clear its environment. */
__attribute__((constructor)) static void start_early(void)
{
    caller_is_recorded();
}

static struct call_thread introduce(struct caller *caller)
{
    struct call_thread thread = {.pid = link_task_id(getpid()),
                                 .tid = link_task_id((pid_t)syscall(SYS_gettid))};
    thread.begin = thread.tid == thread.pid ? process.begin : clock_now();
    struct record_caller record = {{.type = RECORD_CALLER}, THREAD_STREAM};
    channel_stream(&caller->channel, &(struct channel_stream){.scope = SCOREP_METRIC_PER_THREAD,
                                                              .pid = thread.pid,
                                                              .tid = thread.tid,
                                                              .time = thread.begin});
    record_name(caller);
    channel_record(&caller->channel, &record.header, sizeof record, NULL);
    if (!process.filter_is_sound)
        caller_warn(caller, EINVAL, "%s is ignored: give a whole number from 1 to %d",
                    REGION_DEPTH_VARIABLE, CALL_DEEPEST);
    return thread;
}

static struct caller *new_caller(void)
{
    struct caller *caller = mmap(NULL, sizeof *caller, PROT_READ | PROT_WRITE,
                                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (caller == MAP_FAILED)
        return NULL;
    caller->mapped = call_table_size(CALL_FIRST_PATHS, 0);
    caller->table = link_open_part(LINK_RECORDS, &caller->channel, RING_CAPACITY,
                                   sizeof *caller->table, caller->mapped);
    if (!caller->table) {
        munmap(caller, sizeof *caller);
        return NULL;
    }
    /* A core dump would fill in every page. */
    madvise(caller->channel.ring.memory, ring_memory_size(RING_CAPACITY) + caller->mapped,
            MADV_DONTDUMP);
    caller->table->path_count = 1;
    caller->paths = (struct path *)caller->table->paths;
    caller->top = caller->frames;
    caller->top->path = caller->paths;
    caller->unknown.is_left_out = true;
    caller->clock.has_tsc = process.has_tsc;
    pthread_getcpuclockid(pthread_self(), &caller->cpu_clock);
    return caller;
}

static void start_caller(struct caller *caller)
{
    struct call_thread thread = introduce(caller);
    pthread_setspecific(process.key, caller);
    pthread_mutex_lock(&process.lock);
    DL_APPEND(process.callers, caller);
    pthread_mutex_unlock(&process.lock);
    counters_start(caller);

    caller_of_thread = caller;
    if (!atomic_exchange(&process.has_overhead, true))
        overhead_record(caller);
    caller->table->thread = (struct call_thread){.pid = thread.pid, .tid = thread.tid};
    __atomic_store_n(&caller->table->thread.begin, thread.begin, __ATOMIC_RELEASE);
}

struct caller *caller_create(void)
{
    if (this_thread.has_tried)
        return NULL;
    this_thread.has_tried = true;
    if (!caller_is_recorded())
        return NULL;
    int saved_errno = errno, cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    struct caller *caller = new_caller();
    if (caller)
        start_caller(caller);
    else
        link_report(METRIHOST_LOSS, CALLER_SOURCE,
                    "a thread got no memory for its regions; raise `ulimit -v` or `ulimit -f`");
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
    return caller;
}

bool caller_map_table(struct caller *caller, size_t size)
{
    if (size <= caller->mapped)
        return true;
    uintptr_t old_paths = (uintptr_t)caller->paths;
    pthread_mutex_lock(&process.lock); /* exit and fork reach into every thread's table */
    struct call_table *table = link_map_more(&caller->channel, caller->mapped, size);
    if (table) {
        caller->table = table;
        caller->mapped = size;
        caller->paths = (struct path *)table->paths;
    }
    pthread_mutex_unlock(&process.lock);
    for (struct frame *frame = caller->frames; frame <= caller->top; frame++)
        if (frame->path != &caller->unknown)
            frame->path =
                &caller->paths[((uintptr_t)frame->path - old_paths) / sizeof *frame->path];
    if (!table)
        caller_meets_limit(caller, LIMIT_ADDRESS_SPACE);
    return table;
}

bool caller_ends_inherited_call(void)
{
    if (!this_thread.inherited_calls)
        return false;
    this_thread.inherited_calls--;
    return true;
}

int caller_warn(struct caller *caller, int code, const char *format, ...)
{
    if (caller->warnings == MOST_WARNINGS)
        return -code;
    caller->warnings++;
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    channel_problem(&caller->channel, METRIHOST_WARNING, CALLER_SOURCE, "%s", text);
    return -code;
}

int caller_meets_limit(struct caller *caller, enum limit limit)
{
    static const struct {
        enum metrihost_severity severity;
        const char *text;
    } limits[] = {
        [LIMIT_DEPTH] = {METRIHOST_WARNING,
                         "calls nested more than 1024 deep count only as their ancestors' time"},
        [LIMIT_PATHS] = {METRIHOST_LOSS,
                         "a thread has over 65,000 call paths, and later ones are left out; put "
                         "numbers in attributes or iterations, not in names"},
        [LIMIT_METRICS] = {METRIHOST_LOSS,
                           "a thread has over 32 metrics of its own, and later ones are left out"},
        [LIMIT_METADATA] = {METRIHOST_LOSS,
                            "a process set metadata over 4096 times, and later values are left "
                            "out; use an attribute or a gauge for what changes"},
        [LIMIT_ADDRESS_SPACE] = {METRIHOST_LOSS, "a thread has no address space left for more call "
                                                 "paths or counters; raise `ulimit -v`"},
    };
    if (!(caller->limits_met & 1U << limit))
        channel_problem(&caller->channel, limits[limit].severity, CALLER_SOURCE, "%s",
                        limits[limit].text);
    caller->limits_met |= 1U << limit;
    return -ENOSPC;
}

bool caller_wrote(struct caller *caller, bool written)
{
    caller->table->state.lost += !written;
    return written;
}
