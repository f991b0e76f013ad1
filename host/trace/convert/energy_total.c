#include "trace/convert/energy_total.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "model/facts.h"
#include "trace/convert/sample_number.h"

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
    struct spool *spool;
    ARRAY(struct domain) domains;
    ARRAY(struct lane *) lanes;
    struct recorded_stream *total;
};

static struct recorded_column *column_of(const struct domain *domain)
{
    return &domain->stream->columns[domain->column];
}

static void mark_total(struct summing *summing, const struct domain *domain, enum note_kind kind,
                       const char *reason)
{
    AUTO_FREE char *text = xasprintf("%s: %s", column_of(domain)->metric->name, reason);
    recording_mark(summing->total->columns, kind, text);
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
        sample_number(sample_values(sample)[domain->column], column_of(domain)->metric->value_type);
    if (domain->has_previous && !(flags & METRIHOST_VALUE_RESTART)) {
        if (value >= domain->previous)
            domain->used += value - domain->previous;
        else
            mark_total(summing, domain, NOTE_INVALID, "its count fell");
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
    struct {
        struct record_timed timed;
        double joules;
    } sum = {{.header = {.size = sizeof sum, .type = RECORD_SAMPLE}, .time = sample->time},
             (double)joules};
    summing->total->columns->samples++;
    return spool_add(summing->spool, summing->total->lane, &sum.timed);
}

static void find_domains(struct summing *summing, struct recorded_stream *stream)
{
    size_t before = summing->domains.count;
    for (size_t i = 0; i < stream->column_count; i++) {
        const struct recorded_metric *metric = stream->columns[i].metric;
        if (!(metric->traits & METRIHOST_TRAIT_IN_TOTAL))
            continue;
        long double base = metric->base == SCOREP_METRIC_BASE_BINARY ? 2 : 10;
        *array_push(&summing->domains) = (struct domain){
            .stream = stream, .column = i, .per_joule = powl(base, -(long double)metric->exponent)};
    }
    if (summing->domains.count > before)
        *array_push(&summing->lanes) = stream->lane;
}

/* Each domain's error adds to the total's, so the first reason alone would understate it. */
static void inherit_estimates(struct summing *summing)
{
    CLEANUP(strings_free) struct strings reasons = {0}, parts = {0};
    array_for_each (domain, &summing->domains) {
        const char *reason = column_of(domain)->marks[NOTE_ESTIMATE];
        if (reason && !strings_contain(&reasons, reason))
            strings_add(&reasons, reason);
    }
    array_for_each (reason, &reasons) {
        CLEANUP(strings_free) struct strings names = {0};
        array_for_each (domain, &summing->domains)
            if (strcmp(column_of(domain)->marks[NOTE_ESTIMATE] ?: "", *reason) == 0)
                strings_add(&names, column_of(domain)->metric->name);
        AUTO_FREE char *list = strings_join(&names, ", ");
        AUTO_FREE char *part = xasprintf("%s: %s", list, *reason);
        strings_add(&parts, part);
    }
    AUTO_FREE char *text = strings_join(&parts, "; ");
    if (parts.count)
        recording_mark(summing->total->columns, NOTE_ESTIMATE, text);
}

static void inherit_marks(struct summing *summing, const struct domain *domain)
{
    struct recorded_column *column = column_of(domain);
    if (column->metric->traits & METRIHOST_TRAIT_MAY_BE_DEAD && column->marks[NOTE_INVALID] &&
        domain->used == 0) {
        column->is_dead = true;
        mark_total(summing, domain, NOTE_PARTIAL, column->marks[NOTE_INVALID]);
        return;
    }
    for (enum note_kind kind = 0; kind < (enum note_kind)MARK_COUNT; kind++)
        if (column->marks[kind])
            mark_total(summing, domain, kind, column->marks[kind]);
    if (column->samples < 2)
        mark_total(summing, domain, NOTE_INVALID, "it has under two readings");
}

/* The plugin's own lists are those of the node's first rank. */
static void list_domains_again(struct recording *recording, const char *source)
{
    CLEANUP(strings_free) struct strings held = {0}, left_out = {0};
    array_for_each (metric, &recording->metrics)
        if ((*metric)->traits & METRIHOST_TRAIT_ENERGY && strcmp((*metric)->source, source) == 0)
            strings_add((*metric)->traits & METRIHOST_TRAIT_IN_TOTAL ? &held : &left_out,
                        (*metric)->name);
    AUTO_FREE char *held_key = xasprintf("%s.in_total", source);
    AUTO_FREE char *left_out_key = xasprintf("%s.left_out", source);
    AUTO_FREE char *held_names = strings_join(&held, ", ");
    AUTO_FREE char *left_out_names = strings_join(&left_out, ", ");
    recording_set_fact(recording, held_key, held_names);
    recording_set_fact(recording, left_out_key, left_out_names);
}

static void honour_claims(struct recording *recording)
{
    array_for_each (metric, &recording->metrics) {
        if (!((*metric)->traits & METRIHOST_TRAIT_ENERGY))
            continue;
        AUTO_FREE char *key = xasprintf(ENERGY_CLAIM_FACT "%s", (*metric)->given);
        const char *source = recording_fact(recording, key);
        if (source && strcmp(source, (*metric)->source) == 0) {
            (*metric)->traits |= METRIHOST_TRAIT_IN_TOTAL;
            list_domains_again(recording, (*metric)->source);
        }
    }
}

int energy_total_add(struct recording *recording)
{
    struct summing summing = {.spool = &recording->spool};
    honour_claims(recording);
    array_for_each (stream, &recording->streams)
        if ((*stream)->scope == SCOPE_HOST)
            find_domains(&summing, *stream);
    if (!summing.domains.count)
        return 0;

    /* The name is the total's, even if a plugin has a metric of that name. */
    array_for_each (metric, &recording->metrics) {
        if (strcmp((*metric)->name, "energy") == 0) {
            free((*metric)->name);
            (*metric)->name = xasprintf("%s:energy", (*metric)->source);
        }
    }
    struct recorded_metric model = {
        .given = "energy",
        .source = "metrihost",
        .description = "Energy of the domains that count towards the total",
        .unit = "J",
        .value_type = SCOREP_METRIC_VALUE_DOUBLE,
        .base = SCOREP_METRIC_BASE_DECIMAL,
        .is_energy_total = true,
    };
    summing.total = recording_add_stream(recording, SCOPE_HOST, 1);
    summing.total->columns->metric = recording_add_metric(recording, &model);
    const char *lacking = recording_fact(recording, FACT_ENERGY_LACKS);
    if (lacking)
        recording_mark(summing.total->columns, NOTE_PARTIAL, lacking);

    int error = spool_replay(&recording->spool, summing.lanes.items, summing.lanes.count,
                             add_sample, &summing);
    inherit_estimates(&summing);
    array_for_each (domain, &summing.domains)
        inherit_marks(&summing, domain);
    free(summing.domains.items);
    free(summing.lanes.items);
    return error;
}
