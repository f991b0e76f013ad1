#include "campaign/plan.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/quantity.h"
#include "base/stored_json.h"
#include "campaign/capture.h"
#include "campaign/entry.h"
#include "campaign/statistics.h"
#include "campaign/template.h"
#include "common/clock.h"
#include "common/fail.h"

enum setting_type { COUNT, DURATION, PERCENT, CPU_SHARE, CELSIUS, FLAG, TEXT, LIST };

static const struct setting {
    const char *name;
    enum setting_type type;
    size_t offset;
    uint64_t min, max;
    bool is_stored_only_if_set; /* so that older plans, and their folders' names, stay the same */
} settings[] = {
    {"runs", COUNT, offsetof(struct plan, runs), 1, PLAN_MOST_RUNS},
    {"warmup", COUNT, offsetof(struct plan, warmup), 0, PLAN_MOST_RUNS},
    {"seed", COUNT, offsetof(struct plan, seed), 0, UINT64_MAX},
    {"cooldown", DURATION, offsetof(struct plan, cooldown_ns)},
    {"timeout", DURATION, offsetof(struct plan, timeout_ns)},
    {"idle", DURATION, offsetof(struct plan, idle_ns)},
    {"interval", DURATION, offsetof(struct plan, interval_ns)},
    {"confidence", PERCENT, offsetof(struct plan, confidence)},
    {"events", LIST, offsetof(struct plan, events)},
    {"plugins", LIST, offsetof(struct plan, plugins)},
    {"derive", LIST, offsetof(struct plan, derive)},
    {"sets", LIST, offsetof(struct plan, sets)},
    {"per-thread", FLAG, offsetof(struct plan, per_thread)},
    {"plugin-timeout", DURATION, offsetof(struct plan, plugin_timeout_ns)},
    {"user", TEXT, offsetof(struct plan, user)},
    {"no-energy", FLAG, offsetof(struct plan, no_energy)},
    {"region", TEXT, offsetof(struct plan, region)},
    {"setup", TEXT, offsetof(struct plan, setup)},
    {"teardown", TEXT, offsetof(struct plan, teardown), .is_stored_only_if_set = true},
    {"regions", LIST, offsetof(struct plan, regions), .is_stored_only_if_set = true},
    {"capture", LIST, offsetof(struct plan, captures), .is_stored_only_if_set = true},
    {"warmup-time", DURATION, offsetof(struct plan, warmup_ns), .is_stored_only_if_set = true},
    {"wait-for-quiet", CPU_SHARE, offsetof(struct plan, quiet_cpus), .is_stored_only_if_set = true},
    {"wait-for-cool", CELSIUS, offsetof(struct plan, cool_celsius), .is_stored_only_if_set = true},
    {"wait-limit", DURATION, offsetof(struct plan, wait_limit_ns), .is_stored_only_if_set = true},
    {"server-events", LIST, offsetof(struct plan, server_events), .is_stored_only_if_set = true},
    {"meters", LIST, offsetof(struct plan, meters), .is_stored_only_if_set = true},
    {"energy-from", LIST, offsetof(struct plan, energy_from), .is_stored_only_if_set = true},
    {"markers", FLAG, offsetof(struct plan, markers), .is_stored_only_if_set = true},
    {"stacks", TEXT, offsetof(struct plan, stacks), .is_stored_only_if_set = true},
    {"ready-timeout", DURATION, offsetof(struct plan, ready_timeout_ns),
     .is_stored_only_if_set = true},
};

struct plan plan_new(void)
{
    struct random random = random_stream(clock_read(CLOCK_REALTIME), (uint64_t)getpid());
    return (struct plan){.runs = 30,
                         .warmup = 1,
                         .seed = random_below(&random, 1000000000),
                         .idle_ns = NS_PER_S,
                         .interval_ns = 100 * NS_PER_MS,
                         .confidence = 0.95};
}

void configuration_free(struct configuration *configuration)
{
    free(configuration->parameters.items);
    strings_free(&configuration->words);
    strings_free(&configuration->environment);
    strings_free(&configuration->knobs);
}

