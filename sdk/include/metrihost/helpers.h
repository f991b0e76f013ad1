/* What every plugin would otherwise write again. Link with `pkg-config --libs metrihost-sdk`. */
#ifndef METRIHOST_HELPERS_H
#define METRIHOST_HELPERS_H

#include <stddef.h>

#include <scorep/SCOREP_MetricPlugins.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A metric, for metrihost_properties_add. Zeros mean a running int64 count with no unit. */
struct metrihost_metric {
    const char *name;
    const char *description; /* not copied: it must outlive the plugin's finalize */
    const char *unit;        /* likewise */
    SCOREP_MetricMode mode;
    SCOREP_MetricValueType value_type;
    int exponent; /* of ten, unless `binary` */
    bool binary;
};

/* An empty result for get_event_info. NULL when out of memory. */
SCOREP_Metric_Plugin_MetricProperties *metrihost_properties_new(void);

/* Appends to `*properties`, which may move. Returns 0 or -ENOMEM, and then changes nothing. */
int metrihost_properties_add(SCOREP_Metric_Plugin_MetricProperties **properties,
                             const struct metrihost_metric *metric);

/* The raw bits in which a double travels. */
uint64_t metrihost_double_bits(double value);

/* Keeps the cause and remedy of a failure for metrihost_explain, and returns -1. */
int metrihost_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
void metrihost_fail_clear(void);
/* The calling thread's last failure, or NULL. It fits the extension's `explain`. */
const char *metrihost_explain(void);

/*
 * Small files, as in /sys and /proc. Each returns a negative errno on failure. Text comes without
 * its final newline, and is cut to fit. The `pread` forms read an open file from its start and
 * allocate nothing, so they suit a tick.
 */
int metrihost_read_text(char *text, size_t size, const char *path_format, ...)
    __attribute__((format(printf, 3, 4)));
int metrihost_read_u64(uint64_t *value, const char *path_format, ...)
    __attribute__((format(printf, 2, 3)));
int metrihost_pread_text(int fd, char *text, size_t size);
int metrihost_pread_u64(int fd, uint64_t *value);

#ifdef __cplusplus
}
#endif

#endif
