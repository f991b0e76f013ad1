
#include <fnmatch.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "internal.h"

enum { NAMES_SIZE = 2048 };

static const struct sensor_quantity TOTAL = ENERGY_QUANTITY(
    ENERGY_TOKEN, "Energy of the machine: the sum of the domains that count nothing twice",
    SHAPE_COUNTER, 0);

struct catalog catalog;

void catalog_connect(const struct metrihost_host *host, const struct metrihost_target *target)
{
    catalog.host = host;
    catalog.target = target;
}

const struct metrihost_target *catalog_target(void)
{
    static const struct metrihost_target self = {.size = sizeof self};
    return catalog.target ? catalog.target : &self;
}

void catalog_finalize(void)
{
    for (struct sensor *sensor = catalog.first, *next; sensor; sensor = next) {
        next = sensor->next;
        sensor_free(sensor);
    }
    free(catalog.counters);
    catalog = (struct catalog){0};
}

size_t catalog_disown_busy_sensors(void)
{
    size_t count = 0;
    for (struct sensor **link = &catalog.first; *link;) {
        count += (*link)->in_call;
        if ((*link)->in_call)
            *link = (*link)->next;
        else
            link = &(*link)->next;
    }
    return count;
}

struct sensor *catalog_add(struct sensor *sensor)
{
    if (!sensor) {
        catalog.lacks_memory = true;
        return NULL;
    }
    *(catalog.last ? &catalog.last->next : &catalog.first) = sensor;
    return catalog.last = sensor;
}

struct sensor *catalog_find(const char *name)
{
    catalog_for_each (sensor)
        if (strcmp(sensor->name, name) == 0)
            return sensor;
    return NULL;
}

static bool is_total(const char *token)
{
    return strcmp(token, ENERGY_TOKEN) == 0;
}

static bool token_means(const char *token, const struct sensor *sensor)
{
    if (is_total(token))
        return sensor->role != ROLE_NONE;
    return strcmp(token, sensor->quantity->kind) == 0 || fnmatch(token, sensor->name, 0) == 0 ||
           strcmp(token, sensor->alias) == 0;
}

static bool is_meant_by_token(const struct sensor *sensor, const void *token)
{
    return token_means(token, sensor);
}

/* Other people's GPUs and a battery are worth showing alone, but not as another host's one sum. */
static bool serves(const char *token, const struct sensor *sensor)
{
    if (is_total(token) && sensor->role == ROLE_APART)
        return (sensor->identity[0] || sensor->covers_machine) && catalog.host;
    return token_means(token, sensor);
}

bool catalog_lacks_hardware(void)
{
    return catalog.lacks_hardware;
}

/* If not, leaves the reason for `explain`, or none if the token is another plugin's. */
static bool can_measure(const char *token)
{
    catalog.lacks_hardware = false;
    catalog.provider->discover(token);
    if (catalog.provider->has_slow_devices)
        devices_probe(is_meant_by_token, token);
    const struct sensor *refused = NULL;
    catalog_for_each (sensor) {
        if (!serves(token, sensor))
            continue;
        if (sensor_probe(sensor) && !catalog.lacks_memory)
            return true;
        if (!refused && !(is_total(token) && sensor->role == ROLE_APART))
            refused = sensor;
    }
    metrihost_fail_clear();
    if (catalog.lacks_memory)
        out_of_memory();
    else if (refused)
        metrihost_fail("%s", refused->why_not);
    else
        catalog.provider->explain_absence(token);
    return false;
}

static int add_property(SCOREP_Metric_Plugin_MetricProperties **properties, const char *name,
                        const struct sensor_quantity *quantity)
{
    bool level = quantity->shape == SHAPE_LEVEL;
    struct metrihost_metric metric = {
        .name = name,
        .description = quantity->description,
        .unit = quantity->unit,
        .mode = level ? SCOREP_METRIC_MODE_ABSOLUTE_POINT : SCOREP_METRIC_MODE_ACCUMULATED_START,
        .value_type = level ? SCOREP_METRIC_VALUE_INT64 : SCOREP_METRIC_VALUE_UINT64,
        .exponent = quantity->exponent,
    };
    return metrihost_properties_add(properties, &metric);
}

