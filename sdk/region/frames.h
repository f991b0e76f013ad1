/* A thread's open calls. The common case takes no lock, makes no system call and writes no record.
 */
#pragma once

#include <errno.h>
#include <sys/param.h>

#include "paths.h"
#include "timeline.h"

/* In order, for the recorder, which may read the totals at any moment. */
#define PUBLISH(field, value) __atomic_store_n(&(field), value, __ATOMIC_RELEASE)

extern atomic_bool frames_are_disabled __attribute__((visibility("hidden")));

FAST_PATH int frames_push(struct caller *caller, struct path *path, const int64_t *iteration,
                          uint64_t tag)
{
    if (unlikely(caller->top == &caller->frames[CALL_DEEPEST])) {
        caller->too_deep++;
        return caller_meets_limit(caller, LIMIT_DEPTH);
    }
    struct frame *frame = ++caller->top;
    frame->path = path;
    frame->tag = tag;
    if (unlikely(path->is_left_out ||
                 atomic_load_explicit(&frames_are_disabled, memory_order_relaxed))) {
        frame->scope = frame[-1].scope;
        frame->state = FRAME_LEFT_OUT;
        return path == &caller->unknown ? -EINVAL : 0;
    }
    frame->scope = path->id;
    frame->state = FRAME_COUNTED;
    frame->has_iteration = iteration;
    if (iteration)
        frame->iteration = *iteration;

    uint64_t now = fast_clock_now(&caller->clock);
    PUBLISH(path->totals.calls, path->totals.calls + 1);
    PUBLISH(path->totals.begun, now);
    if (unlikely(now >= path->next_traced))
        timeline_offer(caller);
    if (unlikely(caller->read_count))
        counters_begin(caller);
    return 0;
}

FAST_PATH void frames_pop(struct caller *caller, uint16_t flags)
{
    const struct frame *frame = caller->top;
    if (likely(frame->state != FRAME_LEFT_OUT)) {
        struct call_totals *totals = &frame->path->totals;
        uint64_t now = fast_clock_now(&caller->clock);
        uint64_t ns = now - totals->begun;
        if (unlikely(frame->state == FRAME_TRACED || ns >= TIMELINE_LONG_CALL_NS))
            timeline_leave(caller, now, flags);
        if (unlikely(caller->read_count))
            counters_end(caller, now);
        PUBLISH(totals->begun, 0);
        PUBLISH(totals->ns, totals->ns + ns);
        PUBLISH(totals->min_ns, MIN(totals->min_ns, ns));
        PUBLISH(totals->max_ns, MAX(totals->max_ns, ns));
    }
    caller->top--;
}

/* The innermost open call of this name; caller->frames if there is none. */
FAST_PATH struct frame *frames_find(struct caller *caller, const char *text, size_t length)
{
    struct name_ends ends = name_ends(text, length);
    struct frame *frame = caller->top;
    while (frame > caller->frames && !(length && path_is_named(frame->path, text, length, ends)))
        frame--;
    return frame;
}

/* An end that does not name the innermost call. */
int frames_end_another(struct caller *caller, const char *text, size_t length)
    __attribute__((cold));
