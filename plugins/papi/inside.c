#include "inside.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "counters.h"

/* One thread's sets. */
struct session {
    LIST_ENTRY(session) link;
    int set_count;
    struct counters sets[];
};

/* It outlives the session, for a host that takes its last reading after our destructor has run. */
static _Thread_local struct thread {
    pid_t tid;
    int event_count;
    struct session *_Atomic session;
    uint64_t counted, only_rise; /* a bit for each event */
    long long values[MOST_EVENTS];
} thread;

/* Held to read, and for writing around all else: PAPI moves its table of sets as it grows. */
static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
static LIST_HEAD(, session) sessions;
static pid_t sessions_pid;
static pthread_key_t exit_key;

static pid_t own_tid(void)
{
    return (pid_t)syscall(SYS_gettid);
}

static bool read_session(struct session *session, long long *values)
{
    pthread_rwlock_rdlock(&lock);
    bool good = true;
    for (int i = 0; i < session->set_count && good; i++)
        good = descriptors_intact(&session->sets[i].descriptors) &&
               !counters_add(&session->sets[i], values) && !session->sets[i].lost_its_place;
    pthread_rwlock_unlock(&lock);
    return good;
}

static void close_session(struct session *session)
{
    for (int i = 0; i < session->set_count; i++)
        counters_close(&session->sets[i]);
    if (own_tid() != getpid())
        PAPI_unregister_thread();
    free(session);
}

void inside_stop(void)
{
    struct session *session = thread.session;
    if (!session || thread.tid != own_tid())
        return;
    uint64_t ignored;
    for (int id = 0; id < thread.event_count; id++)
        if (!inside_read(id, &ignored))
            thread.counted &= ~(UINT64_C(1) << id);
    thread.session = NULL;

    pthread_rwlock_wrlock(&lock);
    LIST_REMOVE(session, link);
    close_session(session);
    pthread_rwlock_unlock(&lock);
}

static void at_thread_exit(void *unused)
{
    inside_stop();
}

/* The sets still count the parent's threads, and to stop one would stop it there. */
static void forget_parent(void)
{
    if (sessions_pid == getpid())
        return;
    lock = (pthread_rwlock_t)PTHREAD_RWLOCK_INITIALIZER;
    struct session *session;
    LIST_FOREACH(session, &sessions, link)
    for (int i = 0; i < session->set_count; i++)
        descriptors_close(&session->sets[i].descriptors);
    LIST_INIT(&sessions);
    sessions_pid = getpid();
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
    sessions_pid = getpid();
    pthread_key_create(&exit_key, at_thread_exit);
    pthread_atfork(before_fork, after_fork, forget_parent);
}

static int open_sets(struct session *session, const struct event *events, int event_count)
{
    for (int i = 0; i < event_count; i++) {
        /* What counts more than a thread is left to the first, so that a sum holds it once. */
        if (events[i].reach != REACH_THREAD && thread.tid != getpid())
            continue;
        thread.counted |= UINT64_C(1) << i;
        thread.only_rise |= (uint64_t)event_only_rises(&events[i]) << i;
        if (!counters_is_first_of_component(events, i))
            continue;
        int result = counters_open(&session->sets[session->set_count], events, event_count,
                                   events[i].component, (struct scope){SCOPE_CALLER});
        if (result)
            return metrihost_fail("PAPI cannot start %s on a thread (%s); ask for fewer events, "
                                  "or raise `ulimit -n`",
                                  events[i].name, PAPI_strerror(result));
        session->set_count++;
    }
    return 0;
}

static int start_session(const struct event *events, int event_count)
{
    if (library_enter())
        return -1;
    int components = 0;
    for (int i = 0; i < event_count; i++)
        components += counters_is_first_of_component(events, i);
    struct session *session = calloc(1, sizeof *session + components * sizeof *session->sets);
    if (!session)
        return metrihost_fail("out of memory");
    if (open_sets(session, events, event_count)) {
        close_session(session);
        return -1;
    }
    LIST_INSERT_HEAD(&sessions, session, link);
    pthread_setspecific(exit_key, session);
    return 0;
}

int32_t inside_add(const struct event *events, int event_count, int index)
{
    if (thread.session && thread.tid == own_tid() && index < thread.event_count)
        return index;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare_process);
    forget_parent(); /* the host's own fork handler may run before ours */
    inside_stop();

    thread = (struct thread){.tid = own_tid()};
    pthread_rwlock_wrlock(&lock);
    struct session *session = start_session(events, event_count) ? NULL : LIST_FIRST(&sessions);
    pthread_rwlock_unlock(&lock);
    if (!session)
        return -1;
    thread.session = session;
    thread.event_count = event_count;
    return index;
}

bool inside_read(int32_t id, uint64_t *value)
{
    if (id >= thread.event_count || !(thread.counted >> id & 1) || thread.tid != own_tid())
        return false;
    struct session *session = thread.session;
    if (session) {
        int error = errno;
        long long values[MOST_EVENTS] = {0};
        bool good = read_session(session, values);
        errno = error;
        if (!good || (thread.only_rise >> id & 1 && values[id] < thread.values[id]))
            return false;
        thread.values[id] = values[id];
    }
    *value = thread.values[id];
    return true;
}
