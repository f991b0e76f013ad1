#include "per_thread.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

enum {
    RINGS_BUDGET = 4 << 20,
    LEAST_RING = 32 << 10,
    LARGEST_RING = 256 << 10, /* some 2,000 threads that end at once */
};

enum { EXTRA_FDS = 3 }; /* of a counter set: two anchors and a tracker; one more for switches */

/* PERF_RECORD_FORK and PERF_RECORD_EXIT. */
struct task_record {
    struct perf_event_header header;
    uint32_t pid, parent_pid, tid, parent_tid;
};

/* PERF_RECORD_COMM, with a name; PERF_RECORD_READ, with a group_reading. */
struct thread_record {
    struct perf_event_header header;
    uint32_t pid, tid;
    uint64_t body[];
};

/* The kernel's struct sample_id, for the sample_type that recording_style sets. */
struct record_end {
    uint64_t time, id;
};

/* A counter that writes to a ring, and its PERF_EVENT_IOC_ID. */
struct ring_writer {
    uint64_t id;
    const struct counter_set *set;
};

/*
 * The mmap buffer of one event on one CPU. It is safe for only one writer at a time, but an exiting
 * thread writes a PERF_RECORD_READ to those of all CPUs, holding a lock for each counter. So events
 * never share one. Tasks do, by PERF_EVENT_IOC_SET_OUTPUT, or -p would run out of locked memory.
 */
struct event_ring {
    struct mmap_buffer buffer;
    int fd;                            /* of the first writer, in its fd table */
    const struct group_member *member; /* NULL in the ring of FORK, COMM and EXIT records */
    bool leads;                        /* its group */
    bool has_switches;                 /* and nothing else */
    struct ring_writer *writers;       /* by rising id */
    size_t writer_count;
};

struct task_watch {
    struct counter_sets *totals;
    struct event_ring *rings;
    size_t ring_count, ring_size;
    bool records_switches;

    int64_t clock_offset;
    uint64_t until;
    const struct event_ring *draining;
    struct task_event *events;
    size_t event_count;
    bool keeps_switches;
    bool lost;
};

/* The kernel stamps records with the machine's clock, whatever our time namespace. */
static int64_t read_clock_offset(void)
{
    char text[128], *end;
    if (metrihost_read_text(text, sizeof text, "/proc/self/timens_offsets"))
        return 0;
    int64_t seconds = strtoll(text + strcspn(text, " "), &end, 10);
    return seconds * (int64_t)SECOND_NS + strtoll(end, NULL, 10);
}

static struct perf_event_attr recording_style(struct perf_event_attr attr)
{
    attr.sample_id_all = attr.use_clockid = 1;
    attr.sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_ID;
    attr.clockid = CLOCK_MONOTONIC;
    return attr;
}

static struct event_ring *find_ring(const struct task_watch *watch, const struct counter_set *set,
                                    const struct event_ring *like)
{
    for (size_t i = watch->ring_count; i-- > 0;) {
        struct event_ring *ring = &watch->rings[i];
        const struct counter_set *first = ring->writers[0].set;
        if (first->place.cpu != set->place.cpu)
            break;
        if (first->fd_table == set->fd_table && ring->member == like->member &&
            ring->has_switches == like->has_switches)
            return ring;
    }
    return NULL;
}

/* The first task on each CPU is a main thread, and the likeliest to start others. */
static size_t ring_size_for(const struct task_watch *watch, const struct counter_set *set)
{
    bool is_first = set->place.pid == watch->totals->items[0]->place.pid;
    return is_first ? watch->ring_size : MIN(watch->ring_size, 2 * LEAST_RING);
}

static int give_ring(struct task_watch *watch, const struct counter_set *set,
                     struct event_ring wanted)
{
    int fd = wanted.fd;
    struct event_ring *ring = find_ring(watch, set, &wanted);
    if (ring && ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd))
        return -errno;
    if (!ring) {
        ring = APPEND(watch->rings, watch->ring_count);
        if (!ring)
            return -ENOMEM;
        *ring = wanted;
        int error = mmap_buffer_map(&ring->buffer, fd, ring_size_for(watch, set));
        if (error)
            return error;
    }
    struct ring_writer *writer = APPEND(ring->writers, ring->writer_count);
    if (!writer)
        return -ENOMEM;
    writer->set = set;
    return ioctl(fd, PERF_EVENT_IOC_ID, &writer->id) ? -errno : 0;
}

/* Returns the descriptor, which the counter set now owns, or a negative errno. */
static int open_extra(struct counter_set *set, struct perf_event_attr attr)
{
    int fd = kernel_open(attr, set->place, -1);
    if (fd >= 0)
        set->extra_fds[set->extra_count++] = fd;
    return fd;
}

/*
 * perf_event_context_sched_out swaps the contexts of a task and a child that has cloned all its
 * counters, which would mix up their counts. An anchor, a disabled counter without `inherit`,
 * prevents that. Before Linux 6.2, hardware and software events have separate contexts.
 */