void plan_free(struct plan *plan)
{
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        if (settings[i].type == LIST)
            strings_free((void *)((char *)plan + settings[i].offset));
    array_for_each (configuration, &plan->configurations)
        configuration_free(configuration);
    free(plan->configurations.items);
    array_for_each (stage, &plan->stages)
        free(stage->members.items);
    free(plan->stages.items);
    strings_free(&plan->programs);
    texts_free(&plan->texts);
    *plan = (struct plan){0};
}

void plan_setting_names(struct strings *names)
{
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        strings_add(names, settings[i].name);
}

static const struct setting *setting_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        if (strcmp(settings[i].name, name) == 0)
            return &settings[i];
    return NULL;
}

bool plan_has_setting(const char *name)
{
    return setting_named(name);
}

bool plan_setting_is_list(const char *name)
{
    return setting_named(name)->type == LIST || strcmp(name, "region") == 0;
}

static int parse_confidence(const char *text, double *confidence)
{
    char *end;
    double number = strtod(text, &end);
    end += strspn(end, " ");
    bool is_percent = *end == '%';
    *confidence = is_percent || number > 1 ? number / 100 : number;
    if (end[is_percent] || !(*confidence >= 0.5 && *confidence < 0.999995))
        return fail(EINVAL, "'%s' is no level from 50%% to 99.999%%; write one like 95%%", text);
    return 0;
}

static int parse_flag(const char *text, bool *flag)
{
    *flag = text_matches_any_case(text, "@(true|yes|on)");
    if (*flag || text_matches_any_case(text, "@(false|no|off)"))
        return 0;
    return fail(EINVAL, "'%s' is neither true nor false", text);
}

static bool means_none(const char *text)
{
    return text_matches_any_case(text, "@(none|null|~|no|off|false|never|unlimited)");
}

/* Also 1e3, but not 1.000 or 1,000, which are one to some people and a thousand to others. */
static int parse_amount(const char *text, const struct setting *setting, uint64_t *count)
{
    if (means_none(text) && setting->offset == offsetof(struct plan, warmup))
        text = "0";
    if (!text_matches(text, "+([0-9])?(.+([0-9]))[eE]?(+)+([0-9])"))
        return parse_count(text, setting->min, setting->max, count);
    AUTO_FREE char *digits = xasprintf("%.15g", strtod(text, NULL));
    return parse_count(digits, setting->min, setting->max, count);
}

/* The results write "Energy" with a capital, and people copy it. */
static void lower_energy(char *list)
{
    while (*(list += strspn(list, ", "))) {
        size_t length = strcspn(list, ", ");
        if (length == strlen("energy") && strncasecmp(list, "energy", length) == 0)
            memcpy(list, "energy", length); // NOLINT(bugprone-not-null-terminated-result)
        list += length;
    }
}

static int parse_cpu_share(const char *text, double *cpus)
{
    char *end;
    *cpus = strtod(text, &end) / 100;
    if (!means_none(text) &&
        (strcmp(end + strspn(end, " "), "%") != 0 || !(*cpus > 0 && *cpus < 1e4)))
        return fail(EINVAL, "'%s' is no share of one CPU; write one like 10%%", text);
    return 0;
}

static int parse_celsius(const char *text, double *celsius)
{
    char *end;
    *celsius = strtod(text, &end);
    bool has_unit = text_matches_any_case(end, "*( )?(?(\u00b0|deg)C)");
    if (!means_none(text) && (!has_unit || !(*celsius > 0 && *celsius < 120)))
        return fail(EINVAL, "'%s' is no temperature in degrees Celsius; write one like 50C", text);
    return 0;
}

static int add_region(struct plan *plan, const char *name)
{
    /* A region's energy comes from the timeline, and its neighbours' leaks in by one interval. */
    if (!plan->interval_given)
        plan->interval_ns = 10 * NS_PER_MS;
    if (!plan->region && !plan->regions.count) {
        plan->region = texts_keep(&plan->texts, name);
        return 0;
    }
    if (plan->region)
        strings_add(&plan->regions, plan->region);
    plan->region = NULL;
    if (strings_contain(&plan->regions, name))
        return fail(EINVAL, "'%s' is given twice; remove one", name);
    strings_add(&plan->regions, name);
    return 0;
}

