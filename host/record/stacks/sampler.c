#include "record/stacks/sampler.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/files.h"
#include "common/fail.h"
#include "record/processes/task_files.h"
#include "trace/journal.h"

enum {
    LARGEST_STACK = 32 << 10,
    STACKS_IN_RING = 8, /* at least; a smaller ring gets smaller stacks */
    SMALLEST_RING = 64 << 10,
    LARGEST_RING = 4 << 20,
    ALL_RINGS = 64 << 20,
    ALL_RINGS_OF_RANK = 4 << 20, /* half of the usual `ulimit -l` */
    LARGEST_BATCH = 32 << 20,
    MOST_CPUS = 8192,
};

/* On a large node, rings for every rank on every CPU would not fit: a rank gets its own CPUs. */
static void choose_cpus(struct stack_sampler *sampler, const struct sampler_plan *plan)
{
    cpu_set_t bound[MOST_CPUS / CPU_SETSIZE];
    long count = sysconf(_SC_NPROCESSORS_CONF);
    bool is_bound = plan->shares_node && plan->begins_at_exec &&
                    count > ALL_RINGS_OF_RANK / (STACKS_IN_RING * LARGEST_STACK) &&
                    sched_getaffinity(plan->threads.items[0], sizeof bound, bound) == 0;
    for (int cpu = 0; cpu < count; cpu++)
        if (!is_bound || CPU_ISSET_S(cpu, sizeof bound, bound))
            *array_push(&sampler->rings) = (struct sampler_ring){.cpu = cpu, .fd = -1};
}

/* What a busy CPU writes between two drains of the journal. */
static size_t bytes_of_drain(const struct sampler_plan *plan)
{
    size_t sample = sizeof(struct perf_stack_sample) + LARGEST_STACK;
    return (JOURNAL_DRAIN_PERIOD_NS / plan->period_ns + 2) * sample;
}

static size_t choose_ring_size(const struct stack_sampler *sampler, const struct sampler_plan *plan)
{
    size_t all = plan->shares_node ? ALL_RINGS_OF_RANK : ALL_RINGS;
    size_t most = MIN(LARGEST_RING, all / sampler->rings.count);
    size_t size = SMALLEST_RING;
    while (2 * size <= most &&
           (size < bytes_of_drain(plan) || size < STACKS_IN_RING * LARGEST_STACK))
        size *= 2;
    return size;
}

static struct perf_event_attr describe_event(const struct stack_sampler *sampler,
                                             const struct sampler_plan *plan)
{
    /* The kernel wakes us after each `watermark` bytes, drained or not: as seldom as is safe. */
    size_t watermark = sampler->ring_size / 8 * 7;
    if (watermark < bytes_of_drain(plan))
        watermark = sampler->ring_size / 2;
    return (struct perf_event_attr){
        .size = sizeof(struct perf_event_attr),
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = plan->period_ns,
        .sample_type = SAMPLED_FIELDS,
        .sample_regs_user = SAMPLED_REGISTERS,
        .sample_stack_user = (uint32_t)MIN(LARGEST_STACK, sampler->ring_size / STACKS_IN_RING),
        .disabled = 1,
        .enable_on_exec = plan->begins_at_exec,
        .inherit = 1,
        .exclude_kernel = sampler->is_user_only,
        .exclude_hv = 1,
        .exclude_idle = 1,
        .mmap = 1,
        .mmap2 = 1,
        .comm = 1,
        .comm_exec = 1,
        .task = 1,
        .sample_id_all = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
        .watermark = 1,
        .wakeup_watermark = (uint32_t)watermark,
    };
}

static size_t mapping_size(const struct stack_sampler *sampler)
{
    return (size_t)getpagesize() + sampler->ring_size;
}

static int explain_refusal(int code)
{
    if (code == EACCES || code == EPERM)
        return fail(EACCES,
                    "perf_event is not allowed here. It needs kernel.perf_event_paranoid at "
                    "2 or less (0 for -a), and in a container the system call "
                    "perf_event_open");
    if (code == EMFILE)
        return fail(code, "each thread needs a descriptor for each CPU; raise `ulimit -Hn`");
    return fail(code, "the kernel cannot sample stacks with perf_event: %m");
}

/* Returns -ENOBUFS if locked memory has run out. */
static int open_event(struct stack_sampler *sampler, const struct sampler_plan *plan,
                      struct sampler_ring *ring, pid_t thread)
{
    struct perf_event_attr attr = describe_event(sampler, plan);
    int fd = (int)syscall(SYS_perf_event_open, &attr, thread, ring->cpu, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd < 0 && errno == EACCES && !sampler->is_user_only && !sampler->events.count) {
        attr.exclude_kernel = sampler->is_user_only = true;
        fd = (int)syscall(SYS_perf_event_open, &attr, thread, ring->cpu, -1, PERF_FLAG_FD_CLOEXEC);
    }
    if (fd < 0) /* A thread may have ended, and a CPU be offline. */
        return errno == ESRCH || errno == ENODEV ? 0 : explain_refusal(errno);
    *array_push(&sampler->events) = fd;
    if (ring->page)
        return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) < 0 ? explain_refusal(errno) : 0;

    void *page = mmap(NULL, mapping_size(sampler), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (page == MAP_FAILED)
        return fail(ENOBUFS, "there is too little locked memory for a buffer on each CPU; raise "
                             "`ulimit -l` or kernel.perf_event_mlock_kb, or bind ranks to cores");
    ring->fd = fd;
    ring->page = page;
    /* By edge, since an event whose thread has ended stays ready for ever. */
    epoll_ctl(sampler->fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN | EPOLLET});
    return 0;
}