static int open_anchors(struct counter_set *set)
{
    bool done[2] = {false, false};
    for (size_t i = 0; i < set->group_count; i++) {
        struct encoding anchor = set->groups[i].spec->members[0].encoding;
        bool *kind_done = &done[encoding_is_software(&anchor)];
        anchor.attr.disabled = 1;
        int fd = *kind_done ? 0 : open_extra(set, anchor.attr);
        if (fd < 0)
            return fd;
        *kind_done = true;
    }
    return 0;
}

static int open_tracker(struct task_watch *watch, struct counter_set *set)
{
    struct perf_event_attr attr = recording_style(kernel_dummy.attr);
    attr.task = attr.comm = attr.comm_exec = attr.inherit = 1;
    attr.disabled = attr.enable_on_exec = watch->totals->style.enable_on_exec;
    int fd = open_extra(set, attr);
    return fd < 0 ? fd : give_ring(watch, set, (struct event_ring){.fd = fd});
}

static int open_switch_tracker(struct task_watch *watch, struct counter_set *set)
{
    struct perf_event_attr attr = recording_style(kernel_dummy.attr);
    attr.sample_type |= PERF_SAMPLE_TID; /* so that the record is a thread_record */
    attr.context_switch = attr.inherit = 1;
    attr.disabled = attr.enable_on_exec = watch->totals->style.enable_on_exec;
    int fd = open_extra(set, attr);
    return fd < 0 ? fd : give_ring(watch, set, (struct event_ring){.fd = fd, .has_switches = true});
}

/* Rings come last, so that none refers to the set of a task that turns out to have ended. */
static int equip(struct counter_set *set, void *context)
{
    struct task_watch *watch = context;
    int error = open_anchors(set);
    if (!error)
        error = open_tracker(watch, set);
    if (!error && watch->records_switches)
        error = open_switch_tracker(watch, set);
    for (size_t i = 0; i < set->group_count; i++) {
        const struct open_group *group = &set->groups[i];
        for (size_t j = 0; !error && j < group->spec->count; j++)
            if (group->spec->members[j].event != NO_EVENT)
                error = give_ring(watch, set,
                                  (struct event_ring){.fd = group->fds[j],
                                                      .member = &group->spec->members[j],
                                                      .leads = j == 0});
    }
    return error;
}

/*
 * With inherit_stat, a switch between two sibling threads leaves the counters running, and
 * perf_event_sync_stat swaps their values, pairing them by position. Multiplexing reorders them, so
 * counts of different events mix. From Linux 6.12 on, PERF_SAMPLE_READ turns that short cut off.
 */
static int forbid_swapping(struct perf_event_attr *style)
{
    style->sample_type |= PERF_SAMPLE_READ | PERF_SAMPLE_TID;
    struct perf_event_attr attr = kernel_dummy.attr;
    attr.sample_type = style->sample_type;
    attr.inherit = 1;
    int fd = kernel_open(attr, CALLING_THREAD, -1);
    if (fd < 0)
        return metrihost_fail("these events need multiplexing, under which kernels before 6.12 mix "
                              "up the counts of threads: count fewer with --per-thread");
    return close(fd);
}

/* Rings are locked memory. Before Linux 5.16, `ulimit -l` is usually 64 KiB. */
static size_t lockable_on_each(size_t cpu_count)
{
    struct rlimit limit;
    uint64_t kib = 0;
    if (geteuid() == 0 || getrlimit(RLIMIT_MEMLOCK, &limit) || limit.rlim_cur == RLIM_INFINITY)
        return SIZE_MAX;
    metrihost_read_u64(&kib, "/proc/sys/kernel/perf_event_mlock_kb");
    return (kib << 10) + limit.rlim_cur / cpu_count;
}

/* Half of what may be locked is left for the control pages, and for other fd tables' rings. */
static size_t size_of_rings(const struct task_watch *watch, size_t cpu_count)
{
    const struct group_plan *plan = watch->totals->plan;
    size_t rings = 1 + watch->records_switches; /* on each CPU */
    for (size_t i = 0; i < plan->count; i++)
        rings += plan->specs[i].count;
    size_t wanted = MAX(LEAST_RING, MIN(RINGS_BUDGET / cpu_count / rings, LARGEST_RING));
    size_t allowed = lockable_on_each(cpu_count) / 2 / rings;
    return MIN(wanted, allowed);
}

static bool counts_cpu_time(const struct group_plan *plan)
{
    for (size_t i = 0; i < plan->event_count; i++)
        if (event_is_cpu_time(plan->events[i]))
            return true;
    return false;
}

struct task_watch *task_watch_new(struct counter_sets *totals, const struct cpus *cpus)
{
    totals->style = recording_style(totals->style);
    totals->style.inherit_stat = 1;
    if (totals->plan->multiplexed && forbid_swapping(&totals->style))
        return NULL;
    struct task_watch *watch = calloc(1, sizeof *watch);
    if (!watch) {
        out_of_memory();
        return NULL;
    }
    watch->totals = totals;
    watch->records_switches = counts_cpu_time(totals->plan) && !kernel_gives_exit_counts();
    watch->ring_size = size_of_rings(watch, cpus_count(cpus));
    watch->clock_offset = read_clock_offset();
    totals->equip = equip;
    totals->context = watch;
    totals->extra_fds = EXTRA_FDS + watch->records_switches;
    return watch;
}

