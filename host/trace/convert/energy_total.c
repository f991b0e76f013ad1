/* The one place where domains are summed. All later steps read the metric `energy`. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "trace/convert/recording.h"

/* A long double holds every 64-bit integer, so nothing is rounded before the scaling. */
struct domain {
    struct recorded_stream *stream;
    size_t column;
    long double per_joule;
    long double previous;
    long double used;
    bool has_previous;
};

struct summing {
    struct recording *recording;
    ARRAY(struct domain) domains;
    ARRAY(struct lane *) lanes;
    struct recorded_stream *total;
};

static struct recorded_column *column_of(const struct domain *domain)
{
    return &domain->stream->columns[domain->column];
}

/* Does nothing without a reason. */
static void mark_total(struct summing *summing, const struct domain *domain,
                       enum metrihost_mark mark, const char *reason)
{
    if (reason)
        quality_mark(
            &summing->total->columns->quality, mark,
            recording_text(summing->recording, "%s: %s", column_of(domain)->metric->name, reason));
}

/* Returns whether the sample had a value for the domain. */
static bool advance(struct summing *summing, struct domain *domain,
                    const struct record_timed *sample)
{
    const struct recorded_stream *stream = domain->stream;
    uint8_t flags = sample_flags(sample, stream->column_count, domain->column);
    if (flags & METRIHOST_VALUE_MISSING)
        return false;
    long double value =
        value_exact(column_of(domain)->metric->type, sample_values(sample)[domain->column]);
    if (domain->has_previous && !(flags & METRIHOST_VALUE_RESTART)) {
        if (value >= domain->previous)
            domain->used += value - domain->previous;
        else
            mark_total(summing, domain, METRIHOST_MARK_INVALID, "its count fell");
    }
    domain->previous = value;
    domain->has_previous = true;
    return true;
}

static int add_sample(void *context, void *stream, const struct record_timed *sample)
{
    struct summing *summing = context;
    long double joules = 0;
    bool is_new = false;
    array_for_each (domain, &summing->domains) {
        if (domain->stream == stream)
            is_new |= advance(summing, domain, sample);
        joules += domain->used / domain->per_joule;
    }
    if (!is_new)
        return 0;
    return recording_add_sample(summing->recording, summing->total, sample->time, (double)joules);
}

static void find_domains(struct summing *summing, struct recorded_stream *stream)
{
    size_t before = summing->domains.count;
    for (size_t i = 0; i < stream->column_count; i++) {
        const struct metric *metric = stream->columns[i].metric;
        if (metric->energy == ENERGY_IN_TOTAL)
            *array_push(&summing->domains) =
                (struct domain){.stream = stream,
                                .column = i,
                                .per_joule = powl(metric->base, -(long double)metric->exponent)};
    }
    if (summing->domains.count > before)
        *array_push(&summing->lanes) = stream->lane;
}

/* Each domain's error adds to the total's, so the first reason alone would understate it. */
static void inherit_estimates(struct summing *summing)
{
    CLEANUP(strings_free) struct strings reasons = {0}, parts = {0};
    array_for_each (domain, &summing->domains) {
        const char *reason = column_of(domain)->quality.estimate;
        if (reason)
            strings_add_once(&reasons, reason);
    }
    array_for_each (reason, &reasons) {
        CLEANUP(strings_free) struct strings names = {0};
        array_for_each (domain, &summing->domains) {
            const struct recorded_column *column = column_of(domain);
            if (text_equals(column->quality.estimate, *reason))
                strings_add(&names, column->metric->name);
        }
        AUTO_FREE char *list = strings_join(&names, ", ");
        strings_format(&parts, "%s: %s", list, *reason);
    }
    AUTO_FREE char *text = strings_join(&parts, "; ");
    if (parts.count)
        summing->total->columns->quality.estimate = recording_text(summing->recording, "%s", text);
}

static void inherit_marks(struct summing *summing, const struct domain *domain)
{
    struct recorded_column *column = column_of(domain);
    if (column->metric->may_be_dead && column->quality.invalid && domain->used == 0) {
        column->is_dead = true;
        mark_total(summing, domain, METRIHOST_MARK_PARTIAL, column->quality.invalid);
        return;
    }
    mark_total(summing, domain, METRIHOST_MARK_PARTIAL, column->quality.partial);
    mark_total(summing, domain, METRIHOST_MARK_INVALID, column->quality.invalid);
    if (column->samples < 2)
        mark_total(summing, domain, METRIHOST_MARK_INVALID, "it has under two readings");
}

int energy_total_add(struct recording *recording)
{
    struct summing summing = {.recording = recording};
    struct quality quality = QUALITY_EXACT;
    int error = energy_parts_settle(recording, &quality);
    if (error)
        return error;
    array_for_each (stream, &recording->streams)
        if ((*stream)->scope == SCOPE_HOST)
            find_domains(&summing, *stream);
    if (!summing.domains.count && !quality.invalid)
        return 0;

    /* The name is the total's, even if a plugin has a metric of that name. */
    array_for_each (metric, &recording->metrics)
        if (strcmp((*metric)->name, "energy") == 0)
            (*metric)->name = recording_text(recording, "%s:energy", (*metric)->origin.source);
    struct metric total = {
        .stored_name = "energy",
        .origin.source = "metrihost",
        .description = "Energy of the domains that count towards the total",
        .unit = "J",
        .type = TYPE_DOUBLE,
        .base = 10,
        .energy = ENERGY_TOTAL,
    };
    summing.total = recording_add_stream(recording, SCOPE_HOST, 1);
    summing.total->columns[0] = (struct recorded_column){
        .metric = recording_add_metric(recording, total),
        .quality = quality,
    };

    error = spool_replay(&recording->spool, summing.lanes.items, summing.lanes.count, add_sample,
                         &summing);
    inherit_estimates(&summing);
    array_for_each (domain, &summing.domains)
        inherit_marks(&summing, domain);
    free(summing.domains.items);
    free(summing.lanes.items);
    return error;
}
