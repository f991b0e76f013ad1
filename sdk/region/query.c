/* What the program can ask about its own calls, and the reset of them. */
#include <errno.h>
#include <metrihost/region.h>

#include "paths.h"
#include "timeline.h"

int metrihost_is_active(void)
{
    return caller_is_recorded();
}

const char *metrihost_current(void)
{
    struct caller *caller = caller_take();
    if (!caller)
        return NULL;
    const struct metrihost_name *name = caller->paths[caller->top->scope].name;
    caller_release(caller, 0);
    return name ? name->text : NULL;
}

static bool is_recursive(const struct caller *caller, const struct path *path)
{
    for (uint16_t id = path->parent; id; id = caller->paths[id].parent)
        if (caller->paths[id].name == path->name)
            return true;
    return false;
}

static struct call_totals sum_calls(struct caller *caller, const char *name)
{
    struct call_totals sum = {0};
    uint64_t now = fast_clock_now(&caller->clock);
    size_t length = strlen(name);
    struct name_ends ends = name_ends(name, length);
    for (uint16_t id = *paths_chain(caller, name_hash(name, length, ends)); id;
         id = caller->paths[id].next_in_chain) {
        const struct path *path = &caller->paths[id];
        if (!path_is_named(path, name, length, ends))
            continue;
        sum.calls += path->continues ? 0 : path->totals.calls;
        if (!is_recursive(caller, path))
            sum.ns += path->totals.ns + (path->totals.begun ? now - path->totals.begun : 0);
    }
    return sum;
}

int metrihost_query(const char *name, uint64_t *calls, double *seconds)
{
    struct call_totals sum = {0};
    struct caller *caller = name ? caller_take() : NULL;
    if (caller) {
        sum = sum_calls(caller, name);
        caller_release(caller, 0);
    }
    if (calls)
        *calls = sum.calls;
    if (seconds)
        *seconds = (double)sum.ns / NS_PER_S;
    return sum.calls ? 0 : -ENOENT;
}

void metrihost_reset(void)
{
    struct caller *caller = caller_take();
    if (!caller)
        return;
    caller->clock.last++; /* so that what is dropped is strictly earlier */
    uint64_t now = fast_clock_now(&caller->clock);
    caller->table->state.reset = now;
    for (uint32_t id = 1; id < caller->table->path_count; id++) {
        struct call_totals *totals = &caller->paths[id].totals;
        bool is_open = totals->begun;
        *totals = (struct call_totals){is_open ? now : 0, is_open, .min_ns = UINT64_MAX};
    }
    for (struct frame *frame = caller->top; frame > caller->frames; frame--)
        if (frame->state == FRAME_TRACED)
            frame->state = FRAME_COUNTED;
    timeline_enter(caller);
    counters_reset(caller);
    caller_release(caller, 0);
}