static void close_events(struct stack_sampler *sampler)
{
    array_for_each (ring, &sampler->rings) {
        if (ring->page)
            munmap(ring->page, mapping_size(sampler));
        ring->page = NULL;
    }
    array_for_each (fd, &sampler->events)
        close(*fd);
    sampler->events.count = 0;
}

static int open_events(struct stack_sampler *sampler, const struct sampler_plan *plan)
{
    array_for_each (ring, &sampler->rings) {
        array_for_each (thread, &plan->threads) {
            int error = open_event(sampler, plan, ring, *thread);
            if (error) {
                close_events(sampler);
                return error;
            }
        }
    }
    return sampler->events.count ? 0 : fail(ESRCH, "the processes have ended");
}

int sampler_open(struct stack_sampler *sampler, const struct sampler_plan *plan)
{
    *sampler = (struct stack_sampler){.fd = epoll_create1(EPOLL_CLOEXEC)};
    if (sampler->fd < 0)
        return fail(errno, "%m");
    sampler->clock_offset = task_files_clock_offset();
    choose_cpus(sampler, plan);
    sampler->ring_size = choose_ring_size(sampler, plan);
    int error;
    while ((error = open_events(sampler, plan)) == -ENOBUFS && sampler->ring_size > SMALLEST_RING)
        sampler->ring_size /= 2;
    return error;
}

void sampler_enable(struct stack_sampler *sampler)
{
    array_for_each (fd, &sampler->events)
        ioctl(*fd, PERF_EVENT_IOC_ENABLE, 0);
}

void sampler_close(struct stack_sampler *sampler)
{
    close_events(sampler);
    files_close(&sampler->fd);
    free(sampler->events.items);
    free(sampler->rings.items);
    *sampler = (struct stack_sampler){.fd = -1};
}

static void copy_out(const struct perf_event_mmap_page *page, uint64_t position, void *to,
                     size_t size)
{
    const char *data = (const char *)page + page->data_offset;
    size_t offset = position & (page->data_size - 1);
    size_t first = MIN(size, page->data_size - offset);
    memcpy(to, data + offset, first);
    memcpy((char *)to + first, data, size - first);
}

static struct perf_event_header *copy_sample(const struct perf_event_mmap_page *page,
                                             uint64_t position, size_t size)
{
    uint64_t filled = 0;
    if (size > sizeof(struct perf_stack_sample))
        copy_out(page, position + size - sizeof filled, &filled, sizeof filled);
    struct perf_stack_sample *sample = xreallocarray(NULL, sizeof *sample + filled, 1);
    copy_out(page, position, sample, MIN(size, sizeof *sample + filled));
    sample->stack_size = filled;
    sample->header.size = (uint16_t)(sizeof *sample + filled);
    return &sample->header;
}

static struct perf_event_header *copy_record(const struct perf_event_mmap_page *page,
                                             uint64_t position, size_t size)
{
    struct perf_event_header *record = xreallocarray(NULL, size, 1);
    copy_out(page, position, record, size);
    return record;
}

static void take_ring(const struct stack_sampler *sampler, struct perf_event_mmap_page *page,
                      uint64_t until, struct record_batch *batch)
{
    uint64_t head = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE), tail = page->data_tail;
    while (tail < head) {
        struct perf_event_header header;
        struct perf_sample_id id;
        copy_out(page, tail, &header, sizeof header);
        bool is_sample = header.type == PERF_RECORD_SAMPLE;
        copy_out(page, tail + (is_sample ? sizeof header : header.size - sizeof id), &id,
                 sizeof id);
        uint64_t time = id.time + (uint64_t)sampler->clock_offset;
        /* A later record may depend on one in a ring that we have passed already. */
        if (time > until)
            break;
        if (batch->bytes > (is_sample ? LARGEST_BATCH : 2 * LARGEST_BATCH)) {
            batch->dropped += is_sample;
        } else {
            struct perf_event_header *copy = is_sample ? copy_sample(page, tail, header.size)
                                                       : copy_record(page, tail, header.size);
            *array_push(batch) = (struct batch_record){.time = time, .header = copy};
            batch->bytes += copy->size;
            batch->sample_count += is_sample;
        }
        tail += header.size;
    }
    __atomic_store_n(&page->data_tail, tail, __ATOMIC_RELEASE);
}

static int compare_times(const void *first, const void *second)
{
    const struct batch_record *a = first, *b = second;
    return (a->time > b->time) - (a->time < b->time);
}

void sampler_take(struct stack_sampler *sampler, uint64_t time, struct record_batch *batch)
{
    struct epoll_event ready[64];
    while (epoll_wait(sampler->fd, ready, COUNT_OF(ready), 0) == COUNT_OF(ready))
        continue;
    size_t first = batch->count;
    array_for_each (ring, &sampler->rings)
        if (ring->page)
            take_ring(sampler, ring->page, time, batch);
    if (batch->count > first)
        qsort(batch->items + first, batch->count - first, sizeof *batch->items, compare_times);
}

void record_batch_free(struct record_batch *batch)
{
    array_for_each (record, batch)
        free(record->header);
    free(batch->items);
    *batch = (struct record_batch){0};
}
