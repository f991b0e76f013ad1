/* See the kernel's admin-guide/pm/cpufreq and intel_pstate, and power/powercap. */
#include "campaign/knobs.h"

#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include <metrihost/helpers.h>

#include "base/files.h"
#include "common/fail.h"

#define CPUS "/sys/devices/system/cpu/"
#define POLICIES CPUS "cpufreq/policy[0-9]*"
#define NO_TURBO CPUS "intel_pstate/no_turbo"
#define BOOST CPUS "cpufreq/boost"
#define RAPL_ZONES "/sys/class/powercap/intel-rapl:*"

/* A table's frequencies are often no round numbers, and people round them. */
enum { KHZ_TOLERANCE = 5000 };

void knob_writes_free(struct knob_writes *writes)
{
    array_free(&writes->files);
    texts_free(&writes->texts);
}

static void add_in(struct knob_writes *writes, const char *folder, const char *name,
                   const char *text)
{
    facts_add(&writes->files, &writes->texts, texts_format(&writes->texts, "%s/%s", folder, name),
              text);
}

/* Those whose `file` can be read and begins with `prefix`. An offline CPU's gives EBUSY. */
static void find_folders(const char *pattern, const char *file, const char *prefix,
                         struct strings *folders)
{
    CLEANUP(strings_free) struct strings found = {0};
    files_matching(pattern, &found);
    char text[64];
    array_for_each (folder, &found)
        if (metrihost_read_text(text, sizeof text, "%s/%s", *folder, file) >= 0 &&
            text_starts_with(text, prefix))
            strings_add(folders, *folder);
}

static int find_policies(struct strings *policies)
{
    find_folders(POLICIES, "scaling_governor", "", policies);
    return policies->count ? 0
                           : fail(ENOTSUP, "this machine has no cpufreq driver, as is usual in a "
                                           "virtual one; run the campaign on the hardware");
}

static void read_words(const char *folder, const char *name, struct strings *words)
{
    char text[4096];
    if (metrihost_read_text(text, sizeof text, "%s/%s", folder, name) >= 0)
        strings_split(words, text, " \n");
}

static int plan_governor(const char *value, struct knob_writes *writes)
{
    CLEANUP(strings_free) struct strings policies = {0};
    int error = find_policies(&policies);
    array_for_each (policy, &policies) {
        CLEANUP(strings_free) struct strings known = {0};
        read_words(*policy, "scaling_available_governors", &known);
        AUTO_FREE char *list = strings_join(&known, ", ");
        if (known.count && !strings_contain(&known, value))
            return fail(EINVAL, "this machine has no such governor; use one of: %s", list);
        add_in(writes, *policy, "scaling_governor", value);
    }
    return error;
}

/* 1, 0, or -1 if it is neither. */
static int parse_switch(const char *value)
{
    if (text_matches_any_case(value, "@(on|true|yes|1)"))
        return 1;
    return text_matches_any_case(value, "@(off|false|no|0)") ? 0 : -1;
}

static int plan_turbo(const char *value, struct knob_writes *writes)
{
    uint64_t state;
    bool on = parse_switch(value) == 1;
    if (metrihost_read_u64(&state, NO_TURBO) >= 0)
        facts_add(&writes->files, &writes->texts, NO_TURBO, on ? "0" : "1");
    else if (metrihost_read_u64(&state, BOOST) >= 0)
        facts_add(&writes->files, &writes->texts, BOOST, on ? "1" : "0");
    else
        return fail(ENOTSUP, "this machine has no switch for it, neither " NO_TURBO " nor " BOOST);
    return 0;
}

/* A driver with a table takes only those frequencies. Sets *khz to the one that is meant. */
static int fit_frequency(const char *policy, uint64_t *khz)
{
    CLEANUP(strings_free) struct strings table = {0}, choices = {0};
    read_words(policy, "scaling_available_frequencies", &table);
    uint64_t nearest = 0, least = 0, most = UINT64_MAX;
    array_for_each (text, &table) {
        uint64_t step = strtoull(*text, NULL, 10);
        if (llabs((long long)(step - *khz)) < llabs((long long)(nearest - *khz)))
            nearest = step;
        strings_format(&choices, "%gGHz", (double)step / 1e6);
    }
    if (table.count) {
        AUTO_FREE char *list = strings_join(&choices, ", ");
        if (llabs((long long)(nearest - *khz)) > KHZ_TOLERANCE)
            return fail(EINVAL, "%s has no such step; use one of: %s", basename(policy), list);
        *khz = nearest;
        return 0;
    }
    metrihost_read_u64(&least, "%s/cpuinfo_min_freq", policy);
    metrihost_read_u64(&most, "%s/cpuinfo_max_freq", policy);
    if (*khz < least || *khz > most)
        return fail(EINVAL, "%s goes only from %gGHz to %gGHz", basename(policy),
                    (double)least / 1e6, (double)most / 1e6);
    return 0;
}

