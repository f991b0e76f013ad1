#include "common/driver.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "common/fail.h"
#include "common/plugin.h"

const char *driver_source(const struct driver *driver)
{
    return driver->source ? driver->source : driver->plugin.name;
}

const char *driver_explain(const struct driver *driver, const char *otherwise)
{
    const char *text = NULL;
    if (driver->plugin.extension.explain)
        WATCHED(driver->activity, CALLBACK_EXTENSION, text = driver->plugin.extension.explain());
    return text ? text : otherwise;
}

int driver_initialize(struct driver *driver, const struct metrihost_host *host,
                      const struct metrihost_target *target)
{
    struct plugin *plugin = &driver->plugin;
    if (!host)
        plugin->extension = (struct metrihost_extension){.explain = plugin->extension.explain};
    driver->initialized_at = clock_now();
    if (plugin->info.set_clock_function)
        WATCHED(driver->activity, CALLBACK_SET_CLOCK_FUNCTION,
                plugin->info.set_clock_function(clock_now));
    if (plugin->extension.connect)
        WATCHED(driver->activity, CALLBACK_EXTENSION, plugin->extension.connect(host, target));

    int32_t status;
    driver->initialize_called = true;
    WATCHED(driver->activity, CALLBACK_INITIALIZE, status = plugin->info.initialize());
    if (status == 0)
        return 0;
    const char *reason = driver_explain(driver, NULL);
    return reason ? fail(ENOTSUP, "%s", reason)
                  : fail(ENOTSUP, "its initialize returned %d; see what it needs to run", status);
}

static int check_properties(const SCOREP_Metric_Plugin_MetricProperties *given)
{
    struct bad_field bad[PROPERTY_FIELD_COUNT];
    if (!plugin_find_bad_fields(given, bad))
        return 0;
    return fail(EINVAL,
                "get_event_info gave metric '%s' the invalid %s %" PRId64 "; set every field",
                given->name, bad->name, bad->value);
}

static void free_metric(struct driver_metric *metric)
{
    free(metric->properties.name);
    free(metric->properties.description);
    free(metric->properties.unit);
    free(metric->plugin_name);
}

static size_t count_namesakes(const struct driver *driver, const char *plugin_name)
{
    size_t count = 0;
    for (size_t i = 0; i < driver->metric_count; i++)
        count += strcmp(driver->metrics[i].plugin_name, plugin_name) == 0;
    return count;
}

/* ":u" says that the metric was narrowed to user space. */
static bool is_named_after(const char *name, const char *token)
{
    size_t length = strlen(token);
    return strncmp(name, token, length) == 0 && (!name[length] || strcmp(name + length, ":u") == 0);
}

/* NULL when out of memory. */
static char *join_name(const char *stem, const char *ending, size_t namesakes)
{
    char *name;
    int length = namesakes ? asprintf(&name, "%s%s#%zu", stem, ending, namesakes + 1)
                           : asprintf(&name, "%s%s", stem, ending);
    return length < 0 ? NULL : name;
}

/* Takes given->name over, on success. */
static int add_metric(struct driver *driver, const SCOREP_Metric_Plugin_MetricProperties *given,
                      const char *token, const char *label)
{
    int error = check_properties(given);
    if (error)
        return error;
    if (driver->metric_count == DRIVER_MOST_METRICS)
        return fail(E2BIG, "it gives over %d metrics; use narrower tokens", DRIVER_MOST_METRICS);
    /* A plain plugin may count on one add_counter for each metric that it gave, repeats too. */
    size_t namesakes = count_namesakes(driver, given->name);
    if (namesakes && driver->plugin.has_extension) {
        free(given->name);
        return 0;
    }

    struct driver_metric metric = {
        .properties = *given,
        .token = driver->token_count - 1,
        .asked_by_name = is_named_after(given->name, token),
    };
    metric.properties.name = label && metric.asked_by_name
                                 ? join_name(label, given->name + strlen(token), namesakes)
                                 : join_name(given->name, "", namesakes);
    metric.properties.description = foreign_text_copy(given->description, "");
    metric.properties.unit = foreign_text_copy(given->unit, "#");

    struct driver_metric *grown =
        reallocarray(driver->metrics, driver->metric_count + 1, sizeof metric);
    if (grown)
        driver->metrics = grown;
    if (!grown || !metric.properties.name || !metric.properties.description ||
        !metric.properties.unit) {
        free_metric(&metric);
        return fail(ENOMEM, "%m");
    }
    metric.plugin_name = given->name;
    driver->metrics[driver->metric_count++] = metric;
    return 0;
}

