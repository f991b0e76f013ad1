#include "record/stacks/sampler.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/files.h"
#include "common/fail.h"
#include "record/cpus.h"
#include "record/perf_ring.h"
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
    CPUS_OF_SMALL_NODE = ALL_RINGS_OF_RANK / (STACKS_IN_RING * LARGEST_STACK),
};

static void add_rings(struct stack_sampler *sampler, struct cpu_mask *cpus)
{
    array_for_each (ring, &sampler->rings)
        CPU_CLR_S(ring->cpu, sizeof *cpus, cpus->bits);
    for (int cpu = 0; cpu < MOST_CPUS; cpu++)
        if (cpu_mask_has(cpus, cpu))
            *array_push(&sampler->rings) = (struct sampler_ring){.cpu = cpu, .fd = -1};
}

/* On a large node, rings for every rank on every CPU would not fit: a rank gets its own CPUs. */
static void add_first_rings(struct stack_sampler *sampler, pid_t thread)
{
    struct cpu_mask cpus = {0};
    long count = sysconf(_SC_NPROCESSORS_CONF);
    sampler->lacks_cpus = sampler->shares_node && sampler->begins_at_exec &&
                          count > CPUS_OF_SMALL_NODE && cpu_mask_of(thread, &cpus) &&
                          cpu_mask_count(&cpus) < count;
    for (int cpu = 0; cpu < count && !sampler->lacks_cpus; cpu++)
        CPU_SET_S(cpu, sizeof cpus, cpus.bits);
    add_rings(sampler, &cpus);
}

/* A thread that may run on many CPUs gets a ring only where it is now. */
static void add_cpus_of(struct cpu_mask *cpus, const struct tree_thread *thread)
{
    struct cpu_mask bound;
    struct task_stat stat;
    if (!cpu_mask_of(thread->tid, &bound))
        return;
    if (cpu_mask_count(&bound) <= CPUS_OF_SMALL_NODE)
        CPU_OR_S(sizeof bound, cpus->bits, cpus->bits, bound.bits);
    else if (task_files_stat(thread->pid, thread->tid, &stat))
        CPU_SET_S(stat.cpu, sizeof *cpus, cpus->bits);
}

/* What a busy CPU writes in that time. */
static size_t bytes_of(const struct stack_sampler *sampler, uint64_t ns)
{
    return (ns / sampler->period_ns + 2) * (sizeof(struct perf_stack_sample) + LARGEST_STACK);
}

/* A ring wakes us at a moment of its own, which costs a rank more than a larger ring does. */
static size_t choose_ring_size(const struct stack_sampler *sampler)
{
    size_t all = sampler->shares_node ? ALL_RINGS_OF_RANK : ALL_RINGS;
    size_t most = MIN(LARGEST_RING, all / sampler->rings.count);
    size_t wanted = bytes_of(sampler, sampler->shares_node ? NS_PER_S : JOURNAL_DRAIN_PERIOD_NS);
    size_t size = SMALLEST_RING;
    while (2 * size <= most && (size < wanted || size < STACKS_IN_RING * LARGEST_STACK))
        size *= 2;
    return size;
}