static int add_capture(struct plan *plan, const char *definition)
{
    enum { MOST_CAPTURES = 32 };
    if (plan->captures.count == MOST_CAPTURES)
        return fail(E2BIG, "there are over %d; capture fewer", MOST_CAPTURES);
    strings_add(&plan->captures, definition);
    CLEANUP(captures_free) struct captures captures = {0};
    return captures_parse(&captures, &plan->captures);
}

/* `run` judges the rate. */
static int set_stacks(struct plan *plan, const char *text)
{
    bool wanted = true, is_rate = isdigit((unsigned char)*text);
    int error = is_rate ? 0 : parse_flag(text, &wanted);
    plan->stacks = wanted ? texts_keep(&plan->texts, is_rate ? text : "true") : NULL;
    return error;
}

int plan_set(struct plan *plan, const char *name, const char *text)
{
    const struct setting *setting = setting_named(name);
    void *field = (char *)plan + setting->offset;
    plan->seed_given |= field == &plan->seed;
    plan->interval_given |= field == &plan->interval_ns;
    plan->plugin_timeout_given |= field == &plan->plugin_timeout_ns;
    if (field == &plan->region || field == &plan->regions)
        return add_region(plan, text);
    if (field == &plan->stacks)
        return set_stacks(plan, text);
    if (field == &plan->captures)
        return add_capture(plan, text);
    if (field == &plan->warmup && text_matches(text, "[0-9]*@(:*|[a-df-z]*)"))
        return parse_duration(text, &plan->warmup_ns);
    switch (setting->type) {
    case COUNT:
        return parse_amount(text, setting, field);
    case DURATION:
        return parse_duration(means_none(text) ? "0" : text, field);
    case PERCENT:
        return parse_confidence(text, field);
    case CPU_SHARE:
        return parse_cpu_share(text, field);
    case CELSIUS:
        return parse_celsius(text, field);
    case FLAG:
        return parse_flag(text, field);
    case TEXT:
        *(const char **)field = texts_keep(&plan->texts, text);
        break;
    case LIST:
        if (field == &plan->plugins || field == &plan->sets)
            text = texts_take(&plan->texts, template_expand_tilde(text));
        strings_add(field, text);
        if (field == &plan->events)
            lower_energy(*array_last(&plan->events));
        break;
    }
    return 0;
}

/* A script can read the environment, or start a program that does. */
static bool idles_alike(const struct configuration *a, const struct configuration *b)
{
    if (!text_equals(a->prepare, b->prepare) || !text_equals(a->launcher, b->launcher))
        return false;
    array_for_each (knob, &a->knobs)
        if (!text_equals(facts_text(&a->parameters, *knob), facts_text(&b->parameters, *knob)))
            return false;
    if (!a->prepare && !a->launcher)
        return true;
    bool alike = a->environment.count == b->environment.count;
    for (size_t i = 0; alike && i < a->environment.count; i++)
        alike = strcmp(a->environment.items[i], b->environment.items[i]) == 0;
    return alike;
}

void plan_group_by_idle(struct plan *plan)
{
    array_for_each (configuration, &plan->configurations) {
        configuration->idle_group = 0;
        while (!idles_alike(configuration, &plan->configurations.items[configuration->idle_group]))
            configuration->idle_group++;
    }
}

bool plan_has_one_idle_group(const struct plan *plan)
{
    array_for_each (configuration, &plan->configurations)
        if (configuration->idle_group)
            return false;
    return true;
}

bool plan_chooses_metrics(const struct plan *plan)
{
    return plan->events.count || plan->plugins.count || plan->sets.count;
}

size_t plan_total_runs(const struct plan *plan)
{
    size_t runs = 0;
    array_for_each (stage, &plan->stages)
        runs += stage->blocks * stage->members.count;
    return runs;
}

