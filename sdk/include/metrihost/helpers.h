/*
 * What every plugin would otherwise write again; see metrihost-helpers(3).
 * Link with `pkg-config --libs metrihost-sdk`.
 */
#ifndef METRIHOST_HELPERS_H
#define METRIHOST_HELPERS_H

#include <pthread.h>
#include <stddef.h>
#include <sys/types.h>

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
 * Prints that failure on stderr, as "PLUGIN: cannot measure 'TOKEN': ...", for a host that never
 * asks for `explain`. With no failure, it says that the token is unknown.
 */
void metrihost_print_refusal(const char *plugin, const char *token);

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

/*
 * Options, from the variable SCOREP_METRIC_<PLUGIN>_<NAME>. One that is unset or empty leaves the
 * value as it is. They return 0, or -1 through metrihost_fail.
 */
int metrihost_option_u64(const char *plugin, const char *name, uint64_t *value);
int metrihost_option_bool(const char *plugin, const char *name, bool *value);
/* "100us", "10ms", "2.5s"; never 0. */
int metrihost_option_duration(const char *plugin, const char *name, uint64_t *ns);
const char *metrihost_option_text(const char *plugin, const char *name, const char *otherwise);

/* For pacing and as a value. Timestamps must come from the host's clock instead. */
uint64_t metrihost_clock_ns(clockid_t clock);

/* A thread that calls a function at a steady pace, and takes no signals. NULL is a stopped one. */
struct metrihost_poller;

/*
 * Calls come at the moments of <metrihost/moments.h>; those that are overdue are left out. Does
 * nothing if it runs already. Returns 0, or -1 through metrihost_fail.
 */
int metrihost_poller_start(struct metrihost_poller **poller, void (*poll)(void *context),
                           void *context, uint64_t period_ns);
/* Waits only for a call in progress. Does nothing if it is stopped. */
void metrihost_poller_stop(struct metrihost_poller **poller);

/* The samples of one asynchronous metric. Zeroed, it is empty. The fields are private. */
struct metrihost_buffer {
    pthread_mutex_t lock;
    SCOREP_MetricTimeValuePair *samples;
    size_t count, capacity;
    uint64_t last_time;
};

/* From any thread. A time below the last is raised to it. Returns 0 or -ENOMEM. */
int metrihost_buffer_add(struct metrihost_buffer *buffer, uint64_t time, uint64_t value);
/* From any thread. Hands over the samples since the last call, as get_all_values must. */
uint64_t metrihost_buffer_take(struct metrihost_buffer *buffer, SCOREP_MetricTimeValuePair **list);
void metrihost_buffer_free(struct metrihost_buffer *buffer);

#ifdef __cplusplus
}
#endif

#endif