static int add_properties(SCOREP_Metric_Plugin_MetricProperties **properties, const char *token)
{
    if (is_total(token) && !catalog.host)
        return add_property(properties, token, &TOTAL);
    int error = 0;
    catalog_for_each (sensor) {
        if (error || !token_means(token, sensor))
            continue;
        if (sensor_probe(sensor))
            error = add_property(properties, sensor->name, sensor->quantity);
        else if (catalog.host && !is_total(token))
            catalog.host->problem(catalog.host, METRIHOST_NOTE, sensor->why_not);
    }
    return error;
}

static bool in_total(const struct sensor *sensor)
{
    return catalog.total_asked && sensor->role == ROLE_IN_TOTAL;
}

static void append_name(char *names, size_t size, const struct sensor *sensor)
{
    size_t length = strlen(names);
    snprintf(names + length, size - length, "%s%s", length ? ", " : "", sensor->name);
}

/* Each domain is whole, so it is the total that is partial. */
static void report_lack(void)
{
    char names[NAMES_SIZE] = "", reason[NAMES_SIZE + REASON_SIZE + 32];
    const struct sensor *refused = NULL;
    catalog_for_each (sensor) {
        if (in_total(sensor) && !sensor_probe(sensor)) {
            append_name(names, sizeof names, sensor);
            refused = refused ? refused : sensor;
        }
    }
    if (!refused)
        return;
    snprintf(reason, sizeof reason, "the total lacks %s: %s", names, refused->why_not);
    if (catalog.host)
        catalog.host->fact(catalog.host, "energy.lacks", reason);
    else
        catalog_mark(NULL, METRIHOST_MARK_PARTIAL, "%s", reason);
}

SCOREP_Metric_Plugin_MetricProperties *catalog_get_event_info(char *token)
{
    SCOREP_Metric_Plugin_MetricProperties *properties = metrihost_properties_new();
    if (can_measure(token)) {
        catalog.total_asked |= is_total(token);
        catalog.lacks_memory = add_properties(&properties, token) != 0;
        if (is_total(token))
            report_lack();
    } else if (!catalog.host) {
        metrihost_print_refusal(catalog.provider->name, token);
    }
    return properties;
}

int32_t catalog_add_counter(char *name)
{
    struct sensor *added = catalog_find(name);
    if (added ? !sensor_probe(added) : !is_total(name) || !catalog.total_asked)
        return metrihost_fail("'%s' is no metric that get_event_info gave", name);
    struct sensor **counters =
        catalog.lacks_memory
            ? NULL
            : reallocarray(catalog.counters, catalog.counter_count + 1, sizeof *counters);
    if (!counters)
        return out_of_memory();

    catalog_for_each (sensor)
        sensor->active |= added ? sensor == added : in_total(sensor) && sensor_probe(sensor);
    catalog.counters = counters;
    counters[catalog.counter_count] = added;
    return catalog.counter_count++;
}

static uint32_t traits_of(const struct sensor *sensor)
{
    return METRIHOST_TRAIT_HOST | (sensor_is_energy(sensor) ? METRIHOST_TRAIT_ENERGY : 0) |
           (in_total(sensor) ? METRIHOST_TRAIT_IN_TOTAL : 0) |
           (sensor->may_be_dead ? METRIHOST_TRAIT_MAY_BE_DEAD : 0);
}

uint32_t catalog_describe(int32_t id)
{
    return traits_of(catalog.counters[id]);
}

const char *catalog_identify(const char *metric, uint32_t *traits)
{
    const struct sensor *sensor = catalog_find(metric);
    if (!sensor || !sensor->identity[0])
        return NULL;
    *traits = traits_of(sensor);
    return sensor->identity;
}

bool catalog_counter_needs(int32_t id, const struct sensor *sensor)
{
    const struct sensor *own = catalog.counters[id];
    return own ? own == sensor : sensor->active && in_total(sensor);
}

bool catalog_value(int32_t id, uint64_t *value)
{
    if (catalog.counters[id]) {
        *value = catalog.counters[id]->value;
        return catalog.counters[id]->fresh;
    }
    bool fresh = true;
    *value = 0;
    catalog_for_each (sensor) {
        if (catalog_counter_needs(id, sensor)) {
            fresh &= sensor->fresh;
            *value += sensor->value;
        }
    }
    return fresh;
}

bool catalog_is_invalid(int32_t id)
{
    catalog_for_each (sensor)
        if (catalog_counter_needs(id, sensor) && sensor->invalid)
            return true;
    return false;
}

uint64_t catalog_period_ns(void)
{
    uint64_t period_ns = SECOND_NS;
    catalog_for_each (sensor)
        if (sensor->active)
            period_ns = MIN(period_ns, sensor_period_ns(sensor));
    return period_ns;
}

