/*
 * The Pajé format, for ViTE: a row for each thread with its calls as states, and a row for each
 * series with a variable. A variable holds until it is set again, so a count is shown as its rate.
 */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/decimal.h"
#include "base/text.h"
#include "common/clock.h"
#include "export/exporter.h"

/* The numbers begin the lines below. */
static const char header[] =
    "%EventDef PajeDefineContainerType 0\n% Alias string\n% Type string\n% Name string\n"
    "%EndEventDef\n"
    "%EventDef PajeDefineStateType 1\n% Alias string\n% Type string\n% Name string\n"
    "%EndEventDef\n"
    "%EventDef PajeDefineVariableType 2\n% Alias string\n% Type string\n% Name string\n"
    "% Color color\n%EndEventDef\n"
    "%EventDef PajeDefineEntityValue 3\n% Alias string\n% Type string\n% Name string\n"
    "% Color color\n%EndEventDef\n"
    "%EventDef PajeCreateContainer 4\n% Time date\n% Alias string\n% Type string\n"
    "% Container string\n% Name string\n%EndEventDef\n"
    "%EventDef PajeDestroyContainer 5\n% Time date\n% Name string\n% Type string\n%EndEventDef\n"
    "%EventDef PajePushState 6\n% Time date\n% Container string\n% Type string\n% Value string\n"
    "%EndEventDef\n"
    "%EventDef PajePopState 7\n% Time date\n% Container string\n% Type string\n%EndEventDef\n"
    "%EventDef PajeSetVariable 8\n% Time date\n% Container string\n% Type string\n% Value double\n"
    "%EndEventDef\n"
    "0 G 0 Owner\n0 T G Thread\n0 S G Series\n1 R T Region\n";

struct paje_series {
    bool has_sample;
    uint64_t time;     /* of the sample before */
    long double value; /* of it, as stored */
};

struct paje {
    const struct export_job *job;
    struct strings owners; /* the name of the container gN */
    ARRAY(struct paje_series) series;
    const struct trace_location *thread; /* whose container is open */
    uint64_t latest;                     /* of the location in hand */
    uint64_t end;
};

/* The format has no escapes. */
static void put_name(FILE *out, const char *name)
{
    enum { LONGEST = 200 };
    size_t length = text_cut_length(name, LONGEST);
    fputs(length ? " \"" : " \"?", out);
    for (size_t i = 0; i < length; i++) {
        bool is_control = (unsigned char)name[i] < ' ' || name[i] == 0x7F;
        if (name[i] == '"')
            fputc('\'', out);
        else
            fputc(is_control ? '?' : name[i], out);
    }
    fputc('"', out);
}

/* The same for a name in every run. */
static void put_colour(FILE *out, const char *name)
{
    uint64_t bits = checksum_of_text(name);
    fprintf(out, " \"0.%d 0.%d 0.%d\"\n", 25 + (int)(bits % 70), 25 + (int)(bits / 70 % 70),
            25 + (int)(bits / 4900 % 70));
}

/* The first readings come before time 0, but ViTE draws only what is set after it. */
static uint64_t shown_time(const struct paje *paje, uint64_t time)
{
    return MAX(time, paje->job->origin + 1);
}

static void put_event(struct paje *paje, const char *number, uint64_t time)
{
    char seconds[DECIMAL_SIZE];
    *decimal_seconds(seconds, paje->job->origin, shown_time(paje, time)) = '\0';
    exporter_put(paje->job->stream, number, " ", seconds, NULL);
    paje->latest = MAX(paje->latest, time);
    paje->end = MAX(paje->end, time);
}

static char *owner_name(enum scope scope, struct export_owner owner)
{
    if (scope >= SCOPE_HOST)
        return xstrdup(scope == SCOPE_HOST ? owner.host : "once");
    AUTO_FREE char *rank =
        owner.rank < 0 ? xstrdup("") : xasprintf("rank %lld: ", (long long)owner.rank);
    if (scope == SCOPE_RUN)
        return xasprintf("%sall processes", rank);
    if (owner.pid < 0)
        return xasprintf("%s%s", rank, owner.process);
    return xasprintf("%s%s %lld", rank, owner.process, (long long)owner.pid);
}

static size_t open_owner(struct paje *paje, enum scope scope, struct export_owner owner)
{
    AUTO_FREE char *name = owner_name(scope, owner);
    /* Backwards, since an owner's locations mostly follow each other. */
    for (size_t i = paje->owners.count; i-- > 0;)
        if (strcmp(paje->owners.items[i], name) == 0)
            return i;
    fprintf(paje->job->stream, "4 0 g%zu G 0", paje->owners.count);
    put_name(paje->job->stream, name);
    fputc('\n', paje->job->stream);
    strings_add(&paje->owners, name);
    return paje->owners.count - 1;
}

static char *thread_name(struct export_owner owner)
{
    return owner.tid < 0 ? xstrdup(owner.thread)
                         : xasprintf("%s %lld", owner.thread, (long long)owner.tid);
}

static int begin(const struct export_job *job, void **state)
{
    struct paje *paje = *state = xcalloc(1, sizeof *paje);
    paje->job = job;
    fputs(header, job->stream);
    array_for_each (region, &job->trace->regions) {
        fprintf(job->stream, "3 r%zu R", (*region)->index);
        put_name(job->stream, (*region)->name);
        put_colour(job->stream, (*region)->name);
    }
    return 0;
}