/* Equal limits pin the frequency under any governor and driver; scaling_setspeed does not. */
static int plan_frequency(const char *value, struct knob_writes *writes)
{
    CLEANUP(strings_free) struct strings policies = {0};
    int error = find_policies(&policies);
    array_for_each (policy, &policies) {
        uint64_t khz = (uint64_t)llround(plan_number_of(value) / 1e3);
        if ((error = fit_frequency(*policy, &khz)))
            break;
        AUTO_FREE char *text = xasprintf("%" PRIu64, khz);
        add_in(writes, *policy, "scaling_min_freq", text);
        add_in(writes, *policy, "scaling_max_freq", text);
    }
    return error;
}

/* Under the long-term limit alone, a run of some seconds would not be capped at all. */
static int plan_power_cap(const char *value, struct knob_writes *writes)
{
    CLEANUP(strings_free) struct strings packages = {0};
    find_folders(RAPL_ZONES, "name", "package-", &packages);
    AUTO_FREE char *microwatts = xasprintf("%.0f", plan_number_of(value) * 1e6);
    size_t before = writes->files.count;
    array_for_each (package, &packages) {
        char name[64];
        int i = 0;
        for (; metrihost_read_text(name, sizeof name, "%s/constraint_%d_name", *package, i) >= 0;
             i++) {
            AUTO_FREE char *file = xasprintf("constraint_%d_power_limit_uw", i);
            if (strcmp(name, "long_term") == 0 || strcmp(name, "short_term") == 0)
                add_in(writes, *package, file, microwatts);
        }
        if (i > 0)
            add_in(writes, *package, "enabled", "1");
    }
    return writes->files.count > before
               ? 0
               : fail(ENOTSUP, "this machine has no RAPL power limits in /sys/class/powercap");
}

/* In the order in which they are set: turbo decides which frequencies there are. */
static const struct knob {
    const char *name;
    int (*plan)(const char *value, struct knob_writes *writes);
    const char *unit, *sample; /* of a number; the files have millionths of `unit` */
    double least, most;        /* in hertz or watts */
} knobs[] = {
    {.name = "governor", .plan = plan_governor},
    {.name = "turbo", .plan = plan_turbo},
    {.name = "frequency",
     .plan = plan_frequency,
     .unit = "GHz",
     .sample = "2.4GHz or 800MHz",
     .least = 1e6,
     .most = 1e11},
    {.name = "power-cap",
     .plan = plan_power_cap,
     .unit = "W",
     .sample = "65W",
     .least = 1,
     .most = 1e4},
};

static const struct knob *knob_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(knobs); i++)
        if (strcmp(knobs[i].name, name) == 0)
            return &knobs[i];
    return NULL;
}

bool knob_exists(const char *name)
{
    return knob_named(name);
}

void knob_names(struct strings *names)
{
    for (size_t i = 0; i < COUNT_OF(knobs); i++)
        strings_add(names, knobs[i].name);
}

int knob_check_value(const char *name, const char *value)
{
    const struct knob *knob = knob_named(name);
    if (knob->plan == plan_turbo && parse_switch(value) < 0)
        return fail(EINVAL, "'%s' is neither on nor off", value);
    if (knob->plan == plan_governor && !text_matches(value, "+([a-z_])"))
        return fail(EINVAL, "'%s' is no governor; write one like performance", value);
    if (!knob->unit)
        return 0;
    double number = plan_number_of(value);
    bool has_unit = fnmatch(knob->plan == plan_frequency ? "*Hz" : "*W", value, FNM_CASEFOLD) == 0;
    if (!has_unit || !(number >= knob->least && number <= knob->most))
        return fail(EINVAL, "'%s' is no %s; write one like %s%s", value, name, knob->sample,
                    strstr(value, "..") ? ", or a range as FIRST..LAST step SIZE" : "");
    return 0;
}

int knob_files_for(const struct configuration *configuration, struct knob_writes *writes)
{
    for (const struct knob *knob = knobs; knob < knobs + COUNT_OF(knobs); knob++) {
        if (!strings_contain(&configuration->knobs, knob->name))
            continue;
        const char *value = facts_text(&configuration->parameters, knob->name);
        int error = knob->plan(value, writes);
        if (error)
            return fail_context(error, "cannot set %s to %s", knob->name, value);
    }
    return 0;
}

bool knob_files_include(const char *path)
{
    static const char *const patterns[] = {NO_TURBO, BOOST,
                                           POLICIES "/scaling_@(governor|min_freq|max_freq)",
                                           RAPL_ZONES "/@(enabled|constraint_?_power_limit_uw)"};
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (fnmatch(patterns[i], path, FNM_PATHNAME | FNM_EXTMATCH) == 0)
            return true;
    return false;
}

char *knob_read(const char *name, const char *value)
{
    const struct knob *knob = knob_named(name);
    CLEANUP(knob_writes_free) struct knob_writes files = {0};
    CLEANUP(strings_free) struct strings shown = {0};
    knob->plan(value, &files);
    array_for_each (file, &files.files) {
        char text[64];
        if (strcmp(basename(file->key), "enabled") == 0 ||
            metrihost_read_text(text, sizeof text, "%s", file->key) < 0)
            continue;
        if (knob->unit)
            snprintf(text, sizeof text, "%g%s", strtod(text, NULL) / 1e6, knob->unit);
        else if (knob->plan == plan_turbo)
            strcpy(text, (*text == '1') == (strcmp(file->key, BOOST) == 0) ? "on" : "off");
        strings_add_once(&shown, text);
    }
    return strings_join(&shown, ", ");
}
