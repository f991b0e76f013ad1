#include "plugin.h"

/* Each option must be checked: a set whose attach failed goes on to count the caller. */
static int point_at(int set, struct attachment where)
{
    if (where.kind == ATTACH_TASK) {
        PAPI_option_t inherit = {.inherit = {.eventset = set, .inherit = PAPI_INHERIT_ALL}};
        int result = PAPI_set_opt(PAPI_INHERIT, &inherit);
        return result ? result : PAPI_attach(set, where.id);
    }
    if (where.kind == ATTACH_CPU) {
        PAPI_option_t all = {.granularity = {.eventset = set, .granularity = PAPI_GRN_SYS}};
        PAPI_option_t cpu = {.cpu = {.eventset = set, .cpu_num = where.id}};
        int result = PAPI_set_opt(PAPI_GRANUL, &all);
        return result ? result : PAPI_set_opt(PAPI_CPU_ATTACH, &cpu);
    }
    return PAPI_OK;
}

static int create_set(int *set, int component, struct attachment where)
{
    *set = PAPI_NULL;
    int result = PAPI_create_eventset(set);
    if (!result)
        result = PAPI_assign_eventset_component(*set, component);
    if (!result)
        result = point_at(*set, where);
    if (!result && where.multiplexed)
        result = PAPI_set_multiplex(*set);
    return result;
}

static void destroy_set(int *set)
{
    if (*set == PAPI_NULL)
        return;
    PAPI_cleanup_eventset(*set);
    PAPI_destroy_eventset(set);
}

static int set_preset_domain(int set, const struct papi_event *events, int event_count)
{
    for (int i = 0; i < event_count; i++) {
        PAPI_option_t option = {.domain = {.eventset = set, .domain = events[i].preset_domain}};
        if (events[i].preset_domain)
            return PAPI_set_opt(PAPI_DOMAIN, &option);
    }
    return PAPI_OK;
}

static int create_filled_set(struct event_set *event_set, const struct papi_event *events,
                             int event_count, int component, struct attachment where)
{
    int result = create_set(&event_set->set, component, where);
    if (!result && component == CPU_COMPONENT)
        result = set_preset_domain(event_set->set, events, event_count);
    for (int i = 0; i < event_count && !result; i++) {
        if (events[i].component != component)
            continue;
        result = PAPI_add_named_event(event_set->set, events[i].papi_name);
        event_set->event_index[event_set->count++] = i;
    }
    return result;
}

int event_set_open(struct event_set *event_set, const struct papi_event *events, int event_count,
                   int component, struct attachment where)
{
    *event_set = (struct event_set){.multiplexed = where.multiplexed};
    descriptors_watch(&event_set->descriptors);
    int result = create_filled_set(event_set, events, event_count, component, where);
    if (!result)
        result = PAPI_start(event_set->set);
    if (result)
        destroy_set(&event_set->set);
    descriptors_collect(&event_set->descriptors);
    if (result == PAPI_ENOEVNT && where.kind != ATTACH_CALLER)
        return direct_open(event_set, events, event_count, where);
    return result;
}

void event_set_close(struct event_set *event_set)
{
    /* If they are not intact, PAPI would close whatever now has those numbers. */
    if (event_set->set == PAPI_NULL || !descriptors_intact(&event_set->descriptors)) {
        descriptors_close(&event_set->descriptors);
        return;
    }
    PAPI_stop(event_set->set, NULL);
    destroy_set(&event_set->set);
}

int event_set_try(const struct papi_event *events, int event_count, int component)
{
    struct event_set event_set = {0};
    int result = create_filled_set(&event_set, events, event_count, component,
                                   (struct attachment){ATTACH_CALLER});
    destroy_set(&event_set.set);
    return result;
}

int event_set_try_attachment(struct attachment where)
{
    int set;
    int result = create_set(&set, CPU_COMPONENT, where);
    destroy_set(&set);
    return result == PAPI_ENOEVNT ? direct_try_attachment(where) : result;
}

int event_set_add(struct event_set *event_set, long long *values)
{
    long long counts[MOST_EVENTS];
    int result = event_set->set == PAPI_NULL ? direct_read(event_set, counts)
                                             : PAPI_read(event_set->set, counts);
    if (result)
        return result;
    /* PAPI then repeats the last counts, and once the task has exited the kernel tells no more. */
    if (counts[0] == event_set->first_count && !event_set->multiplexed)
        event_set->lost_its_place |= descriptors_coverage(&event_set->descriptors, false) == 0;
    event_set->first_count = counts[0];
    for (int i = 0; i < event_set->count; i++)
        values[event_set->event_index[i]] += counts[i];
    return PAPI_OK;
}

bool event_set_is_first_of_component(const struct papi_event *events, int index)
{
    for (int i = 0; i < index; i++)
        if (events[i].component == events[index].component)
            return false;
    return true;
}
