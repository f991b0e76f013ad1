#include "plugin.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include <perfmon/pfmlib_perf_event.h>

#define USER_LABEL ":u"

enum { BOTH_DOMAINS = PAPI_DOM_USER | PAPI_DOM_KERNEL };

/* What libpfm4 says of a native event of the CPU component. */
enum nature { HARDWARE, SOFTWARE, CLOCK, KERNEL_ONLY };

bool event_encode(const char *name, struct perf_event_attr *attr)
{
    *attr = (struct perf_event_attr){.size = sizeof *attr};
    pfm_perf_encode_arg_t argument = {.attr = attr, .size = sizeof argument};
    return pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT_EXT, &argument) ==
           PFM_SUCCESS;
}

bool event_is_tracepoint(const char *native_name)
{
    struct perf_event_attr attr;
    return event_encode(native_name, &attr) && attr.type == PERF_TYPE_TRACEPOINT;
}

static enum nature nature_of(const struct papi_event *event)
{
    if (event->perf_type != PERF_TYPE_SOFTWARE)
        return event->perf_type == PERF_TYPE_TRACEPOINT ? KERNEL_ONLY : HARDWARE;
    switch (event->perf_config) {
    case PERF_COUNT_SW_CPU_CLOCK:
    case PERF_COUNT_SW_TASK_CLOCK:
        return CLOCK;
    case PERF_COUNT_SW_CONTEXT_SWITCHES:
    case PERF_COUNT_SW_CPU_MIGRATIONS:
    case 11: /* PERF_COUNT_SW_CGROUP_SWITCHES, which older headers lack */
        return KERNEL_ONLY;
    default:
        return SOFTWARE;
    }
}

static enum event_reach reach_of(int component)
{
    const char *name = PAPI_get_component_info(component)->name;
    if (name_matches(name, "@(perf_event_uncore|rapl|powercap|powercap_ppc|sensors_ppc|libmsr|"
                           "coretemp|lmsensors|nvml|rocm_smi|net|infiniband|lustre|pcp|stealtime|"
                           "vmware)"))
        return REACH_MACHINE;
    return component == CPU_COMPONENT || !strcmp(name, "appio") ? REACH_THREAD : REACH_PROCESS;
}

/* Takes u, k, u=N and k=N out of `name`, and returns the domains that they ask for, or -1. */
static int take_domains(char *name)
{
    int on = 0, off = 0;
    for (char *at = name; (at = strchr(at, ':'));) {
        size_t length = strcspn(at + 1, ":");
        int domain = at[1] == 'u' ? PAPI_DOM_USER : at[1] == 'k' ? PAPI_DOM_KERNEL : 0;
        if (domain && (length == 1 || (length == 3 && at[2] == '='))) {
            *(length == 3 && strchr("0nN", at[3]) ? &off : &on) |= domain;
            memmove(at, at + 1 + length, strlen(at + 1 + length) + 1);
        } else {
            at++;
        }
    }
    return on ? on : off ? BOTH_DOMAINS & ~off : -1;
}

/* PAPI overrides a native event's domains unless its name spells out both. */
static int try_domains(struct papi_event *event, const char *base, bool preset, int domains)
{
    event->with_kernel = domains & PAPI_DOM_KERNEL;
    if (preset)
        event->preset_domain = domains;
    snprintf(event->papi_name, sizeof event->papi_name, preset ? "%s" : "%s:u=%d:k=%d", base,
             !!(domains & PAPI_DOM_USER), !!(domains & PAPI_DOM_KERNEL));
    return event_set_try(event, 1, event->component);
}

static enum event_result refuse(const struct papi_event *event, int result)
{
    if (result == PAPI_EPERM || result == PAPI_EINVAL_DOM)
        metrihost_fail("perf_event does not let this user count it; run `sudo sysctl "
                       "kernel.perf_event_paranoid=%d`",
                       event->reach == REACH_MACHINE ? 0 : 1);
    else if (result == PAPI_ENOEVNT || result == PAPI_ENOSUPP)
        metrihost_fail("this machine has no counter for it; a virtual machine needs its PMU passed "
                       "through");
    else
        metrihost_fail("PAPI cannot open it: %s", PAPI_strerror(result));
    return EVENT_REFUSED;
}

/* Why an event that would open would still give a wrong number, or NULL. */
static const char *objection(enum nature nature, int asked)
{
    /* Intel's hybrid CPUs and Arm's big.LITTLE have a PMU with a `cpus` file for each kind. */
    if (nature == HARDWARE && count_paths("/sys/bus/event_source/devices/*/cpus") > 1)
        return "PAPI would count only one kind of this CPU's cores; ask for the event by perf's "
               "name";
    if (nature == KERNEL_ONLY && asked >= 0 && !(asked & PAPI_DOM_KERNEL))
        return "it happens only in the kernel, and would read 0; leave out the modifier";
    if (nature == CLOCK && asked >= 0 && asked != BOTH_DOMAINS)
        return "the kernel's clocks ignore that modifier; use user-time or system-time";
    return NULL;
}