static void list_one(const struct metrihost_lister *lister, const char *name,
                     const struct sensor_quantity *quantity, const char *why_not)
{
    lister->add(lister, &(struct metrihost_listing){.size = sizeof(struct metrihost_listing),
                                                    .name = name,
                                                    .description = quantity->description,
                                                    .unit = quantity->unit,
                                                    .why_not = why_not});
}

static bool is_wanted_in_list(const struct sensor *sensor, const void *context)
{
    const struct metrihost_lister *lister = context;
    return lister->wanted(lister, sensor->name);
}

void catalog_list(const struct metrihost_lister *lister)
{
    if (lister->wanted(lister, ENERGY_TOKEN)) {
        bool measurable = can_measure(ENERGY_TOKEN);
        if (measurable || metrihost_explain())
            list_one(lister, ENERGY_TOKEN, &TOTAL, measurable ? NULL : metrihost_explain());
    }
    catalog.provider->discover("*");
    if (catalog.provider->has_slow_devices)
        devices_probe(is_wanted_in_list, lister);
    catalog_for_each (sensor)
        if (lister->wanted(lister, sensor->name))
            list_one(lister, sensor->name, sensor->quantity,
                     sensor_probe(sensor) ? NULL : sensor->why_not);
    for (const char *const *token = catalog.provider->usual_tokens; *token; token++)
        if (lister->wanted(lister, *token) && !can_measure(*token))
            list_one(lister, *token, &(struct sensor_quantity){.description = "", .unit = ""},
                     metrihost_explain());
}

void catalog_fact(const char *key, const char *value)
{
    char full_key[NAME_SIZE];
    snprintf(full_key, sizeof full_key, "%s.%s", catalog.provider->name + strlen("metrihost_"),
             key);
    if (catalog.host)
        catalog.host->fact(catalog.host, full_key, value);
}

void catalog_mark(const struct sensor *sensor, enum metrihost_mark mark, const char *format, ...)
{
    static const char *const WORDS[] = {[METRIHOST_MARK_ESTIMATE] = "an estimate",
                                        [METRIHOST_MARK_PARTIAL] = "partial",
                                        [METRIHOST_MARK_INVALID] = "invalid"};
    char reason[REASON_SIZE + NAMES_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    if (!catalog.host)
        fprintf(stderr, "%s: %s is %s: %s\n", catalog.provider->name,
                sensor ? sensor->name : ENERGY_TOKEN, WORDS[mark], reason);
    for (int32_t id = 0; catalog.host && id < catalog.counter_count; id++)
        if (catalog.counters[id] == sensor)
            catalog.host->mark(catalog.host, id, mark, reason);
}

void catalog_warn(const char *format, ...)
{
    char text[REASON_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (catalog.host)
        catalog.host->problem(catalog.host, METRIHOST_WARNING, text);
    else
        fprintf(stderr, "%s: %s\n", catalog.provider->name, text);
}

void catalog_report_faults(void)
{
    catalog_for_each (sensor) {
        if (sensor->invalid && !sensor->fault_reported) {
            sensor->fault_reported = true;
            catalog_mark(sensor, METRIHOST_MARK_INVALID, "%s", sensor->fault);
        }
    }
}

static void report_total(void)
{
    char held[NAMES_SIZE] = "", left_out[NAMES_SIZE] = "";
    catalog_for_each (sensor) {
        if (in_total(sensor) && sensor->active)
            append_name(held, sizeof held, sensor);
        else if (sensor->role != ROLE_NONE)
            append_name(left_out, sizeof left_out, sensor);
    }
    catalog_fact("in_total", held);
    if (left_out[0])
        catalog_fact("left_out", left_out);
}

void catalog_report_caveats(void)
{
    catalog_for_each (sensor) {
        if (!sensor->active)
            continue;
        if (sensor->covers_machine && catalog.total_asked)
            catalog_fact("stand_in", sensor->name);
        if (sensor->quantity->shape == SHAPE_INTEGRAL && !sensor->caveat)
            catalog_mark(sensor, METRIHOST_MARK_ESTIMATE, "integrated from power readings");
        if (sensor->caveat && sensor->caveat_mark == METRIHOST_MARK_INVALID)
            sensor_invalidate(sensor, "%s", sensor->caveat);
        else if (sensor->caveat)
            catalog_mark(sensor, sensor->caveat_mark, "%s", sensor->caveat);
    }
    catalog_report_faults();
    if (catalog.total_asked)
        report_total();
}