void task_watch_free(struct task_watch *watch)
{
    if (!watch)
        return;
    for (size_t i = 0; i < watch->ring_count; i++) {
        mmap_buffer_unmap(&watch->rings[i].buffer);
        free(watch->rings[i].writers);
    }
    free(watch->rings);
    free(watch->events);
    free(watch);
}

static int compare_id_to_writer(const void *id, const void *writer)
{
    uint64_t a = *(const uint64_t *)id, b = ((const struct ring_writer *)writer)->id;
    return (a > b) - (a < b);
}

static bool decode_count(struct task_event *event, const struct event_ring *ring,
                         const struct thread_record *record, uint64_t id)
{
    const struct group_reading *reading = (const void *)record->body;
    const struct ring_writer *writer =
        bsearch(&id, ring->writers, ring->writer_count, sizeof *writer, compare_id_to_writer);
    size_t size = sizeof *record + group_reading_size(ring->leads) + sizeof(struct record_end);
    if (!writer || record->header.size < size)
        return false;
    event->set = writer->set;
    event->event = ring->member->event;
    event->raw = (struct raw_count){ring->leads ? reading->values[0] : reading->count,
                                    reading->enabled_ns, reading->running_ns};
    return true;
}

static bool decode(struct task_event *event, const struct event_ring *ring,
                   const struct perf_event_header *header, uint64_t id)
{
    if (header->type == PERF_RECORD_FORK || header->type == PERF_RECORD_EXIT) {
        const struct task_record *record = (const void *)header;
        event->kind = header->type == PERF_RECORD_FORK ? TASK_STARTED : TASK_EXITED;
        event->pid = (pid_t)record->pid;
        event->tid = (pid_t)record->tid;
        event->parent_tid = (pid_t)record->parent_tid;
        return true;
    }
    const struct thread_record *record = (const void *)header;
    event->pid = (pid_t)record->pid;
    event->tid = (pid_t)record->tid;
    if (header->type == PERF_RECORD_SWITCH) {
        event->kind = header->misc & PERF_RECORD_MISC_SWITCH_OUT ? TASK_PAUSED : TASK_RESUMED;
        return true;
    }
    if (header->type == PERF_RECORD_COMM) {
        event->kind = header->misc & PERF_RECORD_MISC_COMM_EXEC ? TASK_EXEC : TASK_NAMED;
        strncpy(event->name, (const char *)record->body, sizeof event->name - 1);
        return true;
    }
    event->kind = TASK_COUNTED;
    return header->type == PERF_RECORD_READ && ring->member &&
           decode_count(event, ring, record, id);
}

/* Records after `until` stay in the ring: an earlier one may yet appear in another ring. */
static bool take_record(const struct perf_event_header *header, void *context)
{
    struct task_watch *watch = context;
    if (header->size < sizeof(struct thread_record) + sizeof(struct record_end))
        return true;
    const struct record_end *end = (const void *)((const char *)header + header->size);
    struct task_event event = {.time = end[-1].time + watch->clock_offset};
    if (event.time > watch->until && event.time <= monotonic_now() + SECOND_NS)
        return false;
    if ((watch->draining->has_switches && !watch->keeps_switches) ||
        !decode(&event, watch->draining, header, end[-1].id))
        return true;
    watch->keeps_switches |= event.kind == TASK_STARTED;
    struct task_event *kept = APPEND(watch->events, watch->event_count);
    if (kept)
        *kept = event;
    watch->lost |= !kept;
    return true;
}

static int compare_task_events(const void *left, const void *right)
{
    const struct task_event *a = left, *b = right;
    return a->time != b->time ? (a->time > b->time) - (a->time < b->time)
                              : (int)a->kind - (int)b->kind;
}

/* Returns whether no record was lost. */
static bool drain_rings(struct task_watch *watch, bool of_switches)
{
    bool whole = true;
    for (size_t i = 0; i < watch->ring_count; i++) {
        watch->draining = &watch->rings[i];
        if (watch->rings[i].has_switches == of_switches)
            whole &= mmap_buffer_drain(&watch->rings[i].buffer, take_record, watch);
    }
    return whole;
}

struct task_events task_watch_collect(struct task_watch *watch, uint64_t until, bool wants_switches)
{
    watch->until = until;
    watch->event_count = 0;
    watch->keeps_switches = wants_switches;
    watch->lost |= !drain_rings(watch, false);
    bool has_switches = watch->records_switches && drain_rings(watch, true);
    if (watch->event_count > 1)
        qsort(watch->events, watch->event_count, sizeof *watch->events, compare_task_events);
    return (struct task_events){
        .items = watch->events, .count = watch->event_count, .has_switches = has_switches};
}

bool task_watch_has_lost(const struct task_watch *watch)
{
    return watch->lost;
}
