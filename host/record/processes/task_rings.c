#include "record/processes/task_rings.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/files.h"
#include "record/perf_ring.h"
#include "record/processes/task_files.h"

/* Rings are locked memory, of which a user has 516 KiB for each CPU, and stacks need most. */
enum { LARGEST_RING = 64 << 10, SMALLEST_RING = 16 << 10, ALL_RINGS = 2 << 20 };

/* Switches have rings of their own, so that a flood of them costs no PERF_RECORD_FORK. */
struct task_ring {
    int fd, cpu;
    bool has_switches;
    struct perf_event_mmap_page *control;
    size_t size;
};

/* The kernel's struct sample_id for our sample_type, which ends each record. */
struct task_sample_id {
    uint32_t pid, tid;
    uint64_t time;
};

union kernel_record {
    struct perf_event_header header;
    struct {
        struct perf_event_header header;
        uint32_t pid, parent_pid, tid, parent_tid;
    } task;
    struct {
        struct perf_event_header header;
        uint32_t pid, tid;
        char name[TASK_NAME_SIZE];
    } comm;
    char bytes[64];
};

static bool open_ring(struct task_rings *rings, pid_t command, struct task_ring ring)
{
    struct perf_event_attr attr = {
        .size = sizeof attr,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
        .sample_id_all = 1,
        .disabled = 1,
        .enable_on_exec = 1,
        .inherit = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .task = !ring.has_switches,
        .comm = !ring.has_switches,
        .context_switch = ring.has_switches,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
        .watermark = 1,
        .wakeup_watermark = (uint32_t)ring.size / 4,
    };
    ring.fd = (int)syscall(SYS_perf_event_open, &attr, command, ring.cpu, -1, PERF_FLAG_FD_CLOEXEC);
    if (ring.fd < 0)
        return errno == ENODEV; /* the CPU is offline */
    ring.control = mmap(NULL, (size_t)getpagesize() + ring.size, PROT_READ | PROT_WRITE, MAP_SHARED,
                        ring.fd, 0);
    if (ring.control == MAP_FAILED) {
        close(ring.fd);
        return false;
    }
    *array_push(&rings->rings) = ring;
    struct epoll_event event = {.events = EPOLLIN | EPOLLET};
    return epoll_ctl(rings->fd, EPOLL_CTL_ADD, ring.fd, &event) == 0;
}

/* The plugins open files at each reading, and matter more. */
static bool can_spare_descriptors(size_t count)
{
    enum { OF_OTHERS = 32 };
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 && count + OF_OTHERS <= limit.rlim_cur / 2;
}

bool task_rings_open(struct task_rings *rings, pid_t command, const cpu_set_t *cpus)
{
    size_t size = LARGEST_RING;
    while (size > SMALLEST_RING && 2 * size * (size_t)CPU_COUNT(cpus) > ALL_RINGS)
        size /= 2;
    *rings = (struct task_rings){
        .fd = epoll_create1(EPOLL_CLOEXEC),
        .clock_offset = task_files_clock_offset(),
    };
    bool is_open = can_spare_descriptors(2 * (size_t)CPU_COUNT(cpus));
    for (int cpu = 0; cpu < CPU_SETSIZE && is_open; cpu++) {
        if (!CPU_ISSET(cpu, cpus))
            continue;
        struct task_ring ring = {.cpu = cpu, .size = MAX(size, (size_t)getpagesize())};
        is_open = open_ring(rings, command, ring);
        ring.has_switches = true;
        is_open = is_open && open_ring(rings, command, ring);
    }
    if (!is_open)
        task_rings_close(rings);
    return is_open;
}

void task_rings_close(struct task_rings *rings)
{
    files_close(&rings->fd);
    array_for_each (ring, &rings->rings) {
        munmap(ring->control, (size_t)getpagesize() + ring->size);
        close(ring->fd);
    }
    free(rings->rings.items);
    free(rings->changes.items);
    *rings = (struct task_rings){.fd = -1};
}

void task_rings_enable_switches(struct task_rings *rings, bool enable)
{
    array_for_each (ring, &rings->rings)
        if (ring->has_switches)
            ioctl(ring->fd, enable ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

/* False for a record that tells of no change. */
static bool decode(struct task_change *change, const union kernel_record *record)
{
    uint16_t misc = record->header.misc;
    switch (record->header.type) {
    case PERF_RECORD_SWITCH:
        change->kind = CHANGE_SWITCH_IN;
        if (misc & PERF_RECORD_MISC_SWITCH_OUT)
            change->kind =
                misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? CHANGE_PREEMPTED : CHANGE_SLEEP;
        return true;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        change->kind = record->header.type == PERF_RECORD_FORK ? CHANGE_FORK : CHANGE_EXIT;
        change->pid = (pid_t)record->task.pid;
        change->tid = (pid_t)record->task.tid;
        change->parent_pid = (pid_t)record->task.parent_pid;
        change->parent_tid = (pid_t)record->task.parent_tid;
        return true;
    case PERF_RECORD_COMM:
        change->kind = misc & PERF_RECORD_MISC_COMM_EXEC ? CHANGE_EXEC : CHANGE_NAME;
        change->pid = (pid_t)record->comm.pid;
        change->tid = (pid_t)record->comm.tid;
        memcpy(change->name, record->comm.name, strnlen(record->comm.name, TASK_NAME_SIZE - 1));
        return true;
    default:
        return false;
    }
}

/* Later records stay, since an earlier one may yet appear in a ring that was drained before. */
static bool drain(struct task_rings *rings, const struct task_ring *ring, uint64_t until)
{
    const uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
    const uint64_t start = ring->control->data_tail;
    uint64_t tail = start;
    while (tail != head) {
        union kernel_record record;
        struct task_sample_id id;
        perf_ring_copy(ring->control, tail, &record, MIN(sizeof record, head - tail));
        perf_ring_copy(ring->control, tail + record.header.size - sizeof id, &id, sizeof id);
        struct task_change change = {
            .time = id.time + (uint64_t)rings->clock_offset,
            .cpu = ring->cpu,
            .pid = (pid_t)id.pid,
            .tid = (pid_t)id.tid,
        };
        if (change.time > until)
            break;
        if (decode(&change, &record))
            *array_push(&rings->changes) = change;
        rings->switches += ring->has_switches;
        tail += record.header.size;
    }
    /* PERF_RECORD_LOST comes only once there is room again, which is too late to tell. */
    uint64_t filled = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE) - start;
    __atomic_store_n(&ring->control->data_tail, tail, __ATOMIC_RELEASE);
    return filled + 2 * sizeof(union kernel_record) < ring->size;
}

static int compare_changes(const void *left, const void *right)
{
    const struct task_change *a = left, *b = right;
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->kind, b->kind);
}

void task_rings_collect(struct task_rings *rings, uint64_t until)
{
    rings->changes.count = rings->switches = 0;
    rings->lost_tasks = rings->lost_switches = false;
    if (!rings->rings.count)
        return;
    struct epoll_event events[64];
    epoll_wait(rings->fd, events, COUNT_OF(events), 0);
    array_for_each (ring, &rings->rings)
        if (!drain(rings, ring, until))
            *(ring->has_switches ? &rings->lost_switches : &rings->lost_tasks) = true;
    array_sort(&rings->changes, compare_changes);
}
