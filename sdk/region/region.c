/* Begin and end. The common case takes no lock, makes no system call and writes no record. */
#include <errno.h>
#include <metrihost/region.h>
#include <sys/param.h>

#include "paths.h"
#include "timeline.h"

/* How much of a name goes into a warning. */
#define SHOWN(length) ((int)MIN(length, 100))

/* In order, for the recorder, which may read the totals at any moment. */
#define PUBLISH(field, value) __atomic_store_n(&(field), value, __ATOMIC_RELEASE)

static atomic_bool is_disabled;

void metrihost_disable(void)
{
    if (!caller_of_thread)
        caller_create(); /* the first one times a call, which must count */
    is_disabled = true;
}

void metrihost_enable(void)
{
    is_disabled = false;
}

FAST_PATH int push(struct caller *caller, struct path *path, const int64_t *iteration)
{
    if (unlikely(caller->top == &caller->frames[CALL_DEEPEST])) {
        caller->too_deep++;
        return caller_meets_limit(caller, LIMIT_DEPTH);
    }
    struct frame *frame = ++caller->top;
    frame->path = path;
    if (unlikely(path->is_left_out || atomic_load_explicit(&is_disabled, memory_order_relaxed))) {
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

FAST_PATH void pop(struct caller *caller, uint16_t flags)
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

/* An end that does not name the innermost call. */
__attribute__((cold)) static int end_another(struct caller *caller, const char *text, size_t length)
{
    if (caller->too_deep) {
        caller->too_deep--;
        return 0;
    }
    if (caller->top->path == &caller->unknown) {
        caller->top--;
        return 0;
    }
    struct frame *frame = caller->top;
    while (frame > caller->frames &&
           !(length && path_is_named(frame->path, text, length, name_ends(text, length))))
        frame--;
    if (frame == caller->frames)
        return caller_ends_inherited_call()
                   ? 0
                   : caller_warn(caller, ENOENT, "the end of '%.*s' is ignored: it was not open",
                                 SHOWN(length), text);

    const struct metrihost_name *inner = caller->top->path->name;
    while (caller->top > frame)
        pop(caller, LEAVE_UNMATCHED);
    pop(caller, 0);
    return caller_warn(caller, EPROTO,
                       "'%.*s' was still open at the end of '%.*s', and ended there",
                       SHOWN(inner->length), inner->text, SHOWN(length), text);
}

FAST_PATH int begin_text(struct caller *caller, const char *text, size_t length,
                         enum call_kind kind, const int64_t *iteration)
{
    return push(caller, paths_by_text(caller, text, length, kind), iteration);
}

FAST_PATH int end_text(struct caller *caller, const char *text, size_t length)
{
    if (unlikely(caller->too_deep || !length ||
                 !path_is_named(caller->top->path, text, length, name_ends(text, length))))
        return end_another(caller, text, length);
    pop(caller, 0);
    return 0;
}

FAST_PATH int begin(const char *name, enum call_kind kind, const int64_t *iteration)
{
    struct caller *caller = caller_take();
    if (!caller)
        return 0;
    name = likely(name) ? name : "";
    return caller_release(caller, begin_text(caller, name, strlen(name), kind, iteration));
}

int metrihost_begin(const char *name)
{
    return begin(name, CALL_REGION, NULL);
}

int metrihost_begin_phase(const char *name)
{
    return begin(name, CALL_PHASE, NULL);
}

int metrihost_begin_iteration(const char *name, int64_t iteration)
{
    return begin(name, CALL_LOOP, &iteration);
}

int metrihost_end(const char *name)
{
    struct caller *caller = caller_take();
    if (!caller)
        return 0;
    name = likely(name) ? name : "";
    return caller_release(caller, end_text(caller, name, strlen(name)));
}

int metrihost_begin_sized(const char *name, size_t length)
{
    struct caller *caller = caller_take();
    if (!caller)
        return 0;
    return caller_release(
        caller, begin_text(caller, name ? name : "", name ? length : 0, CALL_REGION, NULL));
}

int metrihost_end_sized(const char *name, size_t length)
{
    struct caller *caller = caller_take();
    if (!caller)
        return 0;
    return caller_release(caller, end_text(caller, name ? name : "", name ? length : 0));
}

metrihost_handle metrihost_handle_for(const char *name)
{
    struct caller *caller = caller_take();
    if (!caller && !caller_is_recorded())
        return NULL;
    /* A handle serves other threads too, so a thread that cannot record gets one as well. */
    if (!caller && caller_of_thread)
        return NULL; /* but not a signal handler, whose thread may hold the lock */
    metrihost_handle handle = names_keep(name ? name : "", name ? strlen(name) : 0);
    if (caller)
        caller_release(caller, caller_wrote(caller, handle));
    return handle;
}

int metrihost_begin_handle(metrihost_handle handle)
{
    struct caller *caller = handle ? caller_take() : NULL;
    return caller ? caller_release(caller, push(caller, paths_by_handle(caller, handle), NULL)) : 0;
}

int metrihost_end_handle(metrihost_handle handle)
{
    struct caller *caller = handle ? caller_take() : NULL;
    if (!caller)
        return 0;
    if (unlikely(caller->too_deep || caller->top->path->name != handle))
        return caller_release(caller, end_another(caller, handle->text, handle->length));
    pop(caller, 0);
    return caller_release(caller, 0);
}

metrihost_handle metrihost_begin_scope(const char *name, const int64_t *iteration)
{
    static const struct metrihost_name nameless = {.text = ""};
    struct caller *caller = caller_take();
    if (!caller)
        return NULL;
    name = name ? name : "";
    struct path *path =
        paths_by_text(caller, name, strlen(name), iteration ? CALL_LOOP : CALL_REGION);
    caller_release(caller, push(caller, path, iteration));
    return path->name ? path->name : &nameless;
}
