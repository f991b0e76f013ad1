#include <string.h>

#include "../plugins/meter/track.h"
#include "base/text.h"
#include "model/energy_choice.h"
#include "trace/convert/recording.h"

/* The plugin's own lists know nothing of other ranks, or of the user's choice. */
static void list_domains_again(struct recording *recording, const char *source)
{
    CLEANUP(strings_free) struct strings held = {0}, left_out = {0};
    array_for_each (metric, &recording->metrics)
        if ((*metric)->energy != ENERGY_NONE && strcmp((*metric)->origin.source, source) == 0)
            strings_add((*metric)->energy == ENERGY_IN_TOTAL ? &held : &left_out, (*metric)->name);
    AUTO_FREE char *held_names = strings_join(&held, ", ");
    AUTO_FREE char *left_out_names = strings_join(&left_out, ", ");
    recording_set_fact(recording, recording_text(recording, "%s.in_total", source), held_names);
    recording_set_fact(recording, recording_text(recording, "%s.left_out", source), left_out_names);
}

static void honour_claims(struct recording *recording)
{
    array_for_each (metric, &recording->metrics) {
        if ((*metric)->energy == ENERGY_NONE)
            continue;
        AUTO_FREE char *key = xasprintf(FACT_PREFIX_ENERGY_CLAIMED "%s", (*metric)->stored_name);
        const char *source = facts_text(&recording->facts, key);
        if (source && strcmp(source, (*metric)->origin.source) == 0) {
            (*metric)->energy = ENERGY_IN_TOTAL;
            list_domains_again(recording, (*metric)->origin.source);
        }
    }
}

/* Makes a domain of a metric that is none: any plugin's watts, or a foreign one's joules. */
struct integration {
    struct recording *recording;
    const struct recorded_stream *from;
    size_t column;
    struct recorded_stream *to;
    struct meter_track track;
    int error;
};

static void put_joules(void *context, enum track_output output, uint64_t time, double value)
{
    struct integration *work = context;
    if (output == TRACK_JOULES && !work->error)
        work->error = recording_add_sample(work->recording, work->to, time, value);
}

static int take_reading(void *context, void *stream, const struct record_timed *sample)
{
    struct integration *work = context;
    const struct metric *metric = work->from->columns[work->column].metric;
    double stored = value_as_double(metric->type, sample_values(sample)[work->column]);
    if (!(sample_flags(sample, work->from->column_count, work->column) & METRIHOST_VALUE_MISSING))
        track_add(&work->track, sample->time, metric_scale(metric, stored));
    return work->error;
}

static void mark_domain(struct integration *work, enum metrihost_mark mark, const char *reason)
{
    if (reason[0])
        quality_mark(&work->to->columns->quality, mark,
                     recording_text(work->recording, "%s", reason));
}

static int add_domain(struct recording *recording, struct recorded_stream *stream, size_t column,
                      struct meter_unit unit)
{
    const struct metric *read = stream->columns[column].metric;
    struct metric joules = {
        .stored_name = recording_text(recording, "%s" METER_ENERGY_SUFFIX, read->name),
        .origin.source = read->origin.source,
        .description = "Energy, from a metric that --energy-from names",
        .unit = "J",
        .type = TYPE_DOUBLE,
        .base = 10,
        .energy = ENERGY_IN_TOTAL,
    };
    struct integration work = {
        .recording = recording,
        .from = stream,
        .column = column,
        .to = recording_add_stream(recording, SCOPE_HOST, 1),
        .track = {.unit = unit,
                  .begin = (uint64_t)facts_number(&recording->facts, FACT_STARTED, 0),
                  .end = (uint64_t)facts_number(&recording->facts, FACT_ENDED, 0),
                  .put = put_joules,
                  .context = &work},
    };
    work.to->columns[0] = (struct recorded_column){
        .metric = recording_add_metric(recording, joules),
        .quality = stream->columns[column].quality,
    };
    int error = spool_replay(&recording->spool, &stream->lane, 1, take_reading, &work);
    struct track_marks marks;
    track_finish(&work.track, NULL, &marks);
    mark_domain(&work, METRIHOST_MARK_ESTIMATE, marks.estimate);
    mark_domain(&work, METRIHOST_MARK_PARTIAL, marks.partial);
    mark_domain(&work, METRIHOST_MARK_INVALID, marks.invalid);
    return error ? error : work.error;
}

static bool choose_domains(struct recording *recording, const char *name)
{
    bool found = false;
    array_for_each (metric, &recording->metrics) {
        if ((*metric)->energy != ENERGY_NONE && energy_choice_names(name, (*metric)->name)) {
            (*metric)->energy = ENERGY_IN_TOTAL;
            found = true;
        }
    }
    return found;
}

/* Returns how many domains it has added, or an error. */
static int choose_others(struct recording *recording, const char *name)
{
    int added = 0;
    for (size_t s = 0, count = recording->streams.count; s < count; s++) {
        struct recorded_stream *stream = recording->streams.items[s];
        for (size_t i = 0; stream->scope >= SCOPE_HOST && i < stream->column_count; i++) {
            const struct metric *metric = stream->columns[i].metric;
            struct meter_unit unit = meter_unit_of(metric->unit, strlen(metric->unit));
            bool fits = (unit.kind == METER_POWER && metric->mode == MODE_ABSOLUTE) ||
                        (unit.kind == METER_ENERGY && metric->mode != MODE_RELATIVE);
            if (!fits || !energy_choice_names(name, metric->name))
                continue;
            int error = add_domain(recording, stream, i, unit);
            if (error)
                return error;
            added++;
        }
    }
    return added;
}

static int choose(struct recording *recording, const char *list, struct quality *quality)
{
    array_for_each (metric, &recording->metrics)
        if ((*metric)->energy == ENERGY_IN_TOTAL)
            (*metric)->energy = ENERGY_APART;
    CLEANUP(strings_free) struct strings names = {0};
    strings_split(&names, list, ",");
    array_for_each (name, &names) {
        int found = choose_domains(recording, *name) ? 1 : choose_others(recording, *name);
        if (found < 0)
            return found;
        if (!found)
            quality_mark(quality, METRIHOST_MARK_INVALID,
                         recording_text(recording,
                                        "--energy-from names %s, which gave no joules or watts of "
                                        "the machine",
                                        *name));
    }
    array_for_each (metric, &recording->metrics)
        if ((*metric)->energy != ENERGY_NONE)
            list_domains_again(recording, (*metric)->origin.source);
    return 0;
}

/* A domain of the whole machine: a meter before a battery. NULL if the total has other parts. */
static const char *find_stand_in(const struct recording *recording)
{
    array_for_each (metric, &recording->metrics)
        if ((*metric)->energy == ENERGY_IN_TOTAL)
            return NULL;
    const char *meter = facts_text(&recording->facts, "meter" FACT_SUFFIX_STAND_IN);
    return meter ? meter : facts_text(&recording->facts, "hwmon" FACT_SUFFIX_STAND_IN);
}

int energy_parts_settle(struct recording *recording, struct quality *quality)
{
    honour_claims(recording);
    const char *list = facts_text(&recording->facts, FACT_ENERGY_FROM);
    if (!list)
        list = find_stand_in(recording);
    if (list)
        return choose(recording, list, quality);
    quality->partial = facts_text(&recording->facts, FACT_ENERGY_LACKS);
    return 0;
}
