#include "watch.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include <metrihost/helpers.h>

#include "ring.h"
#include "support.h"

/* Rings are locked memory, of which a user usually has 8 MiB and half a MiB for each CPU. */
enum {
    CPU_RINGS_BUDGET = 2 << 20,
    EXIT_RINGS_BUDGET = 4 << 20,
    LEAST_RING = 32 << 10,
    LARGEST_RING = 256 << 10, /* some 2,500 threads that end at once */
};

enum { EXTRA_FDS = 3 }; /* of a site: two anchors and a tracker */

#define SECOND_NS 1000000000ULL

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

/* The end of every record, as `recording_style` asks for it. */
struct record_end {
    uint64_t time, id;
};

/* A counter that writes to an exit ring. */
struct writer {
    uint64_t id;
    const struct site *site;
};

/*
 * Takes the counts of threads that exit, whichever CPU they do that on. A ring bears only one
 * writer at a time, and the kernel serialises exits by counter; so counters of different events or
 * CPUs never share one. Those of different tasks do, or -p would run out of locked memory.
 */
struct exit_ring {
    struct ring ring;
    int fd; /* of the first writer, on its desk */
    const struct member *member;
    struct writer *writers; /* by rising id */
    size_t writer_count;
};

struct watch {
    struct sites *totals;
    struct cpus cpus;
    /* By online CPU. Starts, names and ends go to the ring of the CPU on which they happen. */
    struct ring *cpu_rings;
    int *cpu_fds;
    size_t cpu_count;
    struct pollfd *polled; /* the stop signal, then cpu_fds */

    struct exit_ring *exit_rings;
    size_t exit_ring_count, exit_ring_size;

    int64_t clock_offset;
    uint64_t until;
    const struct exit_ring *draining;
    struct notice *notices;
    size_t notice_count;
    bool lost;
};

uint64_t watch_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * SECOND_NS + now.tv_nsec;
}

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

static struct exit_ring *find_exit_ring(const struct watch *watch, const struct site *site,
                                        const struct member *member)
{
    for (size_t i = watch->exit_ring_count; i-- > 0;) {
        struct exit_ring *exit = &watch->exit_rings[i];
        const struct site *first = exit->writers[0].site;
        if (first->place.cpu != site->place.cpu)
            break;
        if (first->desk == site->desk && exit->member == member)
            return exit;
    }
    return NULL;
}

static int give_exit_ring(struct watch *watch, const struct site *site, const struct member *member,
                          int fd)
{
    struct exit_ring *exit = find_exit_ring(watch, site, member);
    if (exit && ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, exit->fd))
        return -errno;
    if (!exit) {
        exit = APPEND(watch->exit_rings, watch->exit_ring_count);
        if (!exit)
            return -ENOMEM;
        *exit = (struct exit_ring){.fd = fd, .member = member};
        int error = ring_map(&exit->ring, fd, watch->exit_ring_size);
        if (error)
            return error;
    }
    struct writer *writer = APPEND(exit->writers, exit->writer_count);
    if (!writer)
        return -ENOMEM;
    writer->site = site;
    return ioctl(fd, PERF_EVENT_IOC_ID, &writer->id) ? -errno : 0;
}

/* Returns the descriptor, which the site now owns, or a negative errno. */
static int open_extra(struct site *site, struct perf_event_attr attr)
{
    int fd = kernel_open(attr, site->place, -1);
    if (fd >= 0)
        site->extra_fds[site->extra_count++] = fd;
    return fd;
}

/*
 * A counter that is not inherited keeps the kernel from swapping the task's counters with a
 * child's, which would mix up their counts. It never counts. Before Linux 6.2, hardware and
 * software events are swapped apart, so each needs one.
 */
static int open_anchors(struct site *site)
{
    bool done[2] = {false, false};
    for (size_t i = 0; i < site->group_count; i++) {
        struct encoding anchor = site->groups[i].bundle->members[0].encoding;
        bool *kind_done = &done[encoding_is_software(&anchor)];
        anchor.attr.disabled = 1;
        int fd = *kind_done ? 0 : open_extra(site, anchor.attr);
        if (fd < 0)
            return fd;
        *kind_done = true;
    }
    return 0;
}

static int open_tracker(const struct watch *watch, struct site *site)
{
    struct perf_event_attr attr = recording_style(kernel_dummy.attr);
    attr.task = attr.comm = attr.comm_exec = attr.inherit = 1;
    attr.disabled = attr.enable_on_exec = watch->totals->style.enable_on_exec;
    int fd = open_extra(site, attr);
    if (fd < 0)
        return fd;
    size_t rank = 0;
    for (int cpu = 0; cpu < site->place.cpu; cpu++)
        rank += cpus_has(&watch->cpus, cpu);
    return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, watch->cpu_fds[rank]) ? -errno : 0;
}

