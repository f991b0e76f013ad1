#include "export/export_internal.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/stored_json.h"
#include "common/fail.h"
#include "model/call.h"

/* A region with calls that are not in the trace. */
struct thinned_region {
    UT_hash_handle hh;
    char name[];
};

struct walk {
    struct export_plan *plan;
    const struct exporter *exporter;
    struct export_outcome *outcome;
    void *state;
    bool samples, regions; /* what this pass is for */

    struct call_energy energy;
    struct texts *texts; /* of the job's series */
    /* Room for the wanted part of any sample: OTF2 counts a record's values in one byte. */
    const struct trace_series *series[UINT8_MAX];
    union value values[UINT8_MAX];

    /* Of the current location. */
    struct export_owner owner;
    struct thinned_region *thinned;
    ARRAY(struct export_call) open; /* outermost first; each owns its attributes */
    size_t passed_on;               /* how many of those the exporter has seen */
};

/* Takes what a method of the exporter returned. */
static int checked(struct walk *walk, int error)
{
    FILE *stream = walk->plan->job.stream;
    if (error && walk->exporter->explain)
        error = fail(-error, "%s", walk->exporter->explain());
    else if (stream && ferror_unlocked(stream))
        error = fail(errno, "%m");
    walk->outcome->write_failed |= error != 0;
    return error;
}

/* A call that began before the window is held back until it proves to reach into it. */
static int pass_on_open_calls(struct walk *walk)
{
    for (; walk->passed_on < walk->open.count; walk->passed_on++) {
        const struct export_call *call = &walk->open.items[walk->passed_on];
        if (call->entered > walk->plan->job.to)
            break;
        walk->outcome->records++;
        int error = walk->exporter->enter ? walk->exporter->enter(walk->state, call) : 0;
        if (error)
            return checked(walk, error);
    }
    return 0;
}

static int announce(struct walk *walk, const struct trace_series *series, uint64_t time)
{
    struct export_series *described = array_at(&walk->plan->job.series, series->index);
    if (described->stored)
        return 0;
    *described = exporter_describe(series, &walk->texts);
    walk->outcome->invalid |= series->quality.invalid != NULL;
    if (!walk->exporter->series)
        return 0;
    return checked(walk, walk->exporter->series(walk->state, described, time));
}

static int on_sample(void *context, const struct trace_sample *sample)
{
    struct walk *walk = context;
    if (sample->time < walk->plan->job.from || sample->time > walk->plan->job.to)
        return 0;
    struct trace_sample part = *sample;
    part.count = 0;
    part.series = walk->series;
    part.values = walk->values;
    int error = pass_on_open_calls(walk);
    for (size_t i = 0; i < sample->count && !error; i++) {
        if (!walk->plan->metrics[sample->series[i]->metric->index])
            continue;
        walk->series[part.count] = sample->series[i];
        walk->values[part.count++] = sample->values[i];
        error = announce(walk, sample->series[i], sample->time);
    }
    if (error || part.count == 0)
        return error;
    walk->outcome->records++;
    return checked(walk, walk->exporter->sample(walk->state, &part));
}

static int on_stack(void *context, const struct trace_stack *stack)
{
    struct walk *walk = context;
    if (stack->time < walk->plan->job.from || stack->time > walk->plan->job.to)
        return 0;
    walk->outcome->records++;
    return checked(walk, walk->exporter->stack(walk->state, stack));
}

/* Those that the recorder adds for its own analysis are not the program's. */
static void copy_attributes(struct export_call *call, const struct trace_boundary *boundary)
{
    if (boundary->attribute_count == 0)
        return;
    struct trace_attribute *copies = xcalloc(boundary->attribute_count, sizeof *copies);
    for (size_t i = 0; i < boundary->attribute_count; i++)
        if (!text_starts_with(boundary->attributes[i].name, PROPERTY_PREFIX))
            copies[call->attribute_count++] = boundary->attributes[i];
    call->attributes = copies;
}

static bool is_thinned(const struct walk *walk, const char *name)
{
    struct thinned_region *found;
    HASH_FIND_STR(walk->thinned, name, found);
    return found;
}

static int on_enter(void *context, const struct trace_boundary *boundary)
{
    struct walk *walk = context;
    struct export_call call = {
        .location = boundary->location,
        .owner = &walk->owner,
        .region = boundary->region,
        .entered = boundary->time,
        .depth = walk->open.count,
        .partial = is_thinned(walk, boundary->region->name),
    };
    copy_attributes(&call, boundary);
    *array_push(&walk->open) = call;
    return boundary->time < walk->plan->job.from ? 0 : pass_on_open_calls(walk);
}

