#include "counters.h"

#include "direct.h"

/* Each option must be checked: a set whose attach failed goes on to count the caller. */
static int point_at(int set, struct scope scope)
{
    if (scope.kind == SCOPE_TASK) {
        PAPI_option_t inherit = {.inherit = {.eventset = set, .inherit = PAPI_INHERIT_ALL}};
        return PAPI_set_opt(PAPI_INHERIT, &inherit) ?: PAPI_attach(set, scope.id);
    }
    if (scope.kind == SCOPE_CPU) {
        PAPI_option_t all = {.granularity = {.eventset = set, .granularity = PAPI_GRN_SYS}};
        PAPI_option_t cpu = {.cpu = {.eventset = set, .cpu_num = scope.id}};
        return PAPI_set_opt(PAPI_GRANUL, &all) ?: PAPI_set_opt(PAPI_CPU_ATTACH, &cpu);
    }
    return PAPI_OK;
}

static int create_set(int *set, int component, struct scope scope)
{
    *set = PAPI_NULL;
    return PAPI_create_eventset(set)
               ?: PAPI_assign_eventset_component(*set, component)
               ?: point_at(*set, scope)
               ?: scope.multiplexed ? PAPI_set_multiplex(*set) : PAPI_OK;
}

static void destroy_set(int *set)
{
    if (*set == PAPI_NULL)
        return;
    PAPI_cleanup_eventset(*set);
    PAPI_destroy_eventset(set);
}

static int set_preset_domain(int set, const struct event *events, int event_count)
{
    for (int i = 0; i < event_count; i++) {
        PAPI_option_t option = {.domain = {.eventset = set, .domain = events[i].preset_domain}};
        if (events[i].preset_domain)
            return PAPI_set_opt(PAPI_DOMAIN, &option);
    }
    return PAPI_OK;
}

static int add_events(struct counters *counters, const struct event *events, int event_count,
                      int component)
{
    int result = component == CPU_COMPONENT ? set_preset_domain(counters->set, events, event_count)
                                            : PAPI_OK;
    for (int i = 0; i < event_count && !result; i++) {
        if (events[i].component != component)
            continue;
        result = PAPI_add_named_event(counters->set, events[i].papi_name);
        counters->event_index[counters->count++] = i;
    }
    return result;
}

int counters_open(struct counters *counters, const struct event *events, int event_count,
                  int component, struct scope scope)
{
    *counters = (struct counters){.multiplexed = scope.multiplexed};
    descriptors_watch(&counters->descriptors);
    int result = create_set(&counters->set, component, scope)
                     ?: add_events(counters, events, event_count, component)
                     ?: PAPI_start(counters->set);
    if (result)
        destroy_set(&counters->set);
    descriptors_collect(&counters->descriptors);
    if (result == PAPI_ENOEVNT && scope.kind != SCOPE_CALLER)
        return direct_open(counters, events, event_count, scope);
    return result;
}

void counters_close(struct counters *counters)
{
    /* If they are not intact, PAPI would close whatever now has those numbers. */
    if (counters->set == PAPI_NULL || !descriptors_intact(&counters->descriptors)) {
        descriptors_close(&counters->descriptors);
        return;
    }
    PAPI_stop(counters->set, NULL);
    destroy_set(&counters->set);
}

int counters_try(const struct event *events, int event_count, int component)
{
    struct counters counters = {0};
    int result = create_set(&counters.set, component, (struct scope){SCOPE_CALLER})
                     ?: add_events(&counters, events, event_count, component);
    destroy_set(&counters.set);
    return result;
}

int counters_try_scope(struct scope scope)
{
    int set;
    int result = create_set(&set, CPU_COMPONENT, scope);
    destroy_set(&set);
    return result == PAPI_ENOEVNT ? direct_try_scope(scope) : result;
}

int counters_add(struct counters *counters, long long *values)
{
    long long counts[MOST_EVENTS];
    int result = counters->set == PAPI_NULL ? direct_read(counters, counts)
                                            : PAPI_read(counters->set, counts);
    if (result)
        return result;
    /* PAPI then repeats the last counts, and once the task has exited the kernel tells no more. */
    if (counts[0] == counters->first_count && !counters->multiplexed)
        counters->lost_its_place |= descriptors_coverage(&counters->descriptors, false) == 0;
    counters->first_count = counts[0];
    for (int i = 0; i < counters->count; i++)
        values[counters->event_index[i]] += counts[i];
    return PAPI_OK;
}

bool counters_is_first_of_component(const struct event *events, int index)
{
    for (int i = 0; i < index; i++)
        if (events[i].component == events[index].component)
            return false;
    return true;
}
