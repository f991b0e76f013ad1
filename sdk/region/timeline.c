#include "timeline.h"

#include <sys/param.h>

enum { PATH_BURST = 5000, THREAD_BURST = 50000, PROCESS_BURST = 500000 };
#define PATH_PERIOD_NS (10 * NS_PER_MS)
#define THREAD_PERIOD_NS NS_PER_MS
#define PROCESS_PERIOD_NS (100 * NS_PER_US)
#define RETRY_NS (250 * NS_PER_MS)

struct boundary {
    struct record_boundary record;
    char attributes[ATTRIBUTES_MOST_BYTES];
};

static bool take(uint64_t *next, uint64_t now, uint64_t period, uint64_t burst)
{
    if (now < *next)
        return false;
    *next = MAX(*next, now - MIN(now, burst * period)) + period;
    return true;
}

bool timeline_allows(uint64_t *next, uint64_t now)
{
    return take(next, now, PATH_PERIOD_NS, PATH_BURST);
}

/* Else a stream of short threads would bring endless allowance. A race only grants a few more. */
static bool process_allows(uint64_t now)
{
    static _Alignas(64) _Atomic uint64_t shared;
    uint64_t next = atomic_load_explicit(&shared, memory_order_relaxed);
    if (!take(&next, now, PROCESS_PERIOD_NS, PROCESS_BURST))
        return false;
    atomic_store_explicit(&shared, next, memory_order_relaxed);
    return true;
}

void timeline_offer(struct caller *caller)
{
    struct path *path = caller->top->path;
    uint64_t now = path->totals.begun;
    if ((take(&caller->next_traced, now, THREAD_PERIOD_NS, THREAD_BURST) && process_allows(now)) ||
        path->totals.calls == 1) {
        timeline_allows(&path->next_traced, now);
        own_metrics_flush(caller);
        timeline_enter(caller);
    } else {
        path->next_traced = now + RETRY_NS;
    }
}

static bool write_enter(struct caller *caller, const struct frame *frame)
{
    struct boundary out;
    out.record = (struct record_boundary){
        {.type = RECORD_ENTER}, frame->path->id, .time = frame->path->totals.begun};
    size_t size = attributes_pack(caller, frame, out.attributes);
    if (out.record.time == caller->clock.last) /* the Enter is not late */
        size += attributes_pack_cpu_time(caller, out.record.time, out.attributes + size);
    return channel_record(&caller->channel, &out.record.header, sizeof out.record + size, NULL);
}

void timeline_enter(struct caller *caller)
{
    struct frame *frame = caller->top;
    while (frame > caller->frames && frame->state != FRAME_TRACED)
        frame--;
    while (++frame <= caller->top) {
        if (frame->state == FRAME_LEFT_OUT)
            continue;
        if (!write_enter(caller, frame))
            return;
        frame->state = FRAME_TRACED;
    }
}

void timeline_leave(struct caller *caller, uint64_t now, uint16_t flags)
{
    timeline_enter(caller);
    if (caller->top->state != FRAME_TRACED)
        return;
    own_metrics_flush(caller);
    struct path *path = caller->top->path;
    struct boundary out;
    out.record =
        (struct record_boundary){{.type = RECORD_LEAVE, .flags = flags}, path->id, .time = now};
    size_t size = attributes_pack_cpu_time(caller, now, out.attributes);
    caller_wrote(caller, channel_record(&caller->channel, &out.record.header,
                                        sizeof out.record + size, NULL));
    /* The next call may be long too, and only an Enter in time has the CPU time. */
    if (now - path->totals.begun >= TIMELINE_LONG_CALL_NS)
        path->next_traced = MIN(path->next_traced, now);
}
