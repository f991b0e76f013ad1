#include "caller.h"

#include <math.h>

#include "common/region_filter.h"

/* The agent is preloaded only if some plugin runs inside the program. */
extern boundary_read_function read_boundary __asm__(BOUNDARY_READ_SYMBOL)
    __attribute__((weak, visibility("default")));

uint32_t counters_define(struct caller *caller, uint32_t metric, const char *name)
{
    struct record_call_counter record = {{.type = RECORD_CALL_COUNTER}, metric};
    uint32_t counter = caller->table->counter_count;
    if (counter == CALL_MOST_COUNTERS ||
        !caller_map_table(caller, call_table_size(CALL_MOST_PATHS, counter + 1)) ||
        !channel_record(&caller->channel, &record.header, sizeof record,
                        (const char *[]){name, NULL}))
        return CHANNEL_NO_ID;
    __atomic_store_n(&caller->table->counter_count, counter + 1, __ATOMIC_RELEASE);
    return counter;
}

static unsigned which_plugins(void)
{
    return region_filter_wants_counters() ? BOUNDARY_ALL : 0;
}

void counters_start(struct caller *caller)
{
    struct boundary_value *values = caller->readings[0];
    size_t count =
        read_boundary ? read_boundary(0, which_plugins(), values, CALL_MOST_COUNTERS) : 0;
    for (size_t i = 0; i < count && i < CALL_MOST_COUNTERS; i++) {
        if (counters_define(caller, CHANNEL_NO_ID, values[i].metric->name) == CHANNEL_NO_ID)
            return;
        caller->read_count++;
    }
}

static void read_at(const struct caller *caller, uint64_t time, struct boundary_value *values)
{
    read_boundary(time, which_plugins() | (caller->top->state == FRAME_TRACED ? BOUNDARY_STORE : 0),
                  values, caller->read_count);
}

static struct boundary_value *readings_of(struct caller *caller, const struct frame *frame)
{
    return caller->readings[frame - caller->frames];
}

void counters_begin(struct caller *caller)
{
    read_at(caller, caller->top->path->totals.begun, readings_of(caller, caller->top));
}

/* NAN, which spoils the path's total for good, unless this is a running count that was read. */
static double difference(const struct boundary_value *before, const struct boundary_value *after)
{
    if (!before->is_read || !after->is_read ||
        after->metric->mode > SCOREP_METRIC_MODE_ACCUMULATED_NEXT)
        return NAN;
    if (after->metric->value_type != SCOREP_METRIC_VALUE_DOUBLE) {
        int64_t step = (int64_t)(after->bits - before->bits);
        return step < 0 && after->metric->value_type == SCOREP_METRIC_VALUE_UINT64 ? NAN
                                                                                   : (double)step;
    }
    double from, to;
    memcpy(&from, &before->bits, sizeof from);
    memcpy(&to, &after->bits, sizeof to);
    return to - from;
}

void counters_end(struct caller *caller, uint64_t now)
{
    struct boundary_value after[CALL_MOST_COUNTERS];
    read_at(caller, now, after);
    const struct boundary_value *before = readings_of(caller, caller->top);
    for (uint32_t i = 0; i < caller->read_count; i++)
        caller->table->counters[i][caller->top->path->id] += difference(&before[i], &after[i]);
}

void counters_reset(struct caller *caller)
{
    struct call_table *table = caller->table;
    for (uint32_t i = 0; i < table->counter_count; i++)
        memset(table->counters[i], 0, table->path_count * sizeof(double));
    if (!caller->read_count)
        return;
    read_at(caller, table->state.reset, caller->readings[0]);
    for (const struct frame *frame = caller->top; frame > caller->frames; frame--)
        memcpy(readings_of(caller, frame), caller->readings[0], sizeof caller->readings[0]);
}
