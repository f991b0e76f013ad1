#include "adapter.h"

#include "frames.h"

/* Of calls that go on after the end of one around them. Deeper ones end there, with a warning. */
enum { MOST_CONTINUED = 64 };

void metrihost_adapter_begin(uint64_t tag, const char *name, size_t length, enum call_kind kind,
                             const int64_t *iteration)
{
    struct caller *caller = caller_take();
    if (!caller)
        return;
    /* A kernel's name may be a C++ type of any length. */
    struct path *path = paths_by_text(caller, name, MIN(length, CALL_LONGEST_NAME), kind);
    caller_release(caller, frames_push(caller, path, iteration, tag));
}

void metrihost_adapter_begin_handle(uint64_t tag, metrihost_handle name)
{
    struct caller *caller = name ? caller_take() : NULL;
    if (caller)
        caller_release(caller, frames_push(caller, paths_by_handle(caller, name), NULL, tag));
}

static struct open_call describe(const struct frame *frame)
{
    return (struct open_call){.name = frame->path->name, .kind = frame->path->kind};
}

static void continue_call(struct caller *caller, uint64_t tag, const struct open_call *call)
{
    struct path *path =
        call->name ? paths_continued(caller, call->name, call->kind) : &caller->unknown;
    frames_push(caller, path, NULL, tag);
}

__attribute__((noinline)) static void end_outer(struct caller *caller, const struct frame *outer)
{
    if (caller->top - outer > MOST_CONTINUED)
        caller_warn(caller, ENOSPC,
                    "over %d ranges were open at the end of an earlier one; the newest ended there",
                    MOST_CONTINUED);
    while (caller->top - outer > MOST_CONTINUED)
        frames_pop(caller, LEAVE_UNMATCHED);

    struct open_call calls[MOST_CONTINUED];
    uint64_t tags[MOST_CONTINUED];
    size_t count = 0;
    for (; caller->top > outer; count++) {
        calls[count] = describe(caller->top);
        tags[count] = caller->top->tag;
        frames_pop(caller, 0);
    }
    frames_pop(caller, 0);
    while (count--)
        continue_call(caller, tags[count], &calls[count]);
}

FAST_PATH void end_frame(struct caller *caller, const struct frame *frame)
{
    if (likely(frame == caller->top))
        frames_pop(caller, 0);
    else
        end_outer(caller, frame);
}

bool metrihost_adapter_end(uint64_t tag)
{
    struct caller *caller = caller_take();
    if (!caller)
        return true;
    const struct frame *frame = caller->top;
    while (frame > caller->frames && frame->tag != tag)
        frame--;
    bool found = true;
    if (unlikely(caller->too_deep))
        caller->too_deep--;
    else if (likely(frame > caller->frames))
        end_frame(caller, frame);
    else
        found = caller_ends_inherited_call();
    return caller_release(caller, found);
}

void metrihost_adapter_end_named(const char *name, size_t length)
{
    struct caller *caller = caller_take();
    if (!caller)
        return;
    length = MIN(length, CALL_LONGEST_NAME);
    const struct frame *frame = frames_find(caller, name, length);
    if (unlikely(frame == caller->frames || caller->too_deep || !caller->top->path->name))
        frames_end_another(caller, name, length);
    else
        end_frame(caller, frame);
    caller_release(caller, 0);
}

unsigned metrihost_adapter_count(uint64_t tag)
{
    struct caller *caller = caller_take();
    if (!caller)
        return 0;
    unsigned count = 0;
    for (const struct frame *frame = caller->top; frame > caller->frames; frame--)
        count += frame->tag == tag;
    caller_release(caller, 0);
    return count;
}

size_t metrihost_adapter_open_calls(struct open_call *calls, size_t room)
{
    struct caller *caller = caller_take();
    if (!caller)
        return 0;
    size_t count = (size_t)(caller->top - caller->frames);
    for (size_t i = 0; i < count && i < room; i++)
        calls[i] = describe(&caller->frames[1 + i]);
    caller_release(caller, 0);
    return count;
}

void metrihost_adapter_continue(uint64_t tag, const struct open_call *call)
{
    struct caller *caller = caller_take();
    if (!caller)
        return;
    continue_call(caller, tag, call);
    caller_release(caller, 0);
}

void metrihost_adapter_warn(const char *text)
{
    struct caller *caller = caller_take();
    if (caller)
        caller_release(caller, caller_warn(caller, EPROTO, "%s", text));
}
