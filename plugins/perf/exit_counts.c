/* Whether the kernel writes PERF_RECORD_READ at an exit. Its version does not tell: it is tried. */
#include "per_thread.h"

#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static void *tell_id(void *tid)
{
    *(long *)tid = syscall(SYS_gettid);
    return NULL;
}

/* pthread_join can return before perf_event_exit_task, but the id outlasts that. */
static void run_thread(void)
{
    enum { MOST_PAUSES = 1000, PAUSE_NS = 50000 };
    pthread_t thread;
    long tid;
    if (quiet_thread_create(&thread, tell_id, &tid))
        return;
    pthread_join(thread, NULL);
    for (int i = 0; i < MOST_PAUSES && syscall(SYS_tgkill, getpid(), tid, 0) == 0; i++)
        nanosleep(&(struct timespec){.tv_nsec = PAUSE_NS}, NULL);
}

bool kernel_gives_exit_counts(void)
{
    struct perf_event_attr attr = kernel_dummy.attr;
    int anchor = kernel_open(attr, CALLING_THREAD, -1); /* see open_anchors */
    attr.inherit = attr.inherit_stat = 1;
    int fd = kernel_open(attr, (struct place){.pid = 0, .cpu = sched_getcpu()}, -1);
    struct mmap_buffer buffer = {0};
    bool gives = false;
    if (fd >= 0 && mmap_buffer_map(&buffer, fd, 0) == 0) {
        run_thread();
        gives = __atomic_load_n(&buffer.control->data_head, __ATOMIC_ACQUIRE) > 0;
    }
    mmap_buffer_unmap(&buffer);
    if (fd >= 0)
        close(fd);
    if (anchor >= 0)
        close(anchor);
    return gives;
}
