#include "catalog.h"

#include <fnmatch.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include <metrihost/helpers.h>

#include "device.h"

enum { NAMES_SIZE = 2048 };

static const struct quantity TOTAL = ENERGY_QUANTITY(
    ENERGY_TOKEN, "Energy of the machine: the sum of the domains that count nothing twice",
    SHAPE_COUNTER, 0);

static struct catalog {
    const struct provider *provider;
    const struct metrihost_host *host;
    const struct metrihost_target *target;
    struct channel *first, *last;
    struct channel **counters;
    int32_t counter_count;
    bool total_asked, out_of_memory, lacks_hardware;
} catalog;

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

bool catalog_is_connected(void)
{
    return catalog.host;
}

void catalog_initialize(const struct provider *provider)
{
    catalog.provider = provider;
}

void catalog_finalize(void)
{
    for (struct channel *channel = catalog.first, *next; channel; channel = next) {
        next = channel->next;
        channel_free(channel);
    }
    free(catalog.counters);
    catalog = (struct catalog){0};
}

size_t catalog_disown_busy_channels(void)
{
    size_t count = 0;
    for (struct channel **link = &catalog.first; *link;) {
        count += (*link)->in_call;
        if ((*link)->in_call)
            *link = (*link)->next;
        else
            link = &(*link)->next;
    }
    return count;
}

void catalog_add(struct channel *channel)
{
    if (!channel) {
        catalog.out_of_memory = true;
        return;
    }
    *(catalog.last ? &catalog.last->next : &catalog.first) = channel;
    catalog.last = channel;
}

struct channel *catalog_channels(void)
{
    return catalog.first;
}

struct channel *catalog_find(const char *name)
{
    catalog_for_each (channel)
        if (strcmp(channel->name, name) == 0)
            return channel;
    return NULL;
}

static bool is_total(const char *token)
{
    return strcmp(token, ENERGY_TOKEN) == 0;
}

static bool token_means(const char *token, const struct channel *channel)
{
    if (is_total(token))
        return channel->share != SHARE_NONE;
    return strcmp(token, channel->quantity->kind) == 0 || fnmatch(token, channel->name, 0) == 0 ||
           strcmp(token, channel->alias) == 0;
}

static bool is_meant_by_token(const struct channel *channel, const void *token)
{
    return token_means(token, channel);
}

/* Other people's GPUs are worth showing even alone, but not as another host's one sum. */
static bool serves(const char *token, const struct channel *channel)
{
    if (is_total(token) && channel->share == SHARE_APART)
        return channel->identity[0] && catalog.host;
    return token_means(token, channel);
}

void catalog_fail_unavailable(const char *format, ...)
{
    char reason[REASON_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    metrihost_fail("unavailable: %s", reason);
    catalog.lacks_hardware = true;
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
    const struct channel *refused = NULL;
    catalog_for_each (channel) {
        if (!serves(token, channel))
            continue;
        if (channel_probe(channel) && !catalog.out_of_memory)
            return true;
        if (!refused && !(is_total(token) && channel->share == SHARE_APART))
            refused = channel;
    }
    metrihost_fail_clear();
    if (catalog.out_of_memory)
        metrihost_fail("out of memory");
    else if (refused)
        metrihost_fail("%s", refused->why_not);
    else
        catalog.provider->explain_absence(token);
    return false;
}

static int add_property(SCOREP_Metric_Plugin_MetricProperties **properties, const char *name,
                        const struct quantity *quantity)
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
    catalog_for_each (channel) {
        if (error || !token_means(token, channel))
            continue;
        if (channel_probe(channel))
            error = add_property(properties, channel->name, channel->quantity);
        else if (catalog.host && !is_total(token))
            catalog.host->problem(catalog.host, METRIHOST_NOTE, channel->why_not);
    }
    return error;
}

static bool in_total(const struct channel *channel)
{
    return catalog.total_asked && channel->share == SHARE_IN_TOTAL;
}

static void append_name(char *names, size_t size, const struct channel *channel)
{
    size_t length = strlen(names);
    snprintf(names + length, size - length, "%s%s", length ? ", " : "", channel->name);
}

