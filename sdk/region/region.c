/* Begin and end. */
#include <metrihost/region.h>

#include "frames.h"

/* How much of a name goes into a warning. */
#define SHOWN(length) ((int)MIN(length, 100))

atomic_bool frames_are_disabled;

void metrihost_disable(void)
{
    if (!caller_of_thread)
        caller_create(); /* the first one times a call, which must count */
    frames_are_disabled = true;
}

void metrihost_enable(void)
{
    frames_are_disabled = false;
}

int frames_end_another(struct caller *caller, const char *text, size_t length)
{
    if (caller->too_deep) {
        caller->too_deep--;
        return 0;
    }
    if (caller->top->path == &caller->unknown) {
        caller->top--;
        return 0;
    }
    const struct frame *frame = frames_find(caller, text, length);
    if (frame == caller->frames)
        return caller_ends_inherited_call()
                   ? 0
                   : caller_warn(caller, ENOENT, "the end of '%.*s' is ignored: it was not open",
                                 SHOWN(length), text);

    const struct metrihost_name *inner = caller->top->path->name;
    while (caller->top > frame)
        frames_pop(caller, LEAVE_UNMATCHED);
    frames_pop(caller, 0);
    return caller_warn(caller, EPROTO,
                       "'%.*s' was still open at the end of '%.*s', and ended there",
                       SHOWN(inner->length), inner->text, SHOWN(length), text);
}

FAST_PATH int begin_text(struct caller *caller, const char *text, size_t length,
                         enum call_kind kind, const int64_t *iteration)
{
    return frames_push(caller, paths_by_text(caller, text, length, kind), iteration, 0);
}

FAST_PATH int end_text(struct caller *caller, const char *text, size_t length)
{
    if (unlikely(caller->too_deep || !length ||
                 !path_is_named(caller->top->path, text, length, name_ends(text, length))))
        return frames_end_another(caller, text, length);
    frames_pop(caller, 0);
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
    if (!caller)
        return 0;
    return caller_release(caller, frames_push(caller, paths_by_handle(caller, handle), NULL, 0));
}

int metrihost_end_handle(metrihost_handle handle)
{
    struct caller *caller = handle ? caller_take() : NULL;
    if (!caller)
        return 0;
    if (unlikely(caller->too_deep || caller->top->path->name != handle))
        return caller_release(caller, frames_end_another(caller, handle->text, handle->length));
    frames_pop(caller, 0);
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
    caller_release(caller, frames_push(caller, path, iteration, 0));
    return path->name ? path->name : &nameless;
}
