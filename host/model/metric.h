/* What is measured, and how its stored values are to be read. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct record_metric;

enum value_type { TYPE_UINT64, TYPE_INT64, TYPE_DOUBLE, TYPE_STRING /* attributes only */ };

union value {
    uint64_t u;
    int64_t i;
    double d;
    const char *s;
};

enum metric_mode { MODE_ACCUMULATED, MODE_ABSOLUTE, MODE_RELATIVE };
enum metric_timing { TIMING_START, TIMING_POINT, TIMING_LAST, TIMING_NEXT };

enum energy_role { ENERGY_NONE, ENERGY_IN_TOTAL, ENERGY_APART, ENERGY_TOTAL };

/* Who measured a metric. A name is unique in its run alone; in a job, this tells clashes apart. */
struct metric_origin {
    const char *source; /* the plugin; NULL if the origin is unknown */
    bool is_node;       /* it is of a node's run */
    bool is_energy;     /* a domain, or the total */
};

/* Members that agree in name, unit, mode, type, scale and origin are one metric. */
struct metric {
    size_t index;            /* among the metrics of its recording or trace */
    const char *name;        /* shared only by metrics that add up */
    const char *stored_name; /* in the journal, or of the OTF2 member */
    const char *description, *unit;
    struct metric_origin origin;
    enum metric_mode mode;
    enum metric_timing timing;
    enum value_type type;
    int base; /* 2 or 10 */
    int64_t exponent;
    bool is_peak;          /* a high-water mark: only its greatest value means anything */
    bool counts_from_zero; /* in another tool's trace, where that is known */
    /* A journal has these two for a metric. An archive has the role for each series. */
    enum energy_role energy;
    bool may_be_dead; /* see METRIHOST_TRAIT_MAY_BE_DEAD */
};

/* A stored value as a double, not scaled. */
static inline double value_as_double(enum value_type type, union value value)
{
    return type == TYPE_DOUBLE ? value.d : type == TYPE_INT64 ? (double)value.i : (double)value.u;
}

/* The same with nothing rounded: a long double holds every 64-bit integer. */
static inline long double value_exact(enum value_type type, union value value)
{
    if (type == TYPE_DOUBLE)
        return value.d;
    return type == TYPE_INT64 ? (long double)value.i : (long double)value.u;
}

static inline double value_difference(enum value_type type, union value from, union value to)
{
    if (type == TYPE_DOUBLE)
        return to.d - from.d;
    bool falls = type == TYPE_INT64 ? to.i < from.i : to.u < from.u;
    return falls ? -(double)(from.u - to.u) : (double)(to.u - from.u);
}

/* What a counter counted between two readings, not scaled. */
double metric_step(const struct metric *metric, union value before, union value now, bool restart);
/* `stored` times base^exponent, correctly rounded for the usual exponents. */
double metric_scale(const struct metric *metric, double stored);

/* Whether they agree in mode, timing, type and scale. */
bool metric_same_format(const struct metric *a, const struct metric *b);

/* "accumulated", "absolute" or "relative". */
const char *metric_mode_name(enum metric_mode mode);

/* `texts` are the record's tail, and stay the caller's. False if the record is malformed. */
bool metric_from_record(struct metric *metric, const struct record_metric *record,
                        const char *const *texts);

/* The fields of an OTF2 MetricMember that are not text, but for the exponent. */
struct member_format {
    uint8_t mode, type, base; /* OTF2_MetricMode, OTF2_Type and OTF2_Base */
};

struct member_format metric_to_otf2(const struct metric *metric);
/* False for a mode or base that OTF2 does not know; the metric is then a level. */
bool metric_from_otf2(struct metric *metric, struct member_format format);

/* The OTF2_Type of each value_type. */
extern const uint8_t value_otf2_types[];
/* A metric's value has 64 bits, even where its writer names a narrower type. */
enum value_type value_type_from_otf2(uint8_t type);