/* Each domain is whole, so it is the total that is partial. */
static void report_lack(void)
{
    char names[NAMES_SIZE] = "", reason[NAMES_SIZE + REASON_SIZE + 32];
    const struct channel *refused = NULL;
    catalog_for_each (channel) {
        if (in_total(channel) && !channel_probe(channel)) {
            append_name(names, sizeof names, channel);
            refused = refused ? refused : channel;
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
        catalog.out_of_memory = add_properties(&properties, token) != 0;
        if (is_total(token))
            report_lack();
    } else if (!catalog.host) {
        char plugin[NAME_SIZE];
        snprintf(plugin, sizeof plugin, "metrihost_%s", catalog.provider->name);
        metrihost_print_refusal(plugin, token);
    }
    return properties;
}

int32_t catalog_add_counter(char *name)
{
    struct channel *added = catalog_find(name);
    if (added ? !channel_probe(added) : !is_total(name) || !catalog.total_asked)
        return metrihost_fail("'%s' is no metric that get_event_info gave", name);
    struct channel **counters =
        catalog.out_of_memory
            ? NULL
            : reallocarray(catalog.counters, catalog.counter_count + 1, sizeof *counters);
    if (!counters)
        return metrihost_fail("out of memory");

    catalog_for_each (channel)
        channel->active |= added ? channel == added : in_total(channel) && channel_probe(channel);
    catalog.counters = counters;
    counters[catalog.counter_count] = added;
    return catalog.counter_count++;
}

int32_t catalog_counter_count(void)
{
    return catalog.counter_count;
}

struct channel *catalog_counter(int32_t id)
{
    return catalog.counters[id];
}

static uint32_t traits_of(const struct channel *channel)
{
    return METRIHOST_TRAIT_HOST | (channel_is_energy(channel) ? METRIHOST_TRAIT_ENERGY : 0) |
           (in_total(channel) ? METRIHOST_TRAIT_IN_TOTAL : 0) |
           (channel->may_be_dead ? METRIHOST_TRAIT_MAY_BE_DEAD : 0);
}

uint32_t catalog_describe(int32_t id)
{
    return traits_of(catalog.counters[id]);
}

const char *catalog_identify(const char *metric, uint32_t *traits)
{
    const struct channel *channel = catalog_find(metric);
    if (!channel || !channel->identity[0])
        return NULL;
    *traits = traits_of(channel);
    return channel->identity;
}

bool catalog_counter_needs(int32_t id, const struct channel *channel)
{
    const struct channel *own = catalog.counters[id];
    return own ? own == channel : channel->active && in_total(channel);
}

bool catalog_value(int32_t id, uint64_t *value)
{
    if (catalog.counters[id]) {
        *value = catalog.counters[id]->value;
        return catalog.counters[id]->fresh;
    }
    bool fresh = true;
    *value = 0;
    catalog_for_each (channel) {
        if (catalog_counter_needs(id, channel)) {
            fresh &= channel->fresh;
            *value += channel->value;
        }
    }
    return fresh;
}

bool catalog_is_invalid(int32_t id)
{
    catalog_for_each (channel)
        if (catalog_counter_needs(id, channel) && channel->invalid)
            return true;
    return false;
}

uint64_t catalog_period_ns(void)
{
    uint64_t period_ns = SECOND_NS;
    catalog_for_each (channel)
        if (channel->active)
            period_ns = MIN(period_ns, channel_period_ns(channel));
    return period_ns;
}

static void list_one(const struct metrihost_lister *lister, const char *name,
                     const struct quantity *quantity, const char *why_not)
{
    lister->add(lister,
                &(struct metrihost_listing){sizeof(struct metrihost_listing), name,
                                            quantity->description, quantity->unit, why_not});
}

static bool is_wanted_in_list(const struct channel *channel, const void *context)
{
    const struct metrihost_lister *lister = context;
    return lister->wanted(lister, channel->name);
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
    catalog_for_each (channel)
        if (lister->wanted(lister, channel->name))
            list_one(lister, channel->name, channel->quantity,
                     channel_probe(channel) ? NULL : channel->why_not);
    for (const char *const *token = catalog.provider->usual_tokens; *token; token++)
        if (lister->wanted(lister, *token) && !can_measure(*token))
            list_one(lister, *token, &(struct quantity){.description = "", .unit = ""},
                     metrihost_explain());
}

void catalog_fact(const char *key, const char *value)
{
    char full_key[NAME_SIZE];
    snprintf(full_key, sizeof full_key, "%s.%s", catalog.provider->name, key);
    if (catalog.host)
        catalog.host->fact(catalog.host, full_key, value);
}

void catalog_mark(const struct channel *channel, enum metrihost_mark mark, const char *format, ...)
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
        fprintf(stderr, "metrihost_%s: %s is %s: %s\n", catalog.provider->name,
                channel ? channel->name : ENERGY_TOKEN, WORDS[mark], reason);
    for (int32_t id = 0; catalog.host && id < catalog.counter_count; id++)
        if (catalog.counters[id] == channel)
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
        fprintf(stderr, "metrihost_%s: %s\n", catalog.provider->name, text);
}

void catalog_report_faults(void)
{
    catalog_for_each (channel) {
        if (channel->invalid && !channel->fault_reported) {
            channel->fault_reported = true;
            catalog_mark(channel, METRIHOST_MARK_INVALID, "%s", channel->fault);
        }
    }
}

static void report_total(void)
{
    char held[NAMES_SIZE] = "", left_out[NAMES_SIZE] = "";
    catalog_for_each (channel) {
        if (in_total(channel) && channel->active)
            append_name(held, sizeof held, channel);
        else if (channel->share != SHARE_NONE)
            append_name(left_out, sizeof left_out, channel);
    }
    catalog_fact("in_total", held);
    if (left_out[0])
        catalog_fact("left_out", left_out);
}

void catalog_report_caveats(void)
{
    catalog_for_each (channel) {
        if (!channel->active)
            continue;
        if (channel->quantity->shape == SHAPE_INTEGRAL)
            catalog_mark(channel, METRIHOST_MARK_ESTIMATE, "integrated from power readings");
        if (channel->caveat && channel->caveat_mark == METRIHOST_MARK_INVALID)
            channel_invalidate(channel, "%s", channel->caveat);
        else if (channel->caveat)
            catalog_mark(channel, channel->caveat_mark, "%s", channel->caveat);
    }
    catalog_report_faults();
    if (catalog.total_asked)
        report_total();
}