static int add_metrics(struct driver *driver, SCOREP_Metric_Plugin_MetricProperties *given,
                       const char *token, const char *label)
{
    if (!given || !given->name) {
        const char *reason = driver_explain(driver, NULL);
        return reason
                   ? fail(ENOTSUP, "%s", reason)
                   : fail(ENOENT, "it has no metric for the token '%s'; see which tokens it takes",
                          token);
    }
    int error = 0;
    for (; given->name && !error; given++)
        error = add_metric(driver, given, token, label);
    return error;
}

int driver_add_token(struct driver *driver, const char *token, const char *label)
{
    char *writable = strdup(token);
    if (!writable)
        return fail(ENOMEM, "%m");
    driver->token_count++;

    /* Watched to the end: a wild pointer in the result is this callback's fault. */
    activity_enter(driver->activity, CALLBACK_GET_EVENT_INFO);
    SCOREP_Metric_Plugin_MetricProperties *given = driver->plugin.info.get_event_info(writable);
    int error = add_metrics(driver, given, token, label);
    activity_leave(driver->activity);

    /* Score-P keeps the array until after finalize, and plain plugins may look at it till then. */
    if (driver->plugin.has_extension) {
        free(given);
        free(writable);
    }
    if (error)
        driver_drop_token(driver);
    return error;
}

void driver_drop_token(struct driver *driver)
{
    driver->token_count--;
    while (driver->metric_count &&
           driver->metrics[driver->metric_count - 1].token == driver->token_count)
        free_metric(&driver->metrics[--driver->metric_count]);
}

bool driver_needs_agent(const struct driver *driver, const char *token)
{
    bool answer = false;
    if (driver->plugin.extension.needs_agent)
        WATCHED(driver->activity, CALLBACK_EXTENSION,
                answer = driver->plugin.extension.needs_agent(token));
    return answer;
}

bool driver_lacks_hardware(const struct driver *driver)
{
    bool answer = false;
    if (driver->plugin.extension.lacks_hardware)
        WATCHED(driver->activity, CALLBACK_EXTENSION,
                answer = driver->plugin.extension.lacks_hardware());
    return answer;
}

int driver_start(struct driver *driver)
{
    int status = 0;
    if (driver->plugin.extension.start)
        WATCHED(driver->activity, CALLBACK_EXTENSION, status = driver->plugin.extension.start());
    return status ? fail(ENOTSUP, "%s", driver_explain(driver, "it could not start")) : 0;
}

void driver_synchronize(struct driver *driver, SCOREP_MetricSynchronizationMode mode)
{
    /* A plugin runs only where it is responsible: once a node, or once a job. */
    if (driver->plugin.info.synchronize)
        WATCHED(driver->activity, CALLBACK_SYNCHRONIZE,
                driver->plugin.info.synchronize(true, mode));
}

void driver_command_ended(struct driver *driver, const struct rusage *usage)
{
    if (driver->plugin.extension.command_ended)
        WATCHED(driver->activity, CALLBACK_EXTENSION,
                driver->plugin.extension.command_ended(usage));
}

void driver_finalize_plugin(struct driver *driver)
{
    if (driver->initialize_called)
        WATCHED(driver->activity, CALLBACK_FINALIZE, driver->plugin.info.finalize());
    driver->initialize_called = false;
}

void driver_finalize(struct driver *driver)
{
    driver_finalize_plugin(driver);
    /* A plain plugin's names may be literals, or freed by now; leaking them is safe. */
    for (size_t i = 0; i < driver->metric_count; i++) {
        if (!driver->plugin.has_extension)
            driver->metrics[i].plugin_name = NULL;
        free_metric(&driver->metrics[i]);
    }
    free(driver->metrics);
    driver->metrics = NULL;
    driver->metric_count = driver->token_count = 0;
}