size_t plan_comparisons(const struct plan *plan)
{
    size_t count = 0;
    for (size_t i = 0; i < plan->configurations.count; i++)
        count += plan->configurations.items[i].baseline != i;
    return count;
}

struct configuration *plan_find(const struct plan *plan, const char *name)
{
    array_for_each (configuration, &plan->configurations)
        if (name && text_equals(configuration->name, name))
            return configuration;
    return NULL;
}

bool plan_defines(const struct strings *definitions, const char *name)
{
    array_for_each (text, definitions) {
        const char *rest = *text;
        if (text_skip(&rest, name) && *rest && strchr(" [:=", *rest))
            return true;
    }
    return false;
}

void plan_parameter_names(const struct plan *plan, struct strings *names)
{
    array_for_each (configuration, &plan->configurations)
        array_for_each (parameter, &configuration->parameters)
            strings_add_once(names, parameter->key);
}

double plan_number_of(const char *text)
{
    static const struct {
        const char *unit;
        double scale;
    } units[] = {{"", 1}, {"Hz", 1}, {"kHz", 1e3}, {"MHz", 1e6}, {"GHz", 1e9}, {"W", 1}};
    char *unit;
    text = or_empty(text);
    double number = strtod(text, &unit);
    for (size_t i = 0; unit > text && isfinite(number) && i < COUNT_OF(units); i++)
        if (strcasecmp(unit + strspn(unit, " "), units[i].unit) == 0)
            return number * units[i].scale;
    return NAN;
}

static void encode_setting(struct json_writer *json, const struct plan *plan,
                           const struct setting *setting)
{
    const void *field = (const char *)plan + setting->offset;
    bool always = !setting->is_stored_only_if_set;
    switch (setting->type) {
    case COUNT:
        json_write_integer(json, setting->name, *(const uint64_t *)field);
        break;
    case DURATION:
        if (always || *(const uint64_t *)field)
            json_write_rounded(json, setting->name, (double)*(const uint64_t *)field / NS_PER_S);
        break;
    case PERCENT:
    case CPU_SHARE:
    case CELSIUS:
        if (always || *(const double *)field > 0)
            json_write_rounded(json, setting->name, *(const double *)field);
        break;
    case FLAG:
        if (always || *(const bool *)field)
            json_write_bool(json, setting->name, *(const bool *)field);
        break;
    case TEXT:
        if (always || *(char *const *)field)
            json_write_text(json, setting->name, *(char *const *)field);
        break;
    case LIST:
        if (always || ((const struct strings *)field)->count)
            json_write_strings(json, setting->name, field);
        break;
    }
}

static void encode_configuration(struct json_writer *json,
                                 const struct configuration *configuration)
{
    json_begin_object(json, NULL);
    json_write_text(json, "command", configuration->command);
    json_write_text(json, "name", configuration->name);
    facts_encode(json, "parameters", &configuration->parameters);
    json_write_integer(json, "baseline", configuration->baseline);
    json_write_strings(json, "words", &configuration->words);
    json_write_strings(json, "environment", &configuration->environment);
    json_write_text(json, "prepare", configuration->prepare);
    json_write_text(json, "cleanup", configuration->cleanup);
    json_write_text(json, "launcher", configuration->launcher);
    if (configuration->server) {
        json_write_text(json, "server", configuration->server);
        if (configuration->port)
            json_write_integer(json, "ready", configuration->port);
        else
            json_write_text(json, "ready", configuration->ready);
    }
    if (configuration->knobs.count)
        json_write_strings(json, "machine", &configuration->knobs);
    json_end_object(json);
}

/* Those of a plan that was neither extended nor reordered follow from the rest. */
static bool has_own_stages(const struct plan *plan)
{
    array_for_each (stage, &plan->stages)
        for (size_t i = 0; i < stage->members.count; i++)
            if (stage->members.items[i] != i)
                return true;
    return plan->stages.count > 1;
}

