/* A folder's plan may grow by runs and by configurations. Any other change would spoil its runs. */
#include "campaign/plan.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/stored_json.h"
#include "common/fail.h"

/* Keys that may differ, or are checked by other means. How long to wait changes no run. */
#define FREE_IN_PLAN "@(runs|stages|configurations|programs|wait-limit|ready-timeout)"
#define FREE_IN_CONFIGURATION "@(name|baseline)"

static char *text_of(struct json_object *value)
{
    char *text;
    struct json_writer json = {.stream = xopen_memstream(&text, NULL)};
    stored_json_write(&json, NULL, value);
    fclose(json.stream);
    return text;
}

static int check_member(const char *key, struct json_object *before, struct json_object *now)
{
    AUTO_FREE char *old = text_of(stored_json_member(before, key));
    AUTO_FREE char *new = text_of(stored_json_member(now, key));
    if (strcmp(old, new) == 0)
        return 0;
    return fail(EEXIST, "%s was %.200s, and is now %.200s", key,
                strcmp(old, "null") ? old : "not set", strcmp(new, "null") ? new : "not set");
}

/* Those that `listed` has, but for the keys that match the pattern. */
static int check_listed(struct json_object *listed, struct json_object *before,
                        struct json_object *now, const char *but)
{
    const char *key;
    int error = 0;
    for (size_t i = 0; !error && (key = stored_json_key_at(listed, i)); i++)
        error = text_matches(key, but) ? 0 : check_member(key, before, now);
    return error;
}

static int check_members(struct json_object *before, struct json_object *now, const char *but)
{
    int error = check_listed(now, before, now, but);
    return error ? error : check_listed(before, before, now, but);
}

/*
 * Finds a stored configuration in the plan. A second command gives the first one's configurations
 * longer names, so one that is otherwise the same gets its old name back, which the log has.
 */
static int find_again(struct json_object *stored, struct json_object *candidates, struct plan *plan,
                      const bool *is_taken, size_t *index)
{
    const char *name = stored_json_text(stored, "name");
    const struct configuration *namesake = plan_find(plan, name);
    *index = namesake ? (size_t)(namesake - plan->configurations.items) : 0;
    if (namesake && !is_taken[*index]) {
        int error =
            check_members(stored, stored_json_at(candidates, *index), FREE_IN_CONFIGURATION);
        return error ? fail_context(error, "for '%s'", name) : 0;
    }
    for (*index = 0; *index < plan->configurations.count; ++*index) {
        if (!is_taken[*index] &&
            !check_members(stored, stored_json_at(candidates, *index), FREE_IN_CONFIGURATION)) {
            plan->configurations.items[*index].name = texts_keep(&plan->texts, name);
            return 0;
        }
    }
    return fail(EEXIST, "it had '%s', which is now missing", name);
}

/* Sets where each of the stored configurations is now. */
static int match_configurations(const struct plan *stored, struct json_object *before,
                                struct plan *plan, struct json_object *now, size_t *places)
{
    AUTO_FREE bool *is_taken = xcalloc(plan->configurations.count, sizeof *is_taken);
    for (size_t i = 0; i < stored->configurations.count; i++) {
        int error = find_again(stored_json_at(before, i), now, plan, is_taken, &places[i]);
        if (error)
            return error;
        is_taken[places[i]] = true;
    }
    for (size_t i = 0; i < stored->configurations.count; i++) {
        const struct configuration *old = &stored->configurations.items[i];
        size_t baseline = plan->configurations.items[places[i]].baseline;
        if (baseline != places[old->baseline] && old->baseline != i)
            return fail(EEXIST, "the baseline of '%s' was '%s', and is now '%s'", old->name,
                        stored->configurations.items[old->baseline].name,
                        plan->configurations.items[baseline].name);
    }
    return 0;
}

int plan_grow_from(struct plan *plan, struct json_object *now, struct json_object *before)
{
    CLEANUP(plan_free) struct plan stored = {0};
    int error = plan_decode(before, &stored);
    if (error)
        return error;
    if (plan->runs < stored.runs)
        return fail(EEXIST, "runs was %" PRIu64 ", and is now %" PRIu64, stored.runs, plan->runs);
    AUTO_FREE size_t *places = xcalloc(stored.configurations.count, sizeof *places);
    error = check_members(before, now, FREE_IN_PLAN);
    if (!error)
        error = match_configurations(&stored, stored_json_member(before, "configurations"), plan,
                                     stored_json_member(now, "configurations"), places);
    struct json_object *programs = stored_json_member(before, "programs");
    if (!error)
        error = check_listed(programs, programs, stored_json_member(now, "programs"), "");
    if (error)
        return error;

    array_for_each (stage, &stored.stages)
        array_for_each (member, &stage->members)
            *member = places[*member];
    struct plan_stages fresh = plan->stages;
    plan->stages = stored.stages;
    plan->blocks = stored.blocks;
    stored.stages = fresh;
    return order_complete(plan);
}