/* Rings come last, so that none refers to the site of a task that turns out to have ended. */
static int equip(struct site *site, void *context)
{
    struct watch *watch = context;
    int error = open_anchors(site);
    if (!error)
        error = open_tracker(watch, site);
    for (size_t i = 0; i < site->group_count; i++) {
        const struct group *group = &site->groups[i];
        for (size_t j = 0; !error && j < group->bundle->count; j++)
            if (group->bundle->members[j].event != NO_EVENT)
                error = give_exit_ring(watch, site, &group->bundle->members[j], group->fds[j]);
    }
    return error;
}

static size_t clamp(size_t size, size_t least, size_t most)
{
    return size < least ? least : size > most ? most : size;
}

/* Their events are on this process, which outlives the target's threads, and count nothing. */
static int open_cpu_rings(struct watch *watch)
{
    size_t count = CPU_COUNT_S(sizeof watch->cpus.bits, watch->cpus.bits);
    watch->cpu_rings = calloc(count, sizeof *watch->cpu_rings);
    watch->cpu_fds = calloc(count, sizeof *watch->cpu_fds);
    if (!watch->cpu_rings || !watch->cpu_fds)
        return out_of_memory();
    struct perf_event_attr attr = recording_style(kernel_dummy.attr);
    attr.disabled = attr.watermark = attr.wakeup_watermark = 1;
    size_t size = clamp(CPU_RINGS_BUDGET / count, 2 * LEAST_RING, LARGEST_RING);
    for (int cpu = cpus_next(&watch->cpus, 0); cpu >= 0; cpu = cpus_next(&watch->cpus, cpu + 1)) {
        struct place place = {getpid(), cpu};
        int fd = kernel_open(attr, place, -1);
        if (fd < 0)
            return kernel_explain(fd, &kernel_dummy, place);
        watch->cpu_fds[watch->cpu_count] = fd;
        int error = ring_map(&watch->cpu_rings[watch->cpu_count++], fd, size);
        if (error)
            return kernel_explain(error, &kernel_dummy, place);
    }
    return 0;
}

static int prepare_polling(struct watch *watch)
{
    watch->polled = calloc(1 + watch->cpu_count, sizeof *watch->polled);
    if (!watch->polled)
        return out_of_memory();
    watch->polled[0] = (struct pollfd){eventfd(0, EFD_CLOEXEC), POLLIN};
    if (watch->polled[0].fd < 0)
        return metrihost_fail("eventfd: %s", strerror(errno));
    for (size_t i = 0; i < watch->cpu_count; i++)
        watch->polled[1 + i] = (struct pollfd){watch->cpu_fds[i], POLLIN};
    return 0;
}

/*
 * At a switch between two related threads, the kernel leaves the counters running and swaps their
 * values, pairing them by position. Multiplexing reorders them, so counts of different events mix.
 * From Linux 6.12 on, PERF_SAMPLE_READ turns that short cut off.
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

static void size_exit_rings(struct watch *watch, size_t task_count)
{
    const struct plan *plan = watch->totals->plan;
    size_t members = 0;
    for (size_t i = 0; i < plan->count; i++)
        members += plan->bundles[i].count;
    size_t desks_per_cpu = 1 + task_count * (members + EXTRA_FDS) * 2 / sysconf(_SC_OPEN_MAX);
    size_t rings = watch->cpu_count * desks_per_cpu * members;
    watch->exit_ring_size = clamp(EXIT_RINGS_BUDGET / (rings + 1), LEAST_RING, LARGEST_RING);
}

struct watch *watch_new(struct sites *totals, const struct cpus *cpus, size_t task_count)
{
    struct watch *watch = calloc(1, sizeof *watch);
    if (!watch) {
        out_of_memory();
        return NULL;
    }
    watch->totals = totals;
    watch->cpus = *cpus;
    watch->clock_offset = read_clock_offset();
    totals->style = recording_style(totals->style);
    totals->style.inherit_stat = 1;
    if ((totals->plan->multiplexed && forbid_swapping(&totals->style)) || open_cpu_rings(watch) ||
        prepare_polling(watch)) {
        watch_free(watch);
        return NULL;
    }
    size_exit_rings(watch, task_count);
    totals->equip = equip;
    totals->context = watch;
    totals->extra_fds = EXTRA_FDS;
    totals->desks.shared_count = watch->cpu_count;
    totals->desks.shared = watch->cpu_fds;
    return watch;
}

void watch_free(struct watch *watch)
{
    if (!watch)
        return;
    for (size_t i = 0; i < watch->exit_ring_count; i++) {
        ring_unmap(&watch->exit_rings[i].ring);
        free(watch->exit_rings[i].writers);
    }
    for (size_t i = 0; i < watch->cpu_count; i++) {
        ring_unmap(&watch->cpu_rings[i]);
        close(watch->cpu_fds[i]);
    }
    if (watch->polled && watch->polled[0].fd >= 0)
        close(watch->polled[0].fd);
    free(watch->exit_rings);
    free(watch->cpu_rings);
    free(watch->cpu_fds);
    free(watch->polled);
    free(watch->notices);
    free(watch);
}

bool watch_wait(struct watch *watch, uint64_t deadline, bool eager)
{
    uint64_t now = watch_now(), wait = deadline > now ? deadline - now : 0;
    struct timespec timeout = {wait / SECOND_NS, wait % SECOND_NS};
    ppoll(watch->polled, eager ? 1 + watch->cpu_count : 1, &timeout, NULL);
    return !watch->polled[0].revents;
}

void watch_stop(struct watch *watch)
{
    eventfd_write(watch->polled[0].fd, 1);
}

static int compare_id_to_writer(const void *id, const void *writer)
{
    uint64_t a = *(const uint64_t *)id, b = ((const struct writer *)writer)->id;
    return (a > b) - (a < b);
}

/* What else of its group the record holds depends on the kernel's version. */
static bool decode_count(struct notice *notice, const struct exit_ring *exit,
                         const struct thread_record *record, uint64_t id)
{
    const struct group_reading *reading = (const void *)record->body;
    const struct writer *writer =
        bsearch(&id, exit->writers, exit->writer_count, sizeof *writer, compare_id_to_writer);
    if (!writer)
        return false;
    notice->site = writer->site;
    notice->event = exit->member->event;
    for (size_t i = 0; i < reading->count && group_reading_size(i + 1) < record->header.size; i++) {
        if (reading->members[i].id != id)
            continue;
        notice->raw =
            (struct raw){reading->members[i].value, reading->enabled_ns, reading->running_ns};
        return true;
    }
    return false;
}

