#include "timeline.h"

#include <sys/param.h>

#include "attributes.h"

enum { PATH_BURST = 5000, THREAD_BURST = 50000 };
#define PATH_PERIOD_NS (10 * NS_PER_MS)
#define THREAD_PERIOD_NS NS_PER_MS
#define RETRY_NS (250 * NS_PER_MS)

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

void timeline_offer(struct caller *caller)
{
    struct path *path = caller->top->path;
    uint64_t now = path->totals.begun;
    if (take(&caller->next_traced, now, THREAD_PERIOD_NS, THREAD_BURST) ||
        path->totals.calls == 1) {
        timeline_allows(&path->next_traced, now);
        timeline_enter(caller);
    } else {
        path->next_traced = now + RETRY_NS;
    }
}

static bool write_enter(struct caller *caller, const struct frame *frame)
{
    struct {
        struct record_boundary record;
        char attributes[ATTRIBUTES_MOST_BYTES];
    } out;
    out.record = (struct record_boundary){
        {.type = RECORD_ENTER}, frame->path->id, .time = frame->path->totals.begun};
    size_t size = attributes_pack(caller, frame, out.attributes);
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
    struct record_boundary record = {
        {.type = RECORD_LEAVE, .flags = flags}, caller->top->path->id, .time = now};
    caller_wrote(caller, channel_record(&caller->channel, &record.header, sizeof record, NULL));
}
