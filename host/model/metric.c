#include "model/metric.h"

#include <metrihost/extension.h>
#include <otf2/otf2.h>

#include "common/records.h"

double metric_step(const struct metric *metric, union value before, union value now, bool restart)
{
    if (metric->mode == MODE_RELATIVE)
        return value_as_double(metric->type, metric->timing == TIMING_NEXT ? before : now);
    return restart ? 0 : value_difference(metric->type, before, now);
}

double metric_scale(const struct metric *metric, double stored)
{
    enum { BEYOND_DOUBLES = 2000 };
    uint64_t power =
        metric->exponent < 0 ? -(uint64_t)metric->exponent : (uint64_t)metric->exponent;
    /* As exact as pow up to 1e22, without the page faults of its tables. */
    double factor =
        __builtin_powi(metric->base, power < BEYOND_DOUBLES ? (int)power : BEYOND_DOUBLES);
    /* 1e6 is exact and 1e-6 is not, so divide. */
    return metric->exponent < 0 ? stored / factor : stored * factor;
}

bool metric_same_format(const struct metric *a, const struct metric *b)
{
    return a->mode == b->mode && a->timing == b->timing && a->type == b->type &&
           a->base == b->base && a->exponent == b->exponent;
}

const char *metric_mode_name(enum metric_mode mode)
{
    static const char *const names[] = {"accumulated", "absolute", "relative"};
    return names[mode];
}

bool metric_from_record(struct metric *metric, const struct record_metric *record,
                        const char *const *texts)
{
    static const enum value_type types[] = {[SCOREP_METRIC_VALUE_INT64] = TYPE_INT64,
                                            [SCOREP_METRIC_VALUE_UINT64] = TYPE_UINT64,
                                            [SCOREP_METRIC_VALUE_DOUBLE] = TYPE_DOUBLE};
    if (record->mode >= SCOREP_INVALID_METRIC_MODE ||
        record->value_type >= SCOREP_INVALID_METRIC_VALUE_TYPE ||
        record->base >= SCOREP_INVALID_METRIC_BASE)
        return false;
    *metric = (struct metric){
        .origin.source = texts[0],
        .stored_name = texts[1],
        .description = texts[2],
        .unit = texts[3],
        .type = types[record->value_type],
        .base = record->base == SCOREP_METRIC_BASE_BINARY ? 2 : 10,
        .exponent = record->exponent,
        .is_peak = record->traits & METRIHOST_TRAIT_PEAK,
        .may_be_dead = record->traits & METRIHOST_TRAIT_MAY_BE_DEAD,
    };
    /* Score-P numbers the timings of each mode in our order. Only the first mode has START. */
    if (record->mode >= SCOREP_METRIC_MODE_RELATIVE_POINT) {
        metric->mode = MODE_RELATIVE;
        metric->timing = TIMING_POINT + record->mode - SCOREP_METRIC_MODE_RELATIVE_POINT;
    } else if (record->mode >= SCOREP_METRIC_MODE_ABSOLUTE_POINT) {
        metric->mode = MODE_ABSOLUTE;
        metric->timing = TIMING_POINT + record->mode - SCOREP_METRIC_MODE_ABSOLUTE_POINT;
    } else {
        metric->timing = record->mode;
    }
    if (record->traits & METRIHOST_TRAIT_IN_TOTAL)
        metric->energy = ENERGY_IN_TOTAL;
    else if (record->traits & METRIHOST_TRAIT_ENERGY)
        metric->energy = ENERGY_APART;
    return true;
}

/* OTF2_MetricMode holds our mode in its low bits, and our timing above them. */
enum { TIMING_SHIFT = 4 };

struct member_format metric_to_otf2(const struct metric *metric)
{
    return (struct member_format){
        .mode = (uint8_t)(metric->mode | metric->timing << TIMING_SHIFT),
        .type = value_otf2_types[metric->type],
        .base = metric->base == 2 ? OTF2_BASE_BINARY : OTF2_BASE_DECIMAL,
    };
}

bool metric_from_otf2(struct metric *metric, struct member_format format)
{
    unsigned mode = format.mode & OTF2_METRIC_VALUE_MASK, timing = format.mode >> TIMING_SHIFT;
    bool is_known =
        mode <= MODE_RELATIVE && timing <= TIMING_NEXT && format.base <= OTF2_BASE_DECIMAL;
    metric->mode = is_known ? mode : MODE_ABSOLUTE;
    metric->timing = is_known ? timing : TIMING_POINT;
    metric->type = value_type_from_otf2(format.type);
    metric->base = format.base == OTF2_BASE_BINARY ? 2 : 10;
    return is_known;
}

const uint8_t value_otf2_types[] = {[TYPE_UINT64] = OTF2_TYPE_UINT64,
                                    [TYPE_INT64] = OTF2_TYPE_INT64,
                                    [TYPE_DOUBLE] = OTF2_TYPE_DOUBLE};

enum value_type value_type_from_otf2(uint8_t type)
{
    if (type == OTF2_TYPE_DOUBLE || type == OTF2_TYPE_FLOAT)
        return TYPE_DOUBLE;
    return type >= OTF2_TYPE_INT8 && type <= OTF2_TYPE_INT64 ? TYPE_INT64 : TYPE_UINT64;
}
