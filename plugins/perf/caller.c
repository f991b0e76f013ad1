#include "plugin.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "counter_set.h"

/* One event or one {group}, on one thread. */
struct counted {
    struct counted *next;
    size_t first_id, count;
    struct event *copies; /* the originals move when the host names more */
    const struct event **events;
    struct event_sum *sums;
    struct group_plan plan;
    struct counter_sets sets;
};

struct calling_thread {
    LIST_ENTRY(calling_thread) link;
    pid_t tid;
    int exit_rounds;
    struct counted *counted;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, calling_thread) callers;
static pthread_key_t key;
static atomic_bool has_key;

static void free_counted(struct counted *counted)
{
    counter_sets_close_all(&counted->sets);
    plan_free(&counted->plan);
    free(counted->copies);
    free(counted->events);
    free(counted->sums);
    free(counted);
}

static void free_caller(struct calling_thread *caller)
{
    LIST_REMOVE(caller, link);
    for (struct counted *next; caller->counted; caller->counted = next) {
        next = caller->counted->next;
        free_counted(caller->counted);
    }
    free(caller);
}

static void take_lock(void)
{
    pthread_mutex_lock(&lock);
}

static void drop_lock(void)
{
    pthread_mutex_unlock(&lock);
}

/* A host takes its last reading in a destructor of its own, so wait out two rounds of them. */
static void thread_ends(void *argument)
{
    struct calling_thread *caller = argument;
    take_lock();
    if (has_key && (++caller->exit_rounds > 2 || pthread_setspecific(key, caller) != 0))
        free_caller(caller);
    drop_lock();
}

static void guard_against_fork(void)
{
    pthread_atfork(take_lock, drop_lock, drop_lock);
}

static struct calling_thread *this_caller(void)
{
    if (!has_key && pthread_key_create(&key, thread_ends) != 0)
        return NULL;
    has_key = true;
    pid_t tid = (pid_t)syscall(SYS_gettid);
    struct calling_thread *caller = pthread_getspecific(key);
    if (caller && caller->tid == tid)
        return caller;
    if (caller)
        free_caller(caller); /* we are a forked child, and it counts the parent */
    caller = calloc(1, sizeof *caller);
    if (pthread_setspecific(key, caller) != 0 || !caller) {
        free(caller);
        return NULL;
    }
    caller->tid = tid;
    LIST_INSERT_HEAD(&callers, caller, link);
    return caller;
}

static struct counted *find(const struct calling_thread *caller, size_t id)
{
    struct counted *counted = caller ? caller->counted : NULL;
    while (counted && (id < counted->first_id || id >= counted->first_id + counted->count))
        counted = counted->next;
    return counted;
}

static int start(struct counted *counted, const struct events *events, size_t id)
{
    unsigned group = events->items[id].group;
    size_t first = id, end = id + 1;
    while (group && first > 0 && events->items[first - 1].group == group)
        first--;
    while (group && end < events->count && events->items[end].group == group)
        end++;
    counted->first_id = first;
    counted->count = end - first;
    counted->copies = calloc(counted->count, sizeof *counted->copies);
    counted->events = calloc(counted->count, sizeof *counted->events);
    counted->sums = calloc(counted->count, sizeof *counted->sums);
    if (!counted->copies || !counted->events || !counted->sums)
        return out_of_memory();
    for (size_t i = 0; i < counted->count; i++) {
        counted->copies[i] = events->items[first + i];
        counted->events[i] = &counted->copies[i];
    }
    counted->sets.plan = &counted->plan;
    pid_t tid = (pid_t)syscall(SYS_gettid);
    return plan_make(&counted->plan, counted->events, counted->count) ||
           counter_sets_open(&counted->sets, (struct place){tid, -1}, NULL) ||
           counter_sets_open_cpus(&counted->sets);
}

static int add_locked(const struct events *events, size_t id)
{
    struct calling_thread *caller = this_caller();
    if (find(caller, id))
        return 0;
    struct counted *counted = caller ? calloc(1, sizeof *counted) : NULL;
    if (!counted)
        return out_of_memory();
    if (start(counted, events, id)) {
        free_counted(counted);
        return -1;
    }
    counted->next = caller->counted;
    caller->counted = counted;
    return 0;
}

int caller_add(const struct events *events, int32_t id)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, guard_against_fork);
    take_lock();
    int error = add_locked(events, id);
    drop_lock();
    return error;
}

bool caller_read(int32_t id, uint64_t *value)
{
    struct counted *counted = has_key ? find(pthread_getspecific(key), id) : NULL;
    if (!counted)
        return false;
    int program_errno = errno;
    counter_sets_read(&counted->sets, true, counted->sums);
    errno = program_errno;
    size_t index = id - counted->first_id;
    uint8_t flags;
    *value = sum_value(&counted->sums[index], counted->events[index], &flags);
    return !(flags & METRIHOST_VALUE_MISSING) && !counted->sums[index].fall;
}

void caller_close_all(void)
{
    take_lock();
    if (has_key)
        pthread_key_delete(key);
    has_key = false;
    while (!LIST_EMPTY(&callers))
        free_caller(LIST_FIRST(&callers));
    drop_lock();
}
