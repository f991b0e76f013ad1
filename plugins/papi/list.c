#include "plugin.h"

#include <stdio.h>
#include <string.h>

static void probe(const struct metrihost_lister *lister, const char *token, bool explain_refusal)
{
    struct papi_event event;
    enum event_result result =
        lister->wanted(lister, token) ? event_resolve(&event, token) : EVENT_UNKNOWN;
    if (result == EVENT_UNKNOWN || (result == EVENT_REFUSED && !explain_refusal))
        return;
    struct metrihost_metric metric = event_metric(&event);
    struct metrihost_listing listing = {
        .size = sizeof listing,
        .name = token,
        .description = metric.description,
        .unit = metric.unit,
        .why_not = result == EVENT_REFUSED ? metrihost_explain() : NULL,
    };
    lister->add(lister, &listing);
}

static void list_presets(const struct metrihost_lister *lister)
{
    int code = PAPI_PRESET_MASK;
    for (int step = PAPI_ENUM_FIRST; !PAPI_enum_event(&code, step); step = PAPI_ENUM_EVENTS) {
        char name[PAPI_MAX_STR_LEN];
        /* In the short list, one preset says why none can be counted. */
        if (PAPI_event_code_to_name(code, name) == PAPI_OK)
            probe(lister, name, lister->depth == METRIHOST_LIST_ALL || code == PAPI_TOT_INS);
    }
}

static void list_component(const struct metrihost_lister *lister, int component)
{
    int code = PAPI_NATIVE_MASK;
    for (int step = PAPI_ENUM_FIRST; !PAPI_enum_cmp_event(&code, step, component);
         step = PAPI_ENUM_EVENTS) {
        PAPI_event_info_t info;
        /* The perf plugin lists tracepoints, and each takes tens of milliseconds to close. */
        if (PAPI_get_event_info(code, &info) != PAPI_OK || event_is_tracepoint(info.symbol))
            continue;
        /* PAPI leaves out the table's name where it takes it for the CPU's. */
        bool bare = component == CPU_COMPONENT && stand_in_used() && !strstr(info.symbol, "::");
        char name[sizeof "perf::" + sizeof info.symbol];
        snprintf(name, sizeof name, "%s%s", bare ? "perf::" : "", info.symbol);
        probe(lister, name, false);
    }
}

void list_events(const struct metrihost_lister *lister)
{
    if (library_enter()) {
        probe(lister, "PAPI_TOT_INS", true);
        return;
    }
    list_presets(lister);
    if (lister->depth == METRIHOST_LIST_COMMON) {
        probe(lister, "perf::TASK-CLOCK", false);
        probe(lister, "perf::PAGE-FAULTS", false);
        return;
    }
    for (int component = 0; component < PAPI_num_components(); component++)
        list_component(lister, component);
}
