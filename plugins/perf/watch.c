#include "watch.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include <metrihost/helpers.h>

#include "../counting/support.h"
#include "ring.h"

enum {
    RINGS_BUDGET = 4 << 20,
    LEAST_RING = 32 << 10,
    LARGEST_RING = 256 << 10, /* some 2,000 threads that end at once */
};

enum { EXTRA_FDS = 3 }; /* of a site: two anchors and a tracker */
enum { SECOND_NS = 1000000000 };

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

/* A counter that writes to a feed. */
struct writer {
    uint64_t id;
    const struct site *site;
};

/*
 * The ring of one event on one CPU. A ring bears only one writer at a time, but an exiting thread
 * writes to those of all CPUs, under a lock for each counter. So events never share one. Tasks do,
 * or -p would run out of locked memory.
 */
struct feed {
    struct ring ring;
    int fd;                      /* of the first writer, on its desk */
    const struct member *member; /* NULL for the starts, names and ends of threads */
    bool leads;                  /* its group */
    struct writer *writers;      /* by rising id */
    size_t writer_count;
};

struct watch {
    struct sites *totals;
    struct feed *feeds;
    size_t feed_count, feed_size;

    int64_t clock_offset;
    uint64_t until;
    const struct feed *draining;
    struct notice *notices;
    size_t notice_count;
    bool lost;
};

uint64_t watch_now(void)
{
    return metrihost_clock_ns(CLOCK_MONOTONIC);
}

/* The kernel stamps records with the machine's clock, whatever our time namespace. */
static int64_t read_clock_offset(void)
{
    char text[128], *end;
    if (metrihost_read_text(text, sizeof text, "/proc/self/timens_offsets"))
        return 0;
    int64_t seconds = strtoll(text + strcspn(text, " "), &end, 10);
    return seconds * SECOND_NS + strtoll(end, NULL, 10);
}

static struct perf_event_attr recording_style(struct perf_event_attr attr)
{
    attr.sample_id_all = attr.use_clockid = 1;
    attr.sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_ID;
    attr.clockid = CLOCK_MONOTONIC;
    return attr;
}

static struct feed *find_feed(const struct watch *watch, const struct site *site,
                              const struct member *member)
{
    for (size_t i = watch->feed_count; i-- > 0;) {
        struct feed *feed = &watch->feeds[i];
        const struct site *first = feed->writers[0].site;
        if (first->place.cpu != site->place.cpu)
            break;
        if (first->desk == site->desk && feed->member == member)
            return feed;
    }
    return NULL;
}

/* The first task on each CPU is a main thread, and the likeliest to start others. */
static size_t feed_size_for(const struct watch *watch, const struct site *site)
{
    bool is_first = site->place.pid == watch->totals->items[0]->place.pid;
    return is_first ? watch->feed_size : MIN(watch->feed_size, 2 * LEAST_RING);
}

static int give_feed(struct watch *watch, const struct site *site, const struct member *member,
                     bool leads, int fd)
{
    struct feed *feed = find_feed(watch, site, member);
    if (feed && ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, feed->fd))
        return -errno;
    if (!feed) {
        feed = APPEND(watch->feeds, watch->feed_count);
        if (!feed)
            return -ENOMEM;
        *feed = (struct feed){.fd = fd, .member = member, .leads = leads};
        int error = ring_map(&feed->ring, fd, feed_size_for(watch, site));
        if (error)
            return error;
    }
    struct writer *writer = APPEND(feed->writers, feed->writer_count);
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

static int open_tracker(struct watch *watch, struct site *site)
{
    struct perf_event_attr attr = recording_style(kernel_dummy.attr);
    attr.task = attr.comm = attr.comm_exec = attr.inherit = 1;
    attr.disabled = attr.enable_on_exec = watch->totals->style.enable_on_exec;
    int fd = open_extra(site, attr);
    return fd < 0 ? fd : give_feed(watch, site, NULL, true, fd);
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
                error = give_feed(watch, site, &group->bundle->members[j], j == 0, group->fds[j]);
    }
    return error;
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

/* Half of what may be locked is left for the rings' first pages, and for those of other desks. */
static size_t size_of_feeds(const struct plan *plan, size_t cpu_count)
{
    size_t rings = 1; /* on each CPU */
    for (size_t i = 0; i < plan->count; i++)
        rings += plan->bundles[i].count;
    size_t wanted = MAX(LEAST_RING, MIN(RINGS_BUDGET / cpu_count / rings, LARGEST_RING));
    size_t allowed = lockable_on_each(cpu_count) / 2 / rings;
    return MIN(wanted, allowed);
}

struct watch *watch_new(struct sites *totals, const struct cpus *cpus)
{
    totals->style = recording_style(totals->style);
    totals->style.inherit_stat = 1;
    if (totals->plan->multiplexed && forbid_swapping(&totals->style))
        return NULL;
    struct watch *watch = calloc(1, sizeof *watch);
    if (!watch) {
        out_of_memory();
        return NULL;
    }
    watch->totals = totals;
    watch->feed_size = size_of_feeds(totals->plan, cpus_count(cpus));
    watch->clock_offset = read_clock_offset();
    totals->equip = equip;
    totals->context = watch;
    totals->extra_fds = EXTRA_FDS;
    return watch;
}

void watch_free(struct watch *watch)
{
    if (!watch)
        return;
    for (size_t i = 0; i < watch->feed_count; i++) {
        ring_unmap(&watch->feeds[i].ring);
        free(watch->feeds[i].writers);
    }
    free(watch->feeds);
    free(watch->notices);
    free(watch);
}

static int compare_id_to_writer(const void *id, const void *writer)
{
    uint64_t a = *(const uint64_t *)id, b = ((const struct writer *)writer)->id;
    return (a > b) - (a < b);
}

static bool decode_count(struct notice *notice, const struct feed *feed,
                         const struct thread_record *record, uint64_t id)
{
    const struct group_reading *reading = (const void *)record->body;
    const struct writer *writer =
        bsearch(&id, feed->writers, feed->writer_count, sizeof *writer, compare_id_to_writer);
    size_t size = sizeof *record + group_reading_size(feed->leads) + sizeof(struct record_end);
    if (!writer || record->header.size < size)
        return false;
    notice->site = writer->site;
    notice->event = feed->member->event;
    notice->raw = (struct raw){feed->leads ? reading->values[0] : reading->count,
                               reading->enabled_ns, reading->running_ns};
    return true;
}

static bool decode(struct notice *notice, const struct feed *feed,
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
    return header->type == PERF_RECORD_READ && feed->member &&
           decode_count(notice, feed, record, id);
}

/* Whatever led to a record up to `until` is in its ring by now. Later ones wait for theirs. */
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
    for (size_t i = 0; i < watch->feed_count; i++) {
        watch->draining = &watch->feeds[i];
        watch->lost |= !ring_drain(&watch->feeds[i].ring, take_record, watch);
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
