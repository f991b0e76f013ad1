#include "record/meters.h"

#include <errno.h>
#include <string.h>

#include "../plugins/meter/spec.h"
#include "common/fail.h"
#include "model/energy_choice.h"
#include "record/bundled.h"
#include "record/selection.h"
#include "record/session.h"

int meters_add(struct selection *selection, const char *argument)
{
    struct meter_spec spec;
    size_t length = strcspn(argument, "=");
    const char *fault = meter_spec_parse(&spec, argument, length);
    if (!argument[length])
        fault = "write NAME:UNIT=exec:COMMAND, NAME:UNIT=file:PATH or NAME:UNIT=serial:DEVICE";
    if (fault)
        return fail(EINVAL, "--meter '%s': %s", argument, fault);
    strings_add_once(&selection->meters, argument);
    return 0;
}

int meters_add_energy_from(struct strings *names, const char *list)
{
    size_t before = names->count;
    strings_split(names, list, ", ");
    if (names->count == before || strings_contain(names, "energy"))
        return fail(EINVAL, "--energy-from takes the names of meters, domains or sensors, such as "
                            "wall or package-0,gpu0");
    return 0;
}

static bool names_a_meter(const struct selection *selection, const char *name)
{
    array_for_each (meter, &selection->meters) {
        AUTO_FREE char *joules =
            xasprintf("%.*s" METER_ENERGY_SUFFIX, (int)strcspn(*meter, ":"), *meter);
        if (energy_choice_names(name, joules))
            return true;
    }
    return false;
}

void meters_select(struct selection *selection)
{
    selection->adds_to_defaults = selection_has_defaults(selection);
    /* Before the others, so that the plugin knows them when it is asked for `energy`. */
    for (size_t i = selection->meters.count; i-- > 0;) {
        const char *token = selection->meters.items[i];
        array_push(&selection->events);
        struct event_request *events = selection->events.items;
        memmove(events + 1, events, (selection->events.count - 1) * sizeof *events);
        *events = (struct event_request){.token = xstrdup(token),
                                         .label = xstrndup(token, strcspn(token, ":")),
                                         .source = bundled_find("meter", strlen("meter"))};
    }
    /* Nothing tells a foreign plugin's name from a slip, so beside one, -e must name the parts. */
    array_for_each (name, &selection->energy_from)
        if (!selection->plugins.count && !names_a_meter(selection, *name))
            selection_add_events(selection, *name);
}

int meters_prepare(struct session *session)
{
    const struct selection *selection = &session->options->selection;
    bool is_chosen = selection->energy_from.count > 0, covers = session_covers(session, SCOPE_HOST);
    array_for_each (name, &selection->energy_from) {
        bool is_measured = !covers;
        array_for_each (metric, &session->metric_names)
            is_measured |= energy_choice_names(*name, *metric);
        if (!is_measured)
            return fail(ENOENT, "--energy-from: the run has no metric '%s'; add it with -e", *name);
    }
    AUTO_FREE char *list = strings_join(&selection->energy_from, ",");
    if (is_chosen && covers)
        channel_fact(&session->channel, FACT_ENERGY_FROM, list);
    if (is_chosen || selection->meters.count)
        strings_add_once(&session->metric_names, "energy");
    return 0;
}