static void encode_stages(struct json_writer *json, const struct plan *plan)
{
    json_begin_array(json, "stages");
    array_for_each (stage, &plan->stages) {
        json_begin_object(json, NULL);
        json_write_integer(json, "blocks", stage->blocks);
        json_begin_array(json, "configurations");
        array_for_each (member, &stage->members)
            json_write_integer(json, NULL, *member);
        json_end_array(json);
        json_end_object(json);
    }
    json_end_array(json);
}

void plan_encode(struct json_writer *json, const struct plan *plan, enum drawn_seed seed)
{
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        bool is_drawn = settings[i].offset == offsetof(struct plan, seed) && !plan->seed_given;
        if (!is_drawn || seed == SEED_AS_NUMBER)
            encode_setting(json, plan, &settings[i]);
        else if (seed == SEED_AS_NULL)
            json_write_null(json, settings[i].name);
    }
    json_begin_array(json, "configurations");
    array_for_each (configuration, &plan->configurations)
        encode_configuration(json, configuration);
    json_end_array(json);
    if (has_own_stages(plan))
        encode_stages(json, plan);
}

static bool decode_configuration(struct json_object *json, struct texts **texts,
                                 struct configuration *configuration)
{
    struct json_object *parameters = stored_json_member(json, "parameters");
    configuration->name = texts_keep(texts, stored_json_text(json, "name"));
    configuration->command = texts_keep(texts, stored_json_text(json, "command"));
    configuration->baseline = stored_json_count(json, "baseline");
    configuration->prepare = texts_keep(texts, stored_json_text(json, "prepare"));
    configuration->launcher = texts_keep(texts, stored_json_text(json, "launcher"));
    stored_json_strings(json, "environment", &configuration->environment);
    stored_json_strings(json, "machine", &configuration->knobs);
    facts_decode(parameters, &configuration->parameters, texts);
    return configuration->name && configuration->command && parameters;
}

static bool decode_stage(struct json_object *json, struct plan *plan)
{
    struct json_object *members = stored_json_member(json, "configurations");
    size_t count = plan->configurations.count;
    AUTO_FREE bool *is_member = xcalloc(count, sizeof *is_member);
    struct plan_stage *stage = array_push(&plan->stages);
    stage->blocks = stored_json_count(json, "blocks");
    if (!stage->blocks || stage->blocks > PLAN_MOST_RUNS)
        return false;
    plan->blocks += stage->blocks;
    for (size_t i = 0; i < stored_json_length(members); i++) {
        size_t member = stored_json_count(stored_json_at(members, i), NULL);
        if (member >= count || is_member[member])
            return false;
        is_member[member] = true;
        *array_push(&stage->members) = member;
    }
    return stage->members.count > 0;
}

int plan_decode(struct json_object *json, struct plan *plan)
{
    struct json_object *list = stored_json_member(json, "configurations");
    size_t count = stored_json_length(list);
    plan->runs = stored_json_count(json, "runs");
    plan->seed = stored_json_count(json, "seed");
    plan->confidence = stored_json_number(json, "confidence");
    plan->region = texts_keep(&plan->texts, stored_json_text(json, "region"));
    stored_json_strings(json, "regions", &plan->regions);
    stored_json_strings(json, "capture", &plan->captures);
    stored_json_strings(json, "derive", &plan->derive);
    bool sound = count > 0 && count <= PLAN_MOST_CONFIGURATIONS && plan->runs > 0 &&
                 plan->runs <= PLAN_MOST_RUNS / count && plan->confidence > 0 &&
                 plan->confidence < 1;
    for (size_t i = 0; sound && i < count; i++) {
        struct configuration *configuration = array_push(&plan->configurations);
        sound = decode_configuration(stored_json_at(list, i), &plan->texts, configuration) &&
                configuration->baseline < count;
    }
    struct json_object *stages = stored_json_member(json, "stages");
    for (size_t i = 0; sound && i < stored_json_length(stages); i++)
        sound = decode_stage(stored_json_at(stages, i), plan);
    if (!sound || order_complete(plan))
        return fail(EINVAL, "the plan is damaged; restore it from a copy");
    plan_group_by_idle(plan);
    return 0;
}
