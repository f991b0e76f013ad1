#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/files.h"
#include "model/facts.h"
#include "record/kernel_file.h"
#include "record/selection.h"
#include "record/target.h"

/* What follows "KEY<tabs>: " in /proc/cpuinfo, or NULL. The caller frees it. */
static char *cpuinfo_field(const char *text, const char *key)
{
    const char *value = kernel_file_find(text, key);
    if (!value)
        return NULL;
    value += strspn(value, "\t :");
    return xstrndup(value, strcspn(value, "\n"));
}

/* arm64 has no name there, only the fields of MIDR_EL1. The caller frees it. */
static char *name_arm_cpu(const char *text)
{
    /* The cores of servers, numbered as in the kernel's arch/arm64/include/asm/cputype.h. */
    static const struct {
        unsigned long implementer, part;
        const char *name;
    } cores[] = {
        {0x41, 0xD08, "Arm Cortex-A72"},   {0x41, 0xD0B, "Arm Cortex-A76"},
        {0x41, 0xD0C, "Arm Neoverse N1"},  {0x41, 0xD40, "Arm Neoverse V1"},
        {0x41, 0xD49, "Arm Neoverse N2"},  {0x41, 0xD4F, "Arm Neoverse V2"},
        {0x41, 0xD84, "Arm Neoverse V3"},  {0x41, 0xD8E, "Arm Neoverse N3"},
        {0x43, 0x0AF, "Cavium ThunderX2"}, {0x46, 0x001, "Fujitsu A64FX"},
        {0x48, 0xD01, "HiSilicon TSV110"}, {0xC0, 0xAC3, "AmpereOne"},
    };
    AUTO_FREE char *implementer = cpuinfo_field(text, "CPU implementer");
    AUTO_FREE char *part = cpuinfo_field(text, "CPU part");
    if (!implementer || !part)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(cores); i++)
        if (cores[i].implementer == strtoul(implementer, NULL, 16) &&
            cores[i].part == strtoul(part, NULL, 16))
            return xstrdup(cores[i].name);
    return xasprintf("implementer %s, part %s", implementer, part);
}

static void record_cpu_name(struct channel *channel)
{
    /* Only the first lines: the kernel formats a page for each CPU that is read. */
    char text[2048] = "";
    CLEANUP(files_close) int fd = open("/proc/cpuinfo", O_RDONLY | O_CLOEXEC);
    enum { X86_NAME_END = 512 };
    ssize_t length = fd < 0 ? -1 : read(fd, text, X86_NAME_END);
    if (length < 0)
        return;
    AUTO_FREE char *name = cpuinfo_field(text, "model name");
    if (!name && read(fd, text + length, sizeof text - 1 - (size_t)length) >= 0)
        name = name_arm_cpu(text);
    if (name)
        channel_fact(channel, FACT_MACHINE_CPU, name);
}

static void record_machine(struct channel *channel)
{
    struct utsname system;
    uname(&system);
    channel_fact(channel, FACT_MACHINE_HOSTNAME, system.nodename);
    channel_fact(channel, FACT_MACHINE_KERNEL, system.release);
    channel_fact(channel, FACT_MACHINE_ARCHITECTURE, system.machine);
    channel_number_fact(channel, FACT_MACHINE_CPUS, (uint64_t)sysconf(_SC_NPROCESSORS_ONLN));
    record_cpu_name(channel);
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