static bool decode(struct notice *notice, const struct exit_ring *exit,
                   const struct perf_event_header *header, uint64_t id)
{
    if (header->type == PERF_RECORD_FORK || header->type == PERF_RECORD_EXIT) {
        const struct task_record *record = (const void *)header;
        notice->kind = header->type == PERF_RECORD_FORK ? NOTICE_STARTED : NOTICE_EXITED;
        notice->pid = (pid_t)record->pid;
        notice->tid = (pid_t)record->tid;
        notice->parent_tid = (pid_t)record->parent_tid;
        return true;
    }
    const struct thread_record *record = (const void *)header;
    notice->pid = (pid_t)record->pid;
    notice->tid = (pid_t)record->tid;
    if (header->type == PERF_RECORD_COMM) {
        notice->kind = header->misc & PERF_RECORD_MISC_COMM_EXEC ? NOTICE_EXEC : NOTICE_NAMED;
        strncpy(notice->name, (const char *)record->body, sizeof notice->name - 1);
        return true;
    }
    notice->kind = NOTICE_COUNTED;
    return header->type == PERF_RECORD_READ && exit && decode_count(notice, exit, record, id);
}

/* Whatever led to a record up to `until` is in its ring by now. Later ones wait for their causes.
 */
static bool take_record(const struct perf_event_header *header, void *context)
{
    struct watch *watch = context;
    if (header->size < sizeof(struct thread_record) + sizeof(struct record_end))
        return true;
    const struct record_end *end = (const void *)((const char *)header + header->size);
    struct notice notice = {.time = end[-1].time + watch->clock_offset};
    if (notice.time > watch->until && notice.time <= watch_now() + SECOND_NS)
        return false;
    if (!decode(&notice, watch->draining, header, end[-1].id))
        return true;
    struct notice *kept = APPEND(watch->notices, watch->notice_count);
    if (kept)
        *kept = notice;
    watch->lost |= !kept;
    return true;
}

static int compare_notices(const void *left, const void *right)
{
    const struct notice *a = left, *b = right;
    return a->time != b->time ? (a->time > b->time) - (a->time < b->time)
                              : (int)a->kind - (int)b->kind;
}

const struct notice *watch_collect(struct watch *watch, uint64_t until, size_t *count)
{
    watch->until = until;
    watch->notice_count = 0;
    watch->draining = NULL;
    for (size_t i = 0; i < watch->cpu_count; i++)
        watch->lost |= !ring_drain(&watch->cpu_rings[i], take_record, watch);
    for (size_t i = 0; i < watch->exit_ring_count; i++) {
        watch->draining = &watch->exit_rings[i];
        watch->lost |= !ring_drain(&watch->exit_rings[i].ring, take_record, watch);
    }
    if (watch->notice_count > 1)
        qsort(watch->notices, watch->notice_count, sizeof *watch->notices, compare_notices);
    *count = watch->notice_count;
    return watch->notices;
}

bool watch_has_lost(const struct watch *watch)
{
    return watch->lost;
}
