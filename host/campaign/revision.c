#include "campaign/results.h"

#include <errno.h>
#include <string.h>

#include "campaign/matrix.h"
#include "campaign/outcome.h"
#include "common/fail.h"

char *revision_name_without(const struct configuration *configuration, const char *parameter)
{
    char *name = xasprintf(" %s ", configuration->name);
    array_for_each (own, &configuration->parameters) {
        AUTO_FREE char *word = xasprintf(" %s=%s ", own->key, own->value);
        char *at = strstr(name, word);
        if (at && (!parameter || strcmp(own->key, parameter) == 0))
            memmove(at + 1, at + strlen(word), strlen(at + strlen(word)) + 1);
    }
    size_t length = strlen(name) > 2 ? strlen(name) - 2 : 0;
    memmove(name, name + 1, length);
    name[length] = '\0';
    return name;
}

static bool has_command(const struct configuration *configuration, const char *name)
{
    AUTO_FREE char *own = revision_name_without(configuration, NULL);
    return strcmp(own, name) == 0;
}

/* Whether `a` agrees with `b` in each parameter that both have, but for the one given. */
static bool is_alike(const struct configuration *a, const struct configuration *b,
                     const char *but_for)
{
    array_for_each (own, &a->parameters) {
        const char *other = facts_text(&b->parameters, own->key);
        if (other && strcmp(own->key, but_for) != 0 && strcmp(other, own->value) != 0)
            return false;
    }
    return true;
}

/* The baseline of `own` by a command's name or PARAMETER=VALUE, or NULL if it has none. */
static const struct configuration *find_baseline(const struct plan *plan,
                                                 const struct configuration *own, const char *asked)
{
    const char *equals = strchrnul(asked, '=');
    AUTO_FREE char *parameter = xstrndup(asked, (size_t)(equals - asked));
    AUTO_FREE char *command = revision_name_without(own, NULL);
    array_for_each (other, &plan->configurations) {
        const char *value = *equals ? facts_text(&other->parameters, parameter) : NULL;
        if (value ? strcmp(value, equals + 1) == 0 && is_alike(own, other, parameter) &&
                        has_command(other, command)
                  : is_alike(own, other, "") && has_command(other, asked))
            return other;
    }
    return NULL;
}

static int change_baseline(struct plan *plan, const char *asked)
{
    CLEANUP(strings_free) struct strings names = {0};
    const struct configuration *one = plan_find(plan, asked);
    bool found = false;
    array_for_each (own, &plan->configurations) {
        strings_add(&names, own->name);
        const struct configuration *baseline = one ? one : find_baseline(plan, own, asked);
        found |= baseline != NULL;
        own->baseline = (size_t)((baseline ? baseline : own) - plan->configurations.items);
    }
    return found ? 0 : matrix_refuse_unknown("baseline", asked, &names);
}

int revision_change_plan(const struct revision *revision, struct plan *plan)
{
    if (revision->region)
        plan->region = texts_keep(&plan->texts, revision->region);
    array_for_each (formula, &revision->derive)
        strings_add_once(&plan->derive, *formula);
    return revision->baseline ? change_baseline(plan, revision->baseline) : 0;
}

/* What the command printed is not in the trace, so it stays. */
int revision_take_region(const char *folder, const struct plan *plan, struct log_entry *run)
{
    if (!run->trace)
        return fail(ENOENT, "run %ju of %s has no trace, which a region needs",
                    (uintmax_t)run->number, folder);
    AUTO_FREE char *path = xasprintf("%s/%s", folder, run->trace);
    CLEANUP(summary_free) struct summary *summary = NULL;
    int error = summary_read(path, &(struct summary_options){.region = plan->region}, &summary);
    if (error) {
        entry_exclude(run, RUN_INVALID, "%s", fail_message());
        return 0;
    }
    const struct run_value *energy = entry_value(run, VALUE_ENERGY);
    struct outcome_rules rules = {.always_partial = energy && energy->quality.partial};
    if (!energy)
        summary->energy.measured = summary->energy.valid = false;
    else if (!energy_total(summary))
        meter_adopt(summary);
    size_t kept = 0;
    array_for_each (value, &run->values)
        if (plan_defines(&plan->captures, value->name))
            run->values.items[kept++] = *value;
    run->values.count = kept;
    outcome_add(run, summary, rules);
    return 0;
}
