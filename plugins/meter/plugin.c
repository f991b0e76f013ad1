/* Any meter that prints its readings. See metrihost-meter(7). */
#include "plugin.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ENERGY_TOKEN "energy"

/* How long the run waits for the meters' first readings. */
static const uint64_t START_PATIENCE_NS = 3 * SECOND_NS;

struct meter_counter {
    struct meter *meter;
    enum track_output output;
};

static struct meter_state {
    const struct metrihost_host *host; /* NULL under another */
    uint64_t interval_ns;
    struct meter **meters;
    size_t meter_count;
    struct meter_counter *counters;
    size_t counter_count;
    bool has_started, has_begun, has_ended;
} state;

static void connect_host(const struct metrihost_host *host, const struct metrihost_target *target)
{
    state.host = host;
    state.interval_ns = target->interval_ns;
}

static int32_t initialize(void)
{
    return state.host
               ? 0
               : metrihost_option_duration("metrihost_meter", "INTERVAL", &state.interval_ns);
}

static bool has_output(const struct meter *meter, enum track_output output)
{
    return meter->spec.unit.kind != (output == TRACK_LEVEL ? METER_ENERGY : METER_LEVEL);
}

struct output_name {
    char text[METER_WORD_SIZE + sizeof METER_ENERGY_SUFFIX];
};

static struct output_name name_of(const struct meter *meter, enum track_output output)
{
    struct output_name name;
    bool is_integral = output == TRACK_JOULES && meter->spec.unit.kind == METER_POWER;
    snprintf(name.text, sizeof name.text, "%s%s", meter->spec.name,
             is_integral ? METER_ENERGY_SUFFIX : "");
    return name;
}

static void add_properties(SCOREP_Metric_Plugin_MetricProperties **properties,
                           const struct meter *meter)
{
    for (enum track_output output = TRACK_LEVEL; output <= TRACK_JOULES; output++) {
        struct output_name name = name_of(meter, output);
        bool is_level = output == TRACK_LEVEL;
        struct metrihost_metric metric = {
            .name = name.text,
            .description = is_level ? "A meter's readings" : "Energy, from a meter",
            .unit = is_level ? lasting_text(meter_spec_unit(&meter->spec)) : "J",
            .mode =
                is_level ? SCOREP_METRIC_MODE_ABSOLUTE_POINT : SCOREP_METRIC_MODE_ACCUMULATED_START,
            .value_type = SCOREP_METRIC_VALUE_DOUBLE,
        };
        if (has_output(meter, output))
            offer_metric(properties, &metric);
    }
}

static struct meter *add_meter(const char *token)
{
    struct meter *meter = meter_new(token);
    if (!meter)
        return NULL;
    int error = 0;
    for (size_t i = 0; i < state.meter_count; i++)
        if (strcmp(state.meters[i]->spec.name, meter->spec.name) == 0)
            error = metrihost_fail("two meters have this name; give each its own");
    struct meter **slot = error ? NULL : APPEND(state.meters, state.meter_count);
    if (slot)
        return *slot = meter;
    meter_free(meter);
    return NULL;
}

/* `energy` means the meters of power and energy that were named before it. */
static SCOREP_Metric_Plugin_MetricProperties *get_event_info(char *token)
{
    SCOREP_Metric_Plugin_MetricProperties *properties = metrihost_properties_new();
    metrihost_fail_clear();
    for (size_t i = 0; strcmp(token, ENERGY_TOKEN) == 0 && i < state.meter_count; i++)
        if (state.host && has_output(state.meters[i], TRACK_JOULES))
            add_properties(&properties, state.meters[i]);
    /* A PMU's terms have '=' too, but only after a '/'. */
    bool is_ours = strchr(token, '=') && token[strcspn(token, ":/=")] == ':';
    const struct meter *meter = is_ours ? add_meter(token) : NULL;
    if (meter)
        add_properties(&properties, meter);
    else if (!state.host)
        metrihost_print_refusal("metrihost_meter", token);
    return properties;
}

static int32_t add_counter(char *name)
{
    for (size_t i = 0; i < state.meter_count; i++) {
        struct meter *meter = state.meters[i];
        for (enum track_output output = TRACK_LEVEL; output <= TRACK_JOULES; output++) {
            if (!has_output(meter, output) || strcmp(name_of(meter, output).text, name) != 0)
                continue;
            struct meter_counter *counter = APPEND(state.counters, state.counter_count);
            if (!counter)
                return -1;
            *counter = (struct meter_counter){.meter = meter, .output = output};
            return (int32_t)state.counter_count - 1;
        }
    }
    return metrihost_fail("'%s' is no metric that get_event_info gave", name);
}

static uint32_t describe(int32_t id)
{
    return METRIHOST_TRAIT_HOST |
           (state.counters[id].output == TRACK_JOULES ? METRIHOST_TRAIT_ENERGY : 0);
}

static void put(void *context, enum track_output output, uint64_t time, double value)
{
    struct meter *meter = context;
    meter->lost_samples |= metrihost_buffer_add(&meter->samples[output], host_clock_at(time),
                                                metrihost_double_bits(value)) != 0;
}

/* A lone meter of energy is the total on a machine that has no other. */
static void offer_stand_in(void)
{
    const struct meter *found = NULL;
    size_t count = 0;
    for (size_t i = 0; i < state.meter_count; i++) {
        if (has_output(state.meters[i], TRACK_JOULES)) {
            found = state.meters[i];
            count++;
        }
    }
    if (count == 1 && state.host)
        state.host->fact(state.host, "meter.stand_in", name_of(found, TRACK_JOULES).text);
}

