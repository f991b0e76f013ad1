#include "record/first_readings.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/wait.h"

/* A reading that is older than this at the start, and older than it took, is taken again. */
#define STALE_NS (20 * NS_PER_MS)

enum { MOST_RENEWALS = 4 };

struct first_reading {
    struct source *source;
    struct reading_time time; /* zeros if there is none */
    bool is_on_order;
};

struct first_readings {
    struct first_reading *items;
    size_t count;
};

static void await_all(struct first_readings *readings)
{
    array_for_each (reading, readings) {
        if (reading->is_on_order && reading->source->methods->await_first)
            reading->time = reading->source->methods->await_first(reading->source);
        reading->is_on_order = false;
    }
}

/* Side by side, so that none waits for another. */
static void begin(struct first_readings *readings, enum source_pace pace)
{
    array_for_each (reading, readings) {
        struct source *source = reading->source;
        reading->is_on_order = source->pace == pace && source->methods->begin;
        if (reading->is_on_order)
            source->methods->begin(source);
    }
    await_all(readings);
}

/* Returns whether there were any. */
static bool renew_stale(struct first_readings *readings)
{
    uint64_t now = clock_now();
    bool any = false;
    array_for_each (reading, readings) {
        const struct reading_time *time = &reading->time;
        reading->is_on_order =
            time->ended && now - time->ended > MAX(STALE_NS, time->ended - time->began);
        if (reading->is_on_order)
            reading->source->methods->renew_first(reading->source);
        any |= reading->is_on_order;
    }
    await_all(readings);
    return any;
}

void first_readings_take(struct session *session)
{
    static const enum source_pace order[] = {SOURCE_SLOW, SOURCE_UNTIMED, SOURCE_QUICK};
    struct first_readings readings = {0};
    array_for_each (source, &session->sources)
        array_push(&readings)->source = *source;
    for (size_t i = 0; i < COUNT_OF(order) && !wait_interruption(); i++)
        begin(&readings, order[i]);
    for (int round = 0; round < MOST_RENEWALS && !wait_interruption(); round++)
        if (!renew_stale(&readings))
            break;
    free(readings.items);
}
