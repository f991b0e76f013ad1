/* Times the first and the last readings, so that they enclose the command closely. */
#include <sys/param.h>

#include "base/wait.h"
#include "record/session.h"

/* A reading that is older than this at the start, and older than it took, is taken again. */
#define STALE_NS (20 * NS_PER_MS)

enum { MOST_RENEWALS = 4 };

static void await_all(struct session *session)
{
    array_for_each (each, &session->sources) {
        struct source *source = *each;
        if (source->is_first_on_order && source->methods->await_first)
            source->first = source->methods->await_first(source);
    }
}

/* The sources read side by side, so that none waits for another. */
static void begin(struct session *session, enum source_pace pace)
{
    array_for_each (each, &session->sources) {
        struct source *source = *each;
        source->is_first_on_order = source->pace == pace && source->methods->begin;
        if (source->is_first_on_order)
            source->methods->begin(source);
    }
    await_all(session);
}

/* Returns whether any reading was stale. */
static bool renew_stale(struct session *session)
{
    uint64_t now = clock_now();
    bool any = false;
    array_for_each (each, &session->sources) {
        struct source *source = *each;
        uint64_t ended = source->first.ended, took = ended - source->first.began;
        source->is_first_on_order = ended && now - ended > MAX(STALE_NS, took);
        if (source->is_first_on_order)
            source->methods->renew_first(source);
        any |= source->is_first_on_order;
    }
    await_all(session);
    return any;
}

void sources_begin(struct session *session)
{
    static const enum source_pace order[] = {SOURCE_SLOW, SOURCE_UNTIMED, SOURCE_QUICK};
    for (size_t i = 0; i < COUNT_OF(order) && !wait_interruption(); i++)
        begin(session, order[i]);
    for (int round = 0; round < MOST_RENEWALS && !wait_interruption(); round++)
        if (!renew_stale(session))
            break;
}

void sources_stop(struct session *session, const struct rusage *usage)
{
    static const enum source_pace order[] = {SOURCE_QUICK, SOURCE_SLOW, SOURCE_UNTIMED};
    for (size_t i = 0; i < COUNT_OF(order); i++)
        array_for_each (source, &session->sources)
            if ((*source)->pace == order[i] && (*source)->methods->stop)
                (*source)->methods->stop(*source, usage);
}