static void drop_innermost(struct walk *walk)
{
    free((void *)walk->open.items[--walk->open.count].attributes);
    if (walk->passed_on > walk->open.count)
        walk->passed_on = walk->open.count;
}

static int on_leave(void *context, const struct trace_boundary *boundary)
{
    struct walk *walk = context;
    struct export_call *call = array_last(&walk->open);
    call->ending = boundary->ending;
    call->joules = NAN;
    if (call->ending != NEVER_ENDED)
        call->joules = call_energy_between(&walk->energy, call->entered, boundary->time);
    int error = boundary->time >= walk->plan->job.from ? pass_on_open_calls(walk) : 0;
    if (!error && walk->passed_on == walk->open.count)
        error = checked(walk, walk->exporter->leave(walk->state, call, boundary->time));
    drop_innermost(walk);
    return error;
}

static int begin_location(void *context, const struct trace_location *location)
{
    struct walk *walk = context;
    HASH_FREE(walk->thinned, free);
    if (!walk->regions)
        return 0;
    walk->owner = exporter_thread_owner(location);
    call_energy_choose(&walk->energy, location->host);
    array_for_each (text, &location->calls) {
        CLEANUP(stored_json_free) struct json_object *node = stored_json_parse(*text);
        struct stored_call call = stored_call_decode(node);
        if (call.name && call.untraced && !is_thinned(walk, call.name)) {
            struct thinned_region *region = xcalloc(1, sizeof *region + strlen(call.name) + 1);
            strcpy(region->name, call.name);
            HASH_ADD_STR(walk->thinned, name, region);
        }
    }
    walk->outcome->calls_left_out |= walk->thinned != NULL;
    return 0;
}

static int end_location(void *context, const struct trace_location *location)
{
    struct walk *walk = context;
    if (!walk->exporter->end_location)
        return 0;
    return checked(walk, walk->exporter->end_location(walk->state));
}

static bool wants_location(void *context, const struct trace_location *location)
{
    const struct walk *walk = context;
    return walk->samples || location->is_thread || !trace_is_ours(walk->plan->job.trace);
}

static int read_once(struct walk *walk, struct trace *trace, bool samples, bool regions)
{
    walk->samples = samples;
    walk->regions = regions;
    bool stacks = samples && walk->plan->stacks && walk->exporter->stack;
    return trace_read(trace, &(struct trace_visitor){.context = walk,
                                                     .wants = wants_location,
                                                     .wants_attributes = true,
                                                     .begin_location = begin_location,
                                                     .sample = samples ? on_sample : NULL,
                                                     .enter = regions ? on_enter : NULL,
                                                     .leave = regions ? on_leave : NULL,
                                                     .stack = stacks ? on_stack : NULL,
                                                     .end_location = end_location,
                                                     .progress = walk->plan->progress});
}

static int feed_derived(struct walk *walk, struct derived_series *derived, size_t index)
{
    const struct trace_series *series = &derived->series;
    derived->series.index = index;
    int error = 0;
    for (size_t i = 0; i < derived->timeline->count && !error; i++) {
        union value value = {.d = derived->timeline->buckets[i].mean};
        struct trace_sample sample = {.time = timeline_time(derived->timeline, i),
                                      .location = &derived->location,
                                      .metric_class = derived->metric_class,
                                      .count = 1,
                                      .series = &series,
                                      .values = &value};
        error = on_sample(walk, &sample);
    }
    return error ? error : end_location(walk, &derived->location);
}

static int feed(struct walk *walk, struct trace *trace)
{
    const struct exporter *exporter = walk->exporter;
    bool regions = walk->plan->regions && trace->regions.count > 0;
    int error = checked(walk, exporter->begin(&walk->plan->job, &walk->state));
    if (!error && regions)
        error = call_energy_read(&walk->energy, trace);
    if (!error)
        error = read_once(walk, trace, true, regions && !exporter->samples_first);
    /* Only now are all of the trace's own series known. */
    for (size_t i = 0; i < walk->plan->derived.count && !error; i++)
        error = feed_derived(walk, &walk->plan->derived.items[i], trace->series.count + i);
    if (!error && regions && exporter->samples_first)
        error = read_once(walk, trace, false, true);
    if (!error && exporter->finish)
        error = checked(walk, exporter->finish(walk->state));
    exporter->free(walk->state);
    return error;
}

int export_walk(struct trace *trace, struct export_plan *plan, struct export_outcome *outcome)
{
    struct walk walk = {.plan = plan, .exporter = plan->exporter, .outcome = outcome};
    int error = feed(&walk, trace);
    while (walk.open.count > 0)
        drop_innermost(&walk);
    free(walk.open.items);
    free(plan->job.series.items);
    texts_free(&walk.texts);
    call_energy_free(&walk.energy);
    HASH_FREE(walk.thinned, free);
    return error;
}
