#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "model/roles.h"
#include "record/bundled_plugin.h"

/* The bundled plugins' own names, which mean the same in each. A user may have typed others. */
static const struct {
    const char *name, *role;
} roles[] = {
    {"task-clock", ROLE_CPU_TIME},       {"cpu-time", ROLE_CPU_TIME},
    {"user-time", ROLE_USER_TIME},       {"system-time", ROLE_SYSTEM_TIME},
    {"queue-time", ROLE_QUEUE_TIME},     {"page-faults", ROLE_FAULTS},
    {"major-faults", ROLE_MAJOR_FAULTS}, {"context-switches", ROLE_SWITCHES},
    {"io-read", ROLE_IO_READ},           {"io-write", ROLE_IO_WRITE},
    {"disk-read", ROLE_DISK_READ},       {"disk-write", ROLE_DISK_WRITE},
    {"net-receive", ROLE_NET_RECEIVE},   {"net-send", ROLE_NET_SEND},
    {"threads", ROLE_THREADS},           {"rss", ROLE_RSS},
    {"peak-rss", ROLE_PEAK_RSS},         {"pss", ROLE_MEMORY},
    {"peak-pss", ROLE_PEAK_MEMORY},
};

/* For "cpu7/time", and NULL for any other form. The caller frees it. */
static char *role_of_one_cpu(const char *name)
{
    if (!text_starts_with(name, "cpu"))
        return NULL;
    const char *number = name + strlen("cpu");
    int digits = (int)strspn(number, "0123456789");
    if (!digits || strcmp(number + digits, "/time") != 0)
        return NULL;
    return xasprintf(FACT_PREFIX_ROLE_CPU "%.*s", digits, number);
}

void roles_record(struct channel *channel, const struct driver *driver)
{
    for (size_t m = 0; m < driver->metric_count; m++) {
        const struct driver_metric *metric = &driver->metrics[m];
        for (size_t i = 0; i < COUNT_OF(roles); i++)
            if (strcmp(roles[i].name, metric->plugin_name) == 0)
                channel_fact(channel, roles[i].role, metric->properties.name);
        AUTO_FREE char *role = role_of_one_cpu(metric->plugin_name);
        if (role)
            channel_fact(channel, role, metric->properties.name);
    }
}
