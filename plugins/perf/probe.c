#include "plugin.h"

#include <errno.h>
#include <unistd.h>

static int try_with_leader(struct perf_event_attr attr, struct place place, int leader)
{
    attr.disabled = leader < 0;
    int fd = kernel_open(attr, place, leader);
    return fd < 0 ? fd : close(fd);
}

static int try_open(const struct encoding *encoding, struct place place)
{
    if (!kernel_needs_slots(encoding))
        return try_with_leader(encoding->attr, place, -1);
    int slots = kernel_open(kernel_slots_for(encoding).attr, place, -1);
    if (slots < 0)
        return slots;
    int error = try_with_leader(encoding->attr, place, slots);
    close(slots);
    return error;
}

static struct encoding dummy_with_kernel(void)
{
    struct encoding dummy = kernel_dummy;
    dummy.attr.exclude_kernel = dummy.attr.exclude_hv = 0;
    return dummy;
}

/* One dummy answers for all software events, each of whose probes would patch kernel code twice. */
static void ask_permission(struct prober *prober)
{
    struct encoding whole = dummy_with_kernel();
    prober->asked = true;
    prober->kernel_error = try_open(&whole, prober->place);
    prober->user_error = prober->kernel_error ? try_open(&kernel_dummy, prober->place) : 0;
    if (prober->user_error == -ESRCH && prober->place.pid > 0) {
        prober->place = CALLING_THREAD; /* its other threads may live on */
        ask_permission(prober);
    }
}

static int explain_no_kernel(const struct prober *prober)
{
    struct encoding whole = dummy_with_kernel();
    return kernel_explain(prober->kernel_error, &whole, prober->place);
}

/* The kernel accepts these, and then counts something other than the name says. */
static int check_levels(const struct event *event)
{
    const struct perf_event_attr *attr = &event->encodings[0].attr;
    if (event->user_part == USER_PART_WHOLE && (attr->exclude_user || attr->exclude_kernel))
        return metrihost_fail("this clock cannot tell user from kernel time: leave the modifier "
                              "out, or count ru_utime and ru_stime");
    if (event->user_part == USER_PART_NONE && attr->exclude_kernel)
        return metrihost_fail("it happens only in the kernel: leave the modifier out");
    return 0;
}

/* On a CPU, both clocks run whether it is busy or not. */
static int adapt_clock(struct event *event)
{
    if (event->encodings[0].attr.config == PERF_COUNT_SW_TASK_CLOCK)
        return metrihost_fail("on whole CPUs it would count idle time too: count cpu-clock for "
                              "that, or proc:task-clock for busy time");
    event->description = "Time of all CPUs, idle or not";
    return 0;
}

static int narrow_to_user(const struct prober *prober, struct event *event)
{
    bool whole = event->user_part == USER_PART_WHOLE;
    if (!whole && (event->levels_chosen || event->user_part != USER_PART_LABELLED))
        return explain_no_kernel(prober);
    for (size_t i = 0; i < event->encoding_count; i++)
        event->encodings[i].attr.exclude_kernel = event->encodings[i].attr.exclude_hv = 1;
    return 0;
}

static struct place place_for(const struct prober *prober, const struct encoding *encoding)
{
    bool on_own_cpus = pmu_is(encoding->pmu, PMU_UNCORE) ||
                       (pmu_is(encoding->pmu, PMU_HYBRID) && prober->place.pid < 0);
    return on_own_cpus ? (struct place){-1, cpus_next(&encoding->pmu->cpus, 0)} : prober->place;
}

/* Apple's PMU cannot count in guests, and refuses an event that lacks exclude_guest. */
static bool opens_without_guests(struct encoding *encoding, struct place place)
{
    struct encoding host_only = *encoding;
    host_only.attr.exclude_guest = 1;
    if (encoding->attr.exclude_host || try_open(&host_only, place))
        return false;
    *encoding = host_only;
    return true;
}

static int try_encodings(const struct prober *prober, struct event *event, bool narrowed)
{
    size_t kept = 0;
    for (size_t i = 0; i < event->encoding_count; i++) {
        struct encoding *encoding = &event->encodings[i];
        struct place place = place_for(prober, encoding);
        int error = try_open(encoding, place);
        if (error == -EOPNOTSUPP && opens_without_guests(encoding, place))
            error = 0;
        if (!error) {
            event->encodings[kept++] = *encoding;
            continue;
        }
        /* PMUs such as msr count everything or nothing. */
        if (narrowed && error == -EINVAL && encoding->attr.type >= PERF_TYPE_MAX)
            explain_no_kernel(prober);
        else
            kernel_explain(error, encoding, place);
        if (!pmu_is(encoding->pmu, PMU_HYBRID))
            return -1;
    }
    if (kept == 0)
        return -1;
    event->encoding_count = kept;
    metrihost_fail_clear();
    return 0;
}

int probe_event(struct prober *prober, struct event *event)
{
    if (event_is_machine_wide(event))
        return try_encodings(prober, event, false);
    if (!prober->asked)
        ask_permission(prober);
    if (prober->user_error)
        return kernel_explain(prober->user_error, &kernel_dummy, prober->place);
    if (event->user_part == USER_PART_WHOLE && prober->place.pid < 0 && adapt_clock(event))
        return -1;
    bool narrowed = prober->kernel_error && !event->encodings[0].attr.exclude_kernel;
    if (check_levels(event) || (narrowed && narrow_to_user(prober, event)))
        return -1;
    if (!event->known_to_open && try_encodings(prober, event, narrowed))
        return -1;
    return narrowed && event->user_part != USER_PART_WHOLE ? event_extend_name(event, ":u") : 0;
}
