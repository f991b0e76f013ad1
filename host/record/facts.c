#include "record/facts.h"

#include <fcntl.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/files.h"
#include "model/facts.h"

static void record_pids(struct session *session)
{
    CLEANUP(strings_free) struct strings pids = {0};
    for (uint32_t i = 0; i < session->target.pid_count; i++) {
        AUTO_FREE char *pid = xasprintf("%d", session->target.pids[i]);
        strings_add(&pids, pid);
    }
    AUTO_FREE char *list = strings_join(&pids, ",");
    channel_fact(&session->channel, FACT_TARGET_PID, list);
}

void facts_record_request(struct session *session)
{
    static const char *const target_names[] = {
        [METRIHOST_TARGET_COMMAND] = "command",
        [METRIHOST_TARGET_PROCESS] = "process",
        [METRIHOST_TARGET_SYSTEM] = "system",
    };
    const struct record_options *options = session->options;
    struct channel *channel = &session->channel;
    channel_fact(channel, FACT_VERSION, METRIHOST_VERSION);
    if (options->job_hooks)
        options->job_hooks->record_facts(session);
    bool is_node = session_is_node(session);
    channel_fact(channel, FACT_TARGET,
                 target_names[is_node ? METRIHOST_TARGET_SYSTEM : session->target.kind]);
    if (session->target.pid && !is_node)
        record_pids(session);
    for (char **word = options->command; word && *word; word++)
        channel_fact(channel, FACT_ARGUMENT, *word);
    channel_number_fact(channel, FACT_INTERVAL_NS, options->interval_ns);
    if (is_node)
        return;
    array_for_each (formula, &options->selection.formulas)
        channel_fact(channel, FACT_FORMULA, *formula);
    array_for_each (warning, &options->selection.warnings)
        channel_problem(channel, METRIHOST_WARNING, "metrihost", "%s", *warning);
}

static void record_cpu_name(struct channel *channel)
{
    /* Only the first lines: the kernel formats a page for each CPU that is read. */
    char text[512] = "";
    CLEANUP(files_close) int fd = open("/proc/cpuinfo", O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read(fd, text, sizeof text - 1) < 0)
        return;
    char *line = strstr(text, "model name");
    char *name = line ? strstr(line, ": ") : NULL;
    if (!name)
        return;
    *strchrnul(name, '\n') = '\0';
    channel_fact(channel, FACT_MACHINE_CPU, name + strlen(": "));
}

void facts_record_machine(struct session *session)
{
    struct channel *channel = &session->channel;
    struct utsname system;
    uname(&system);
    channel_fact(channel, FACT_MACHINE_HOSTNAME, system.nodename);
    channel_fact(channel, FACT_MACHINE_KERNEL, system.release);
    channel_fact(channel, FACT_MACHINE_ARCHITECTURE, system.machine);
    channel_number_fact(channel, FACT_MACHINE_CPUS, (uint64_t)sysconf(_SC_NPROCESSORS_ONLN));
    record_cpu_name(channel);
}
