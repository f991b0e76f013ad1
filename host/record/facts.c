#include <sys/utsname.h>
#include <unistd.h>

#include "model/facts.h"
#include "record/cpuinfo.h"
#include "record/selection.h"
#include "record/target.h"

static void record_machine(struct channel *channel)
{
    struct utsname system;
    uname(&system);
    channel_fact(channel, FACT_MACHINE_HOSTNAME, system.nodename);
    channel_fact(channel, FACT_MACHINE_KERNEL, system.release);
    channel_fact(channel, FACT_MACHINE_ARCHITECTURE, system.machine);
    channel_number_fact(channel, FACT_MACHINE_CPUS, (uint64_t)sysconf(_SC_NPROCESSORS_ONLN));
    AUTO_FREE char *cpu = cpuinfo_name();
    if (cpu)
        channel_fact(channel, FACT_MACHINE_CPU, cpu);
}

static void record_named_events(struct channel *channel, const struct selection *selection)
{
    CLEANUP(strings_free) struct strings labels = {0};
    array_for_each (event, &selection->events)
        strings_add(&labels, event->label);
    AUTO_FREE char *lines = strings_join(&labels, "\n");
    if (selection_has_defaults(selection))
        channel_fact(channel, FACT_BESIDE_DEFAULTS, lines);
}

void session_record_facts(struct session *session)
{
    const struct record_options *options = session->options;
    struct channel *channel = &session->channel;
    channel_fact(channel, FACT_VERSION, METRIHOST_VERSION);
    if (options->job_hooks)
        options->job_hooks->record_facts(session);
    target_record_facts(session);
    for (char **word = options->command; word && *word; word++)
        channel_fact(channel, FACT_ARGUMENT, *word);
    channel_number_fact(channel, FACT_INTERVAL_NS, options->interval_ns);
    if (!session_is_node(session)) {
        record_named_events(channel, &options->selection);
        array_for_each (formula, &options->selection.formulas)
            channel_fact(channel, FACT_FORMULA, *formula);
        array_for_each (warning, &options->selection.warnings)
            channel_problem(channel, METRIHOST_WARNING, "metrihost", "%s", *warning);
    }
    record_machine(channel);
}
