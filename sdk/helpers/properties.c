#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <metrihost/helpers.h>

SCOREP_Metric_Plugin_MetricProperties *metrihost_properties_new(void)
{
    return calloc(1, sizeof(SCOREP_Metric_Plugin_MetricProperties));
}

int metrihost_properties_add(SCOREP_Metric_Plugin_MetricProperties **properties,
                             const struct metrihost_metric *metric)
{
    size_t count = 0;
    while (*properties && (*properties)[count].name)
        count++;

    char *name = strdup(metric->name);
    SCOREP_Metric_Plugin_MetricProperties *grown =
        name ? reallocarray(*properties, count + 2, sizeof *grown) : NULL;
    if (!grown) {
        free(name);
        return -ENOMEM;
    }
    grown[count] = (SCOREP_Metric_Plugin_MetricProperties){
        .name = name,
        .description = (char *)metric->description,
        .mode = metric->mode,
        .value_type = metric->value_type,
        .base = metric->binary ? SCOREP_METRIC_BASE_BINARY : SCOREP_METRIC_BASE_DECIMAL,
        .exponent = metric->exponent,
        .unit = (char *)metric->unit,
    };
    grown[count + 1] = (SCOREP_Metric_Plugin_MetricProperties){0};
    *properties = grown;
    return 0;
}

uint64_t metrihost_double_bits(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}
