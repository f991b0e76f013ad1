#include "kernel.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { INTEL_SLOTS = 0x400, INTEL_TOPDOWN = 0x8000, INTEL_TOPDOWN_INDEX = 0x700 };

const struct encoding kernel_dummy = {{
    .type = PERF_TYPE_SOFTWARE,
    .config = PERF_COUNT_SW_DUMMY,
    .exclude_kernel = 1,
    .exclude_hv = 1,
}};

size_t group_reading_size(size_t members)
{
    return sizeof(struct group_reading) + members * sizeof(uint64_t);
}

/* The folder is opened here, as the calling thread may have a table of descriptors of its own. */
static int open_for_cgroup(struct perf_event_attr *attr, struct place place, int leader)
{
    int folder = open(place.cgroup, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return -errno;
    long fd = syscall(SYS_perf_event_open, attr, folder, place.cpu, leader,
                      PERF_FLAG_FD_CLOEXEC | PERF_FLAG_PID_CGROUP);
    int result = fd < 0 ? -errno : (int)fd;
    close(folder);
    return result;
}

int kernel_open(struct perf_event_attr attr, struct place place, int leader)
{
    attr.size = sizeof attr;
    /* With PERF_FORMAT_GROUP, Linux 5.10 leaves a follower's count out of its PERF_RECORD_READ. */
    attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING |
                       (leader < 0 ? PERF_FORMAT_GROUP : 0);
    if (place.cgroup)
        return open_for_cgroup(&attr, place, leader);
    long fd =
        syscall(SYS_perf_event_open, &attr, place.pid, place.cpu, leader, PERF_FLAG_FD_CLOEXEC);
    return fd < 0 ? -errno : (int)fd;
}

static int explain_refusal(const struct encoding *encoding, struct place place)
{
    char text[16] = "2";
    metrihost_read_text(text, sizeof text, "/proc/sys/kernel/perf_event_paranoid");
    long level = strtol(text, NULL, 10);
    int needed = place.pid < 0 ? 0 : encoding->attr.exclude_kernel ? 2 : 1;
    static const char *const what[] = {"for the whole machine", "in the kernel", "at all"};
    if (level > needed && geteuid() != 0)
        return metrihost_fail("perf_event_paranoid is %ld, so this user may not count %s: run "
                              "`sudo sysctl kernel.perf_event_paranoid=%d`",
                              level, what[needed], needed);
    if (place.pid > 0)
        return metrihost_fail("no permission to count process %d: run as its owner or as root",
                              place.pid);
    return metrihost_fail("a container or security policy forbids perf_event_open for it: "
                          "allow that call, as `docker run --cap-add PERFMON` does");
}

static int explain_unsupported(int error, const struct encoding *encoding)
{
    const struct perf_event_attr *attr = &encoding->attr;
    bool of_core = attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE ||
                   attr->type == PERF_TYPE_RAW;
    if (of_core && pmu_cores()->count == 0)
        return metrihost_fail(NO_CORE_PMU);
    bool filters = attr->exclude_user || attr->exclude_kernel || attr->exclude_hv ||
                   attr->exclude_idle || attr->exclude_host || attr->exclude_guest;
    if (attr->type >= PERF_TYPE_MAX && filters && error == -EINVAL)
        return metrihost_fail("its PMU takes no modifiers: leave them out");
    return metrihost_fail("this %s does not count it: choose another event",
                          encoding_is_software(encoding) ? "kernel" : "hardware");
}

int kernel_explain(int error, const struct encoding *encoding, struct place place)
{
    switch (-error) {
    case EACCES:
    case EPERM:
        return explain_refusal(encoding, place);
    case ENOENT:
    case ENODEV:
    case ENXIO:
    case EINVAL:
    case EOPNOTSUPP:
        return explain_unsupported(error, encoding);
    case ENOSYS:
        return metrihost_fail("this kernel or sandbox has no perf_event_open: use one that has");
    case EMFILE:
        return metrihost_fail("too many open files: raise `ulimit -n`, or count fewer events");
    case ENOBUFS:
        return metrihost_fail("no locked memory is left for following threads: raise `ulimit -l`");
    case EBUSY:
        return metrihost_fail("another program has the PMU to itself: stop it first");
    case ESRCH:
        return metrihost_fail("process %d has ended", place.pid);
    default:
        return metrihost_fail("perf_event_open: %s", strerror(-error));
    }
}

bool kernel_needs_slots(const struct encoding *encoding)
{
    char text[32];
    return encoding->pmu && encoding->attr.type == encoding->pmu->type &&
           (encoding->attr.config & ~(uint64_t)INTEL_TOPDOWN_INDEX) == INTEL_TOPDOWN &&
           metrihost_read_text(text, sizeof text, "%s/events/slots", encoding->pmu->folder) == 0;
}

struct encoding kernel_slots_for(const struct encoding *encoding)
{
    struct encoding slots = *encoding;
    slots.attr.config = INTEL_SLOTS;
    return slots;
}
