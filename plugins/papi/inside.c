#include "plugin.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <sys/syscall.h>
#include <unistd.h>

/* One thread's sets. */
struct thread_sets {
    LIST_ENTRY(thread_sets) link;
    int set_count;
    struct event_set sets[];
};

/* It outlives the sets, for a host that takes its last reading after our destructor has run. */
static _Thread_local struct papi_thread {
    pid_t tid;
    int event_count;
    struct thread_sets *_Atomic own;
    uint64_t counted, only_rise; /* a bit for each event */
    long long values[MOST_EVENTS];
} thread;

/* Held to read, and for writing around all else: PAPI moves its table of sets as it grows. */
static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
static LIST_HEAD(, thread_sets) all_sets;
static pid_t all_sets_pid;
static pthread_key_t exit_key;

static pid_t own_tid(void)
{
    return (pid_t)syscall(SYS_gettid);
}

static bool read_thread_sets(struct thread_sets *own, long long *values)
{
    pthread_rwlock_rdlock(&lock);
    bool good = true;
    for (int i = 0; i < own->set_count && good; i++)
        good = descriptors_intact(&own->sets[i].descriptors) &&
               !event_set_add(&own->sets[i], values) && !own->sets[i].lost_its_place;
    pthread_rwlock_unlock(&lock);
    return good;
}

static void close_thread_sets(struct thread_sets *own)
{
    for (int i = 0; i < own->set_count; i++)
        event_set_close(&own->sets[i]);
    if (own_tid() != getpid())
        PAPI_unregister_thread();
    free(own);
}

void inside_stop(void)
{
    struct thread_sets *own = thread.own;
    if (!own || thread.tid != own_tid())
        return;
    uint64_t ignored;
    for (int id = 0; id < thread.event_count; id++)
        if (!inside_read(id, &ignored))
            thread.counted &= ~(UINT64_C(1) << id);
    thread.own = NULL;

    pthread_rwlock_wrlock(&lock);
    LIST_REMOVE(own, link);
    close_thread_sets(own);
    pthread_rwlock_unlock(&lock);
}

static void at_thread_exit(void *unused)
{
    inside_stop();
}

/* The sets still count the parent's threads, and to stop one would stop it there. */
static void forget_parent(void)
{
    if (all_sets_pid == getpid())
        return;
    lock = (pthread_rwlock_t)PTHREAD_RWLOCK_INITIALIZER;
    struct thread_sets *own;
    LIST_FOREACH(own, &all_sets, link)
    for (int i = 0; i < own->set_count; i++)
        descriptors_close(&own->sets[i].descriptors);
    LIST_INIT(&all_sets);
    all_sets_pid = getpid();
}

/* No thread may hold one of PAPI's own locks as another forks. */
static void before_fork(void)
{
    pthread_rwlock_rdlock(&lock);
}

static void after_fork(void)
{
    pthread_rwlock_unlock(&lock);
}

static void prepare_process(void)
{
    all_sets_pid = getpid();
    pthread_key_create(&exit_key, at_thread_exit);
    pthread_atfork(before_fork, after_fork, forget_parent);
}

static int open_sets(struct thread_sets *own, const struct papi_event *events, int event_count)
{
    for (int i = 0; i < event_count; i++) {
        /* What counts more than a thread is left to the first, so that a sum holds it once. */
        if (events[i].reach != REACH_THREAD && thread.tid != getpid())
            continue;
        thread.counted |= UINT64_C(1) << i;
        thread.only_rise |= (uint64_t)event_only_rises(&events[i]) << i;
        if (!event_set_is_first_of_component(events, i))
            continue;
        int result = event_set_open(&own->sets[own->set_count], events, event_count,
                                    events[i].component, (struct attachment){ATTACH_CALLER});
        if (result)
            return metrihost_fail("PAPI cannot start %s on a thread (%s); ask for fewer events, "
                                  "or raise `ulimit -n`",
                                  events[i].name, PAPI_strerror(result));
        own->set_count++;
    }
    return 0;
}

static int start_thread_sets(const struct papi_event *events, int event_count)
{
    if (library_enter())
        return -1;
    int components = 0;
    for (int i = 0; i < event_count; i++)
        components += event_set_is_first_of_component(events, i);
    struct thread_sets *own = calloc(1, sizeof *own + components * sizeof *own->sets);
    if (!own)
        return out_of_memory();
    if (open_sets(own, events, event_count)) {
        close_thread_sets(own);
        return -1;
    }
    LIST_INSERT_HEAD(&all_sets, own, link);
    pthread_setspecific(exit_key, own);
    return 0;
}

int32_t inside_add(const struct papi_event *events, int event_count, int index)
{
    if (thread.own && thread.tid == own_tid() && index < thread.event_count)
        return index;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare_process);
    forget_parent(); /* the host's own fork handler may run before ours */
    inside_stop();

    thread = (struct papi_thread){.tid = own_tid()};
    pthread_rwlock_wrlock(&lock);
    struct thread_sets *own = start_thread_sets(events, event_count) ? NULL : LIST_FIRST(&all_sets);
    pthread_rwlock_unlock(&lock);
    if (!own)
        return -1;
    thread.own = own;
    thread.event_count = event_count;
    return index;
}

bool inside_read(int32_t id, uint64_t *value)
{
    if (id >= thread.event_count || !(thread.counted >> id & 1) || thread.tid != own_tid())
        return false;
    struct thread_sets *own = thread.own;
    if (own) {
        int error = errno;
        long long values[MOST_EVENTS] = {0};
        bool good = read_thread_sets(own, values);
        errno = error;
        if (!good || (thread.only_rise >> id & 1 && values[id] < thread.values[id]))
            return false;
        thread.values[id] = values[id];
    }
    *value = thread.values[id];
    return true;
}
