#include "list.h"

#include "event.h"

static void add(const struct metrihost_lister *lister, const char *token, const struct event *event,
                const char *why_not)
{
    struct metrihost_metric metric = event_metric(event);
    lister->add(lister, &(struct metrihost_listing){.size = sizeof(struct metrihost_listing),
                                                    .name = token,
                                                    .description = metric.description,
                                                    .unit = metric.unit,
                                                    .why_not = why_not});
}

static void add_if_it_opens(const struct metrihost_lister *lister, const char *token)
{
    struct event event;
    if (lister->wanted(lister, token) && event_resolve(&event, token) == EVENT_OPENS)
        add(lister, token, &event, NULL);
}

static void add_code(const struct metrihost_lister *lister, int code)
{
    PAPI_event_info_t info;
    /* The perf plugin lists tracepoints, and each takes tens of milliseconds to close. */
    if (PAPI_get_event_info(code, &info) == PAPI_OK &&
        (IS_PRESET(code) || !event_is_tracepoint(info.symbol)))
        add_if_it_opens(lister, info.symbol);
}

static void list_component(const struct metrihost_lister *lister, int component)
{
    int code = PAPI_NATIVE_MASK;
    for (int step = PAPI_ENUM_FIRST; !PAPI_enum_cmp_event(&code, step, component);
         step = PAPI_ENUM_EVENTS)
        add_code(lister, code);
}

void list_events(const struct metrihost_lister *lister)
{
    /* One line says why, where no preset can be counted. */
    static const char plainest[] = "PAPI_TOT_INS";
    struct event event;
    if (lister->wanted(lister, plainest) && event_resolve(&event, plainest) == EVENT_REFUSED)
        add(lister, plainest, &event, metrihost_explain());
    if (library_enter())
        return;

    int code = PAPI_PRESET_MASK;
    for (int step = PAPI_ENUM_FIRST; !PAPI_enum_event(&code, step); step = PAPI_ENUM_EVENTS)
        add_code(lister, code);

    if (lister->depth == METRIHOST_LIST_COMMON) {
        add_if_it_opens(lister, "perf::TASK-CLOCK");
        add_if_it_opens(lister, "perf::PAGE-FAULTS");
        return;
    }
    for (int component = 0; component < PAPI_num_components(); component++)
        list_component(lister, component);
}
