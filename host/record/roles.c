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

void roles_record(struct channel *channel, const struct driver *driver)
{
    for (size_t m = 0; m < driver->metric_count; m++) {
        const struct driver_metric *metric = &driver->metrics[m];
        for (size_t i = 0; i < COUNT_OF(roles); i++)
            if (strcmp(roles[i].name, metric->plugin_name) == 0)
                channel_fact(channel, roles[i].role, metric->properties.name);
        if (!text_matches(metric->plugin_name, "cpu+([0-9])/time"))
            continue;
        const char *number = metric->plugin_name + strlen("cpu");
        AUTO_FREE char *role =
            xasprintf(FACT_PREFIX_ROLE_CPU "%.*s", (int)strcspn(number, "/"), number);
        channel_fact(channel, role, metric->properties.name);
    }
}