static enum event_result open_on_cpu(struct papi_event *event, const char *base, bool preset,
                                     int asked)
{
    struct perf_event_attr attr;
    if (preset || !event_encode(base, &attr))
        attr = (struct perf_event_attr){.type = PERF_TYPE_RAW};
    event->perf_type = attr.type;
    event->perf_config = attr.config;
    enum nature nature = nature_of(event);
    event->clock = nature == CLOCK;
    const char *reason = objection(nature, asked);
    if (reason) {
        metrihost_fail("%s", reason);
        return EVENT_REFUSED;
    }

    int result = try_domains(event, base, preset, asked >= 0 ? asked : BOTH_DOMAINS);
    bool forbidden = result == PAPI_EPERM || result == PAPI_EINVAL_DOM;
    if (forbidden && asked < 0 && nature != KERNEL_ONLY) {
        result = try_domains(event, base, preset, PAPI_DOM_USER);
        /* The clocks run on in the kernel whatever is asked. */
        if (nature != CLOCK)
            memcpy(event->name + strlen(event->name), USER_LABEL, sizeof USER_LABEL);
    }
    return result ? refuse(event, result) : EVENT_OPENS;
}

static void take_info(struct papi_event *event, const PAPI_event_info_t *info)
{
    const char *description = *info->short_descr ? info->short_descr : info->long_descr;
    snprintf(event->description, sizeof event->description, "%.*s", EVENT_NAME_SIZE - 1,
             description);
    memcpy(event->unit, info->units, sizeof event->unit);
    event->derived = info->count > 1;
    event->level |=
        event->component != CPU_COMPONENT && info->value_type == PAPI_VALUETYPE_ABSOLUTE;
    /* Signed, since a difference of two estimates can be negative. */
    event->value_type = info->data_type == PAPI_DATATYPE_FP64 ? SCOREP_METRIC_VALUE_DOUBLE
                                                              : SCOREP_METRIC_VALUE_INT64;
}

static enum event_result resolve_preset(struct papi_event *event, const char *base, int code,
                                        int asked)
{
    PAPI_event_info_t info = {0};
    PAPI_get_event_info(code, &info);
    take_info(event, &info);
    if (PAPI_query_event(code) == PAPI_OK)
        return open_on_cpu(event, base, true, asked);
    const char *generic = stand_in_for_preset(base);
    if (generic)
        return open_on_cpu(event, generic, false, asked);

    metrihost_fail(stand_in_used()
                       ? "libpfm4 does not know this CPU, so PAPI has few presets; install a newer "
                         "libpfm4 and PAPI, or ask for the event by perf's name"
                       : "PAPI does not define this preset for this CPU; `metrihost list PAPI_` "
                         "shows those that count");
    return EVENT_REFUSED;
}

/* A name that PAPI does not know may belong to a component that is off. */
static enum event_result explain_unknown(const char *name)
{
    for (int i = 0; i < PAPI_num_components(); i++) {
        const PAPI_component_info_t *component = PAPI_get_component_info(i);
        size_t length = strlen(component->name);
        bool named = !strncmp(name, component->name, length) && !strncmp(name + length, ":::", 3);
        if (i == CPU_COMPONENT)
            named |= !strncasecmp(name, "PAPI_", 5) || !strncmp(name, "perf::", 6);
        if (named && component->disabled) {
            metrihost_fail("PAPI's %s component is off: %s", component->name,
                           component->disabled_reason);
            return EVENT_REFUSED;
        }
    }
    return EVENT_UNKNOWN;
}

enum event_result event_resolve(struct papi_event *event, const char *token)
{
    *event = (struct papi_event){.level = *token == '!'};
    token += event->level;
    if (!*token || strlen(token) + sizeof USER_LABEL > sizeof event->name)
        return EVENT_UNKNOWN;
    if (library_enter())
        return EVENT_REFUSED;

    char base[EVENT_NAME_SIZE];
    snprintf(base, sizeof base, "%s", token);
    snprintf(event->name, sizeof event->name, "%s", token);
    int asked = take_domains(base), code;
    PAPI_event_info_t info = {0};
    if (PAPI_event_name_to_code(base, &code) != PAPI_OK)
        return explain_unknown(base);
    if (IS_PRESET(code))
        return PAPI_get_component_info(CPU_COMPONENT)->disabled
                   ? explain_unknown(base)
                   : resolve_preset(event, base, code, asked);

    PAPI_get_event_info(code, &info);
    event->component = PAPI_get_event_component(code);
    event->reach = reach_of(event->component);
    take_info(event, &info);
    if (event->component == CPU_COMPONENT)
        return open_on_cpu(event, base, false, asked);

    snprintf(event->papi_name, sizeof event->papi_name, "%s", token);
    int result = event_set_try(event, 1, event->component);
    return result ? refuse(event, result) : EVENT_OPENS;
}

struct metrihost_metric event_metric(const struct papi_event *event)
{
    return (struct metrihost_metric){
        .name = event->name,
        .description = event->description,
        .unit = event->clock   ? "s"
                : *event->unit ? event->unit
                               : "#",
        .exponent = event->clock ? -9 : 0,
        .mode =
            event->level ? SCOREP_METRIC_MODE_ABSOLUTE_NEXT : SCOREP_METRIC_MODE_ACCUMULATED_START,
        .value_type = event->value_type,
    };
}

bool event_only_rises(const struct papi_event *event)
{
    return !event->level && !event->derived && event->value_type == SCOREP_METRIC_VALUE_INT64;
}