static int start(void)
{
    state.has_started = true;
    for (size_t i = 0; i < state.meter_count; i++) {
        state.meters[i]->track.put = put;
        if (meter_start(state.meters[i], state.interval_ns))
            return -1;
    }
    uint64_t deadline_ns = monotonic_now() + START_PATIENCE_NS;
    int error = 0;
    for (size_t i = 0; i < state.meter_count; i++) {
        struct meter *meter = state.meters[i];
        meter_await(meter, deadline_ns);
        pthread_mutex_lock(&meter->lock);
        if (meter->is_hopeless)
            error = metrihost_fail("%s: %s", meter->spec.name, meter->trouble);
        pthread_mutex_unlock(&meter->lock);
    }
    offer_stand_in();
    return error;
}

static void begin(void)
{
    if (!state.has_started && start() != 0)
        fprintf(stderr, "metrihost_meter: %s\n", metrihost_explain());
    state.has_begun = true;
    uint64_t begin_ns = host_clock_begin();
    for (size_t i = 0; i < state.meter_count; i++) {
        pthread_mutex_lock(&state.meters[i]->lock);
        state.meters[i]->track.begin = begin_ns;
        pthread_mutex_unlock(&state.meters[i]->lock);
    }
}

static void tell(const struct meter *meter, enum metrihost_severity severity, const char *text)
{
    char told[METER_WORD_SIZE + TRACK_REASON_SIZE + 2];
    snprintf(told, sizeof told, "%s: %s", meter->spec.name, text);
    if (state.host)
        state.host->problem(state.host, severity, told);
    else
        fprintf(stderr, "metrihost_meter: %s\n", told);
}

static void mark(const struct meter *meter, enum metrihost_mark kind, const char *reason)
{
    if (reason[0] && !state.host && kind != METRIHOST_MARK_ESTIMATE)
        tell(meter, METRIHOST_WARNING, reason);
    for (size_t id = 0; reason[0] && state.host && id < state.counter_count; id++)
        if (state.counters[id].meter == meter &&
            (kind != METRIHOST_MARK_ESTIMATE || state.counters[id].output == TRACK_JOULES))
            state.host->mark(state.host, (int32_t)id, kind, reason);
}

static void tell_of_lines(const struct meter *meter, bool has_stopped)
{
    char text[TRACK_REASON_SIZE];
    if (meter->track.impossible) {
        snprintf(text, sizeof text, "impossible readings are left out: %" PRIu64,
                 meter->track.impossible);
        tell(meter, METRIHOST_WARNING, text);
    }
    if (has_stopped && meter->stray_line[0] && !meter->trouble[0])
        tell(meter, METRIHOST_WARNING, meter->stray_line);
    if (meter->reader.other_label[0]) {
        snprintf(text, sizeof text, "it read the lines '%s' and not '%s'; choose with %s:%s@WORDS",
                 meter->reader.label, meter->reader.other_label, meter->spec.name,
                 meter->spec.typed_unit);
        tell(meter, METRIHOST_NOTE, text);
    }
}

static void end_meter(struct meter *meter)
{
    struct track_marks marks;
    pthread_mutex_lock(&meter->lock);
    meter->has_ended = true;
    meter->track.end = monotonic_now();
    track_finish(&meter->track, meter->trouble[0] ? meter->trouble : NULL, &marks);
    mark(meter, METRIHOST_MARK_ESTIMATE, marks.estimate);
    mark(meter, METRIHOST_MARK_PARTIAL, marks.partial);
    mark(meter, METRIHOST_MARK_PARTIAL, meter->lost_samples ? "out of memory for samples" : "");
    mark(meter, METRIHOST_MARK_INVALID, marks.invalid);
    tell_of_lines(meter, marks.partial[0] || marks.invalid[0]);
    pthread_mutex_unlock(&meter->lock);
}

static void synchronize(bool is_responsible, SCOREP_MetricSynchronizationMode mode)
{
    if (mode != SCOREP_METRIC_SYNCHRONIZATION_MODE_END) {
        if (!state.has_begun && state.counter_count)
            begin();
    } else if (state.has_begun && !state.has_ended) {
        state.has_ended = true;
        for (size_t i = 0; i < state.meter_count; i++)
            end_meter(state.meters[i]);
    }
}

static uint64_t get_all_values(int32_t id, SCOREP_MetricTimeValuePair **samples)
{
    const struct meter_counter *counter = &state.counters[id];
    return metrihost_buffer_take(&counter->meter->samples[counter->output], samples);
}

/* Not at END: the dying commands' children would be taken for the measured command's orphans. */
static void finalize(void)
{
    for (size_t i = 0; i < state.meter_count; i++)
        meter_free(state.meters[i]);
    free(state.meters);
    free(state.counters);
    state = (struct meter_state){0};
}

SCOREP_METRIC_PLUGIN_ENTRY(metrihost_meter)
{
    return (SCOREP_Metric_Plugin_Info){
        .plugin_version = SCOREP_METRIC_PLUGIN_VERSION,
        .run_per = SCOREP_METRIC_PER_HOST,
        .sync = SCOREP_METRIC_ASYNC,
        .initialize = initialize,
        .finalize = finalize,
        .get_event_info = get_event_info,
        .add_counter = add_counter,
        .set_clock_function = host_clock_set,
        .get_all_values = get_all_values,
        .synchronize = synchronize,
    };
}

METRIHOST_EXTENSION_ENTRY(metrihost_meter)
{
    static const struct metrihost_extension extension = {
        .size = sizeof extension,
        .flags = METRIHOST_PLUGIN_DRAIN_EARLY,
        .shared_token = ENERGY_TOKEN,
        .connect = connect_host,
        .explain = metrihost_explain,
        .describe = describe,
        .start = start,
    };
    return &extension;
}