static struct perf_event_attr describe_event(const struct stack_sampler *sampler, size_t ring_size)
{
    /* The kernel wakes us after each `watermark` bytes, drained or not: as seldom as is safe. */
    size_t watermark = ring_size / 8 * 7;
    if (watermark < bytes_of(sampler, JOURNAL_DRAIN_PERIOD_NS))
        watermark = ring_size / 2;
    return (struct perf_event_attr){
        .size = sizeof(struct perf_event_attr),
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = sampler->period_ns,
        .sample_type = SAMPLED_FIELDS,
        .sample_regs_user = SAMPLED_REGISTERS,
        .sample_stack_user = (uint32_t)MIN(LARGEST_STACK, ring_size / STACKS_IN_RING),
        .disabled = 1,
        .enable_on_exec = sampler->begins_at_exec,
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
static int open_event(struct stack_sampler *sampler, struct sampler_ring *ring, size_t ring_size,
                      pid_t thread)
{
    struct perf_event_attr attr = describe_event(sampler, ring_size);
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

    void *page =
        mmap(NULL, (size_t)getpagesize() + ring_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (page == MAP_FAILED)
        return fail(ENOBUFS, "there is too little locked memory for a buffer on each CPU; raise "
                             "`ulimit -l` or kernel.perf_event_mlock_kb, or bind ranks to cores");
    ring->fd = fd;
    ring->page = page;
    /* By edge, since an event whose thread has ended stays ready for ever. */
    epoll_ctl(sampler->fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN | EPOLLET});
    return 0;
}

static void close_events(struct stack_sampler *sampler, size_t first_ring, size_t first_event)
{
    for (size_t i = first_ring; i < sampler->rings.count; i++) {
        struct sampler_ring *ring = &sampler->rings.items[i];
        if (ring->page)
            munmap(ring->page, ring->page->data_offset + ring->page->data_size);
        ring->page = NULL;
    }
    while (sampler->events.count > first_event)
        close(sampler->events.items[--sampler->events.count]);
}

/* All or none of the rings from `first` on, as large as locked memory allows. */
static int open_rings(struct stack_sampler *sampler, size_t first, const struct process_tree *tree)
{
    size_t first_event = sampler->events.count;
    int error = -ENOBUFS;
    for (size_t size = choose_ring_size(sampler); error == -ENOBUFS && size >= SMALLEST_RING;
         size /= 2) {
        error = 0;
        for (size_t i = first; i < sampler->rings.count; i++)
            array_for_each (thread, &tree->threads)
                if (!error)
                    error = open_event(sampler, &sampler->rings.items[i], size, thread->tid);
        if (error)
            close_events(sampler, first, first_event);
    }
    return error;
}

int sampler_open(struct stack_sampler *sampler, const struct process_tree *tree)
{
    sampler->fd = epoll_create1(EPOLL_CLOEXEC);
    if (sampler->fd < 0)
        return fail(errno, "%m");
    sampler->clock_offset = task_files_clock_offset();
    int error = 0;
    if (tree->threads.count) {
        add_first_rings(sampler, tree->threads.items->tid);
        error = open_rings(sampler, 0, tree);
    }
    return error || sampler->events.count ? error : fail(ESRCH, "the processes have ended");
}

void sampler_enable(struct stack_sampler *sampler)
{
    array_for_each (fd, &sampler->events)
        ioctl(*fd, PERF_EVENT_IOC_ENABLE, 0);
}

int sampler_follow(struct stack_sampler *sampler, const struct process_tree *tree)
{
    struct cpu_mask cpus = {0};
    array_for_each (thread, &tree->threads)
        add_cpus_of(&cpus, thread);
    size_t first = sampler->rings.count;
    add_rings(sampler, &cpus);
    size_t added = sampler->rings.count - first;
    if (!added)
        return 0;
    /* The plugins open files at each reading, and matter more. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0 &&
        sampler->events.count + added * tree->threads.count > files.rlim_cur / 2)
        return explain_refusal(EMFILE);
    int error = open_rings(sampler, first, tree);
    if (error)
        return error;
    sampler_enable(sampler);
    return (int)added;
}

bool sampler_has_woken(struct stack_sampler *sampler)
{
    struct epoll_event ready[64];
    int count = epoll_wait(sampler->fd, ready, COUNT_OF(ready), 0);
    for (int more = count; more == COUNT_OF(ready);)
        more = epoll_wait(sampler->fd, ready, COUNT_OF(ready), 0);
    return count > 0;
}

void sampler_close(struct stack_sampler *sampler)
{
    close_events(sampler, 0, 0);
    files_close(&sampler->fd);
    array_free(&sampler->events);
    array_free(&sampler->rings);
}

static struct perf_event_header *copy_sample(const struct perf_event_mmap_page *page,
                                             uint64_t position, size_t size)
{
    uint64_t filled = 0;
    if (size > sizeof(struct perf_stack_sample))
        perf_ring_copy(page, position + size - sizeof filled, &filled, sizeof filled);
    struct perf_stack_sample *sample = xreallocarray(NULL, sizeof *sample + filled, 1);
    perf_ring_copy(page, position, sample, MIN(size, sizeof *sample + filled));
    sample->stack_size = filled;
    sample->header.size = (uint16_t)(sizeof *sample + filled);
    return &sample->header;
}

static struct perf_event_header *copy_record(const struct perf_event_mmap_page *page,
                                             uint64_t position, size_t size)
{
    struct perf_event_header *record = xreallocarray(NULL, size, 1);
    perf_ring_copy(page, position, record, size);
    return record;
}

static void take_ring(const struct stack_sampler *sampler, struct sampler_ring *ring,
                      uint64_t until, struct record_batch *batch)
{
    struct perf_event_mmap_page *page = ring->page;
    uint64_t head = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE), tail = page->data_tail;
    while (tail < head) {
        struct perf_event_header header;
        struct perf_sample_id id;
        perf_ring_copy(page, tail, &header, sizeof header);
        bool is_sample = header.type == PERF_RECORD_SAMPLE;
        perf_ring_copy(page, tail + (is_sample ? sizeof header : header.size - sizeof id), &id,
                       sizeof id);
        uint64_t time = id.time + (uint64_t)sampler->clock_offset;
        /* A later record may depend on one in a ring that we have passed already. */
        if (time > until)
            break;
        uint64_t position = tail;
        tail += header.size;
        if (is_sample && ++ring->sample_count % sampler->stride)
            continue;
        if (batch->bytes > (is_sample ? LARGEST_BATCH : 2 * LARGEST_BATCH)) {
            batch->dropped += is_sample;
            continue;
        }
        struct perf_event_header *copy = is_sample ? copy_sample(page, position, header.size)
                                                   : copy_record(page, position, header.size);
        *array_push(batch) =
            (struct batch_record){.time = time,
                                  .period_ns = (uint32_t)sampler->period_ns * sampler->stride,
                                  .header = copy};
        batch->bytes += copy->size;
        batch->sample_count += is_sample;
    }
    __atomic_store_n(&page->data_tail, tail, __ATOMIC_RELEASE);
}

static int compare_times(const void *first, const void *second)
{
    const struct batch_record *a = first, *b = second;
    return COMPARE(a->time, b->time);
}

void sampler_take(struct stack_sampler *sampler, uint64_t time, struct record_batch *batch)
{
    size_t first = batch->count;
    array_for_each (ring, &sampler->rings)
        if (ring->page)
            take_ring(sampler, ring, time, batch);
    if (batch->count > first)
        qsort(batch->items + first, batch->count - first, sizeof *batch->items, compare_times);
}

void record_batch_add_unseen(struct record_batch *batch, const struct process_tree *tree)
{
    array_for_each (pid, &tree->processes) {
        struct perf_task *record = xcalloc(1, sizeof *record);
        *record = (struct perf_task){.header.type = PERF_RECORD_UNSEEN, .pid = *pid};
        *array_push(batch) = (struct batch_record){.header = &record->header};
    }
}

void record_batch_free(struct record_batch *batch)
{
    array_for_each (record, batch)
        free(record->header);
    free(batch->items);
    *batch = (struct record_batch){0};
}