static char *series_name(const struct export_series *series)
{
    const struct metric *metric = series->stored->metric;
    AUTO_FREE char *whose = thread_name(series->owner);
    AUTO_FREE char *unit =
        xasprintf("%s%s", metric->unit, metric->mode == MODE_ABSOLUTE ? "" : "/s");
    return xasprintf("%s%s%s%s%s%s%s%s", metric->name, *unit ? " [" : "", unit, *unit ? "]" : "",
                     *whose ? ", " : "", whose, *series->quality ? ", " : "", series->quality);
}

static int add_series(void *state, const struct export_series *described, uint64_t time)
{
    struct paje *paje = state;
    FILE *out = paje->job->stream;
    const struct trace_series *series = described->stored;
    size_t owner = open_owner(paje, series->scope, described->owner);
    AUTO_FREE char *name = series_name(described);
    fprintf(out, "2 v%zu S", series->index);
    put_name(out, name);
    put_colour(out, series->metric->name);
    fprintf(out, "4 0 s%zu S g%zu", series->index, owner);
    put_name(out, name);
    /* ViTE scales a row from its least value, so this puts zero at the bottom. */
    fprintf(out, "\n8 0 s%zu v%zu 0\n", series->index, series->index);
    return 0;
}

static void set_variable(struct paje *paje, const struct trace_series *series, uint64_t time,
                         long double stored)
{
    const struct metric *metric = series->metric;
    double value = (double)stored * pow(metric->base, (double)metric->exponent);
    if (!isfinite(value))
        return;
    char number[DECIMAL_SIZE];
    *decimal_double(number, value) = '\0';
    put_event(paje, "8", time);
    fprintf(paje->job->stream, " s%zu v%zu %s\n", series->index, series->index, number);
}

static void write_value(struct paje *paje, const struct trace_series *series, uint64_t time,
                        long double value, bool restart)
{
    const struct metric *metric = series->metric;
    struct paje_series *before = array_at(&paje->series, series->index);
    if (metric->mode == MODE_ABSOLUTE) {
        bool looks_back = metric->timing == TIMING_LAST && before->has_sample;
        set_variable(paje, series, looks_back ? before->time : time, value);
    } else if (before->has_sample && time == before->time && !restart) {
        if (metric->mode == MODE_RELATIVE && metric->timing == TIMING_NEXT)
            before->value += value;
        return; /* no rate yet; the next step has it */
    } else if (before->has_sample && !restart) {
        long double step = value - before->value;
        if (metric->mode == MODE_RELATIVE)
            step = metric->timing == TIMING_NEXT ? before->value : value;
        set_variable(paje, series, before->time, step * NS_PER_S / (time - before->time));
    }
    *before = (struct paje_series){.has_sample = true, .time = time, .value = value};
    paje->latest = MAX(paje->latest, time);
}

static int write_sample(void *state, const struct trace_sample *sample)
{
    for (size_t i = 0; i < sample->count; i++)
        write_value(state, sample->series[i], shown_time(state, sample->time),
                    value_exact(sample->series[i]->metric->type, sample->values[i]),
                    sample->restart);
    return 0;
}

static int enter(void *state, const struct export_call *call)
{
    struct paje *paje = state;
    FILE *out = paje->job->stream;
    if (paje->thread != call->location) {
        paje->thread = call->location;
        AUTO_FREE char *name = thread_name(*call->owner);
        size_t parent = open_owner(paje, SCOPE_THREAD, *call->owner);
        fprintf(out, "4 0 t%zu T g%zu", call->location->index, parent);
        put_name(out, name);
        fputc('\n', out);
    }
    put_event(paje, "6", call->entered);
    fprintf(out, " t%zu R r%zu\n", call->location->index, call->region->index);
    return 0;
}

static int leave(void *state, const struct export_call *call, uint64_t time)
{
    struct paje *paje = state;
    put_event(paje, "7", call->ending == NEVER_ENDED ? paje->latest : time);
    fprintf(paje->job->stream, " t%zu R\n", call->location->index);
    return 0;
}

static int end_location(void *state)
{
    struct paje *paje = state;
    if (paje->thread) {
        put_event(paje, "5", paje->latest);
        fprintf(paje->job->stream, " t%zu T\n", paje->thread->index);
    }
    paje->thread = NULL;
    paje->latest = 0;
    return 0;
}

/* A series ends with its last sample, or its last rate would seem to go on. */
static int finish(void *state)
{
    struct paje *paje = state;
    for (size_t i = 0; i < paje->series.count; i++) {
        if (paje->series.items[i].has_sample) {
            put_event(paje, "5", paje->series.items[i].time);
            fprintf(paje->job->stream, " s%zu S\n", i);
        }
    }
    for (size_t i = 0; i < paje->owners.count; i++) {
        put_event(paje, "5", paje->end);
        fprintf(paje->job->stream, " g%zu G\n", i);
    }
    return 0;
}

static void free_paje(void *state)
{
    struct paje *paje = state;
    strings_free(&paje->owners);
    free(paje->series.items);
    free(paje);
}

const struct exporter paje_exporter = {
    .begin = begin,
    .series = add_series,
    .sample = write_sample,
    .enter = enter,
    .leave = leave,
    .end_location = end_location,
    .finish = finish,
    .free = free_paje,
};
