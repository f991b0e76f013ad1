#include "event.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct event *events_add(struct events *events, const char *name)
{
    char *copy = strdup(name);
    struct event *event = copy ? APPEND(events->items, events->count) : NULL;
    if (!event) {
        free(copy);
        out_of_memory();
        return NULL;
    }
    *event = (struct event){.name = copy, .description = "", .unit = "#"};
    return event;
}

struct encoding *event_add_encoding(struct event *event, const struct pmu *pmu)
{
    struct encoding *encoding = APPEND(event->encodings, event->encoding_count);
    if (encoding) {
        encoding->pmu = pmu;
        encoding->attr.type = pmu ? pmu->type : 0;
    }
    return encoding;
}

void events_truncate(struct events *events, size_t count)
{
    while (events->count > count) {
        struct event *event = &events->items[--events->count];
        free(event->name);
        free(event->encodings);
    }
    if (count == 0) {
        free(events->items);
        events->items = NULL;
    }
}

int event_extend_name(struct event *event, const char *suffix)
{
    char *name;
    if (asprintf(&name, "%s%s", event->name, suffix) < 0)
        return out_of_memory();
    free(event->name);
    event->name = name;
    return 0;
}

bool event_is_machine_wide(const struct event *event)
{
    return pmu_is(event->encodings[0].pmu, PMU_UNCORE);
}

bool event_misses_cores(const struct event *event)
{
    return pmu_is(event->encodings[0].pmu, PMU_HYBRID) &&
           event->encoding_count < pmu_cores()->count;
}

bool event_is_software(const struct event *event)
{
    return encoding_is_software(&event->encodings[0]);
}

bool encoding_is_software(const struct encoding *encoding)
{
    return encoding->attr.type == PERF_TYPE_SOFTWARE || encoding->attr.type == PERF_TYPE_TRACEPOINT;
}

bool event_is_cpu_time(const struct event *event)
{
    const struct perf_event_attr *attr = &event->encodings[0].attr;
    return attr->type == PERF_TYPE_SOFTWARE &&
           (attr->config == PERF_COUNT_SW_TASK_CLOCK || attr->config == PERF_COUNT_SW_CPU_CLOCK);
}
