#include "internal.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

/* The ends of a run shorter than this many steps of its counter leave over 1% in doubt. */
enum { SHORT_RUN = 100 };
/* A level's failures are mere missed samples up to this time, or a tenth of the run. */
static const uint64_t BRIEF_FAILURE_NS = 250 * MILLISECOND_NS;

static uint64_t milliseconds(uint64_t ns)
{
    return (ns + MILLISECOND_NS / 2) / MILLISECOND_NS;
}

struct failure_text {
    char text[NAME_SIZE];
};

static struct failure_text describe_garbage(const struct sensor *sensor)
{
    struct failure_text words;
    double value = sensor->garbage;
    for (int exponent = sensor->quantity->exponent; exponent; exponent += exponent < 0 ? 1 : -1)
        value *= exponent < 0 ? 0.1 : 10;
    snprintf(words.text, sizeof words.text, "it gave implausible readings, such as %.0f %s", value,
             sensor_is_energy(sensor) ? "W" : sensor->quantity->unit);
    return words;
}

static struct failure_text describe_failure(const struct sensor *sensor)
{
    if (sensor->last_error == -ERANGE)
        return describe_garbage(sensor);
    struct failure_text words;
    const char *text = strerror(-sensor->last_error);
    if (!sensor->last_error || sensor->last_error == -ETIMEDOUT)
        text = "the device did not answer in time";
    else if (sensor->access.explain)
        text = sensor->access.explain(sensor);
    else if (sensor->last_error == -EINVAL)
        text = "it gave no number";
    snprintf(words.text, sizeof words.text, "%s", text);
    return words;
}

void mark_after_first_readings(void)
{
    catalog_for_each (sensor)
        if (sensor->active && sensor->quantity->shape == SHAPE_COUNTER && !sensor->started)
            catalog_mark(sensor, METRIHOST_MARK_PARTIAL, "it could not be read at the start");
}

static void mark_if_short(const struct sensor *sensor, uint64_t update_ns, uint64_t overhang_ns)
{
    uint64_t doubt_ns = update_ns + overhang_ns, run_ns = sensor->last_ns - sensor->first_ns;
    if (run_ns >= SHORT_RUN * doubt_ns)
        return;
    uint64_t tenths_needed = howmany(SHORT_RUN * doubt_ns, SECOND_NS / 10);
    catalog_mark(sensor, METRIHOST_MARK_ESTIMATE,
                 "+/- %" PRIu64 "%%: the run is short for this counter; run for %g s or more",
                 howmany(100 * doubt_ns, run_ns), tenths_needed / 10.0);
}

static void judge_counter(struct sensor *sensor, uint64_t overhang_ns)
{
    const struct pace *pace = &sensor->pace;
    uint64_t stated_ns = sensor->quantity->update_ns;
    bool is_brief = sensor->last_ns - sensor->first_ns < 2 * (stated_ns ? stated_ns : SECOND_NS);
    if (sensor->value == 0)
        sensor_invalidate(sensor, "unavailable: the counter never moved, %s",
                          is_brief ? "perhaps because the run was too short"
                                   : "as with a device that is off or virtual");
    else if (stated_ns && (sensor->may_rest || pace_fits(pace, stated_ns)))
        mark_if_short(sensor, stated_ns, overhang_ns);
    else if (pace->moves > 1)
        mark_if_short(sensor, pace->wait_ns, overhang_ns);
    else if (stated_ns)
        catalog_mark(sensor, METRIHOST_MARK_ESTIMATE,
                     "the counter moved only once, and that step may cover more than the run");
    else
        sensor_invalidate(sensor, "the counter moved only once, in a step that covers an "
                                  "unknown time; make the run longer");
}

/* A line from the reading before a failure to the one after it stands for the time between. */
static void judge_integral(struct sensor *sensor)
{
    if (sensor->failed_ns > (sensor->last_ns - sensor->first_ns) / 2)
        sensor_invalidate(sensor, "its power is unknown for most of the run: %s",
                          describe_failure(sensor).text);
    else if (sensor->value == 0 && !sensor->may_rest)
        sensor_invalidate(sensor, "unavailable: the sensor always read 0 W");
    else if (sensor->garbage)
        catalog_warn("%s: %s; they are left out", sensor->name, describe_garbage(sensor).text);
}

static void judge_level(const struct sensor *sensor)
{
    if (sensor->garbage)
        catalog_mark(sensor, METRIHOST_MARK_PARTIAL, "%s; they are left out",
                     describe_garbage(sensor).text);
    else if (sensor->failed_ns > BRIEF_FAILURE_NS &&
             sensor->failed_ns > (sensor->last_ns - sensor->first_ns) / 10)
        catalog_mark(sensor, METRIHOST_MARK_PARTIAL, "it could not be read for %" PRIu64 " ms: %s",
                     milliseconds(sensor->failed_ns), describe_failure(sensor).text);
}

static void judge(struct sensor *sensor, uint64_t overhang_ns)
{
    if (sensor->error)
        catalog_mark(sensor, METRIHOST_MARK_PARTIAL,
                     "it could not be read from %" PRIu64 " ms to the end: %s",
                     milliseconds(sensor->last_ns - sensor->first_ns),
                     describe_failure(sensor).text);
    if (sensor_is_energy(sensor) ? sensor->last_ns == sensor->first_ns : !sensor->started)
        sensor_invalidate(sensor, "it could not be read during the run: %s",
                          describe_failure(sensor).text);
    else if (sensor->quantity->shape == SHAPE_COUNTER)
        judge_counter(sensor, overhang_ns);
    else if (sensor->quantity->shape == SHAPE_INTEGRAL)
        judge_integral(sensor);
    else
        judge_level(sensor);
    if (sensor->may_be_dead && sensor->value == 0)
        sensor->role = ROLE_APART;
}

void mark_after_last_readings(uint64_t overhang_ns)
{
    catalog_for_each (sensor)
        if (sensor->active)
            judge(sensor, overhang_ns);
    catalog_report_faults();
}
