/* Streams the records of one location after another. */
#include "trace/read/reader_internal.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <sys/stat.h>

#include "trace/libotf2.h"

enum {
    RECORDS_A_STEP = 1 << 16, /* between reports of progress */
    /* An OTF2_Reader searches all locations that it has met for each new one. */
    LOCATIONS_A_READER = 256,
    /* Interpolated clock offsets are rounded, which can turn a tie into a step back. */
    ROUNDING_TICKS = 2,
};

struct event_reader {
    struct trace *trace;
    const struct trace_visitor *visitor;
    OTF2_EvtReaderCallbacks *callbacks;
    double records_expected;
    int error;

    const struct trace_location *location;
    uint64_t id;          /* in its archive */
    bool has_definitions; /* of its own */
    uint64_t ticks;       /* of the record before */
    struct trace_attribute *attributes;
    size_t attribute_room;
    struct pairing pairing;
    struct trace_stack stack; /* the last of the location */
};

static OTF2_CallbackCode stop_on(struct event_reader *reading, int error)
{
    reading->error = error;
    return error ? OTF2_CALLBACK_INTERRUPT : OTF2_CALLBACK_SUCCESS;
}

static int flawed_record(struct event_reader *reading, uint64_t position, const char *flaw,
                         const char *handling)
{
    return reader_flaw(reading->trace, handling, "record %" PRIu64 " of location %" PRIu64 " %s",
                       position, reading->id, flaw);
}

static OTF2_CallbackCode pass_over(struct event_reader *reading, uint64_t position,
                                   const char *flaw)
{
    return stop_on(reading, flawed_record(reading, position, flaw, "such records are left out"));
}

static inline int advance_to(struct event_reader *reading, uint64_t ticks, uint64_t position)
{
    if (ticks >= reading->ticks)
        reading->ticks = ticks;
    else if (reading->ticks - ticks > ROUNDING_TICKS)
        return flawed_record(reading, position, "goes back in time",
                             "such records get the time of the one before");
    return 0;
}

static inline uint64_t time_now(const struct event_reader *reading)
{
    const struct trace_reader *reader = reading->trace->reader;
    return reader_nanoseconds(reader, reading->ticks) + reader->archive->shift;
}

/* False for a reference to anything but a string. */
static bool convert_value(const struct trace_reader *reader, OTF2_Type type,
                          OTF2_AttributeValue from, struct trace_attribute *to)
{
    if (type == OTF2_TYPE_STRING) {
        const struct definition *string = definition_find(reader, DEF_STRING, from.stringRef);
        to->type = TYPE_STRING;
        to->value.s = string ? string->name : "";
        return true;
    }
    if (type < OTF2_TYPE_UINT8 || type > OTF2_TYPE_DOUBLE)
        return false;
    const union value widened[] = {
        [OTF2_TYPE_UINT8].u = from.uint8,        [OTF2_TYPE_UINT16].u = from.uint16,
        [OTF2_TYPE_UINT32].u = from.uint32,      [OTF2_TYPE_UINT64].u = from.uint64,
        [OTF2_TYPE_INT8].i = (int64_t)from.int8, [OTF2_TYPE_INT16].i = from.int16,
        [OTF2_TYPE_INT32].i = from.int32,        [OTF2_TYPE_INT64].i = from.int64,
        [OTF2_TYPE_FLOAT].d = from.float32,      [OTF2_TYPE_DOUBLE].d = from.float64,
    };
    to->type = value_type_from_otf2(type);
    to->value = widened[type];
    return true;
}

/* Fills reading->attributes, and returns how many there are. */
static size_t convert_attributes(struct event_reader *reading, const OTF2_AttributeList *list,
                                 uint32_t listed)
{
    const struct trace_reader *reader = reading->trace->reader;
    if (listed > reading->attribute_room) {
        reading->attributes =
            xreallocarray(reading->attributes, listed, sizeof *reading->attributes);
        reading->attribute_room = listed;
    }
    size_t count = 0;
    for (uint32_t i = 0; i < listed; i++) {
        OTF2_AttributeRef id;
        OTF2_Type type;
        OTF2_AttributeValue value;
        OTF2_AttributeList_GetAttributeByIndex(list, i, &id, &type, &value);
        const struct definition *attribute = definition_find(reader, DEF_ATTRIBUTE, id);
        if (attribute && convert_value(reader, type, value, &reading->attributes[count]))
            reading->attributes[count++].name = attribute->name;
    }
    return count;
}

static inline size_t read_attributes(struct event_reader *reading, const OTF2_AttributeList *list)
{
    uint32_t listed = OTF2_AttributeList_GetNumberOfElements(list);
    return listed ? convert_attributes(reading, list, listed) : 0;
}

static bool is_restart(struct event_reader *reading, const OTF2_AttributeList *list)
{
    size_t count = read_attributes(reading, list);
    for (size_t i = 0; i < count; i++)
        if (strcmp(reading->attributes[i].name, PROPERTY_PREFIX PROPERTY_RESTART) == 0)
            return true;
    return false;
}

static bool has_types(const struct trace_class *metric_class, const OTF2_Type *types)
{
    for (size_t i = 0; i < metric_class->metrics.count; i++)
        if (types[i] != value_otf2_types[metric_class->metrics.items[i]->type])
            return false;
    return true;
}

/* False if `to` cannot hold the value. */
static bool retype(union value *value, enum value_type from, enum value_type to)
{
    double number = value_as_double(from, *value);
    if (to == TYPE_DOUBLE) {
        value->d = number;
        return true;
    }
    bool fits =
        to == TYPE_INT64 ? number >= -0x1p63 && number < 0x1p63 : number >= 0 && number < 0x1p64;
    if (fits && from == TYPE_DOUBLE && to == TYPE_INT64)
        value->i = (int64_t)round(number);
    else if (fits && from == TYPE_DOUBLE)
        value->u = (uint64_t)round(number);
    return fits || from == to;
}

static OTF2_CallbackCode pass_retyped(struct event_reader *reading, uint64_t position,
                                      struct trace_sample sample, const OTF2_Type *types)
{
    int error = flawed_record(reading, position, "has values of another type than their metric's",
                              "such values are converted");
    if (error)
        return stop_on(reading, error);
    union value values[UINT8_MAX];
    for (size_t i = 0; i < sample.count; i++) {
        values[i] = sample.values[i];
        if (!retype(&values[i], value_type_from_otf2(types[i]), sample.series[i]->metric->type))
            return pass_over(reading, position, "has a value that its metric cannot hold");
    }
    sample.values = values;
    return stop_on(reading, reading->visitor->sample(reading->visitor->context, &sample));
}

static OTF2_CallbackCode on_metric(OTF2_LocationRef location, OTF2_TimeStamp ticks,
                                   uint64_t position, void *context, OTF2_AttributeList *attributes,
                                   OTF2_MetricRef id, uint8_t count, const OTF2_Type *types,
                                   const OTF2_MetricValue *values)
{
    struct event_reader *reading = context;
    int error = advance_to(reading, ticks, position);
    if (error || !reading->visitor->sample)
        return stop_on(reading, error);
    struct definition *found = definition_find(reading->trace->reader, DEF_METRIC, id);
    if (!found || count != found->metric.model->metrics.count)
        return pass_over(reading, position, "fits no metric that is defined");
    struct metric_definition *metric = &found->metric;
    if (metric->bound_to != reading->location) {
        error = series_bind(reading->trace, metric, reading->location);
        if (error)
            return stop_on(reading, error);
    }

    _Static_assert(sizeof(union value) == sizeof(OTF2_MetricValue), "values are passed on");
    struct trace_sample sample = {
        .time = time_now(reading),
        .location = reading->location,
        .metric_class = metric->model,
        .count = count,
        .series = metric->series,
        .values = (const union value *)values,
        .restart = is_restart(reading, attributes),
    };
    if (!has_types(metric->model, types))
        return pass_retyped(reading, position, sample, types);
    return stop_on(reading, reading->visitor->sample(reading->visitor->context, &sample));
}

static inline OTF2_CallbackCode
pass_boundary(struct event_reader *reading, uint64_t ticks, uint64_t position,
              const OTF2_AttributeList *attributes, const struct trace_region *region,
              int (*pair)(struct pairing *, const struct trace_boundary *))
{
    if (!region)
        return pass_over(reading, position, "names no region that is defined");
    int error = advance_to(reading, ticks, position);
    if (error)
        return stop_on(reading, error);
    struct trace_boundary boundary = {
        .time = time_now(reading), .location = reading->location, .region = region};
    if (reading->visitor->wants_attributes) {
        boundary.attribute_count = read_attributes(reading, attributes);
        boundary.attributes = reading->attributes;
    }
    return stop_on(reading, pair(&reading->pairing, &boundary));
}

static inline const struct trace_region *find_region(const struct event_reader *reading,
                                                     OTF2_RegionRef id)
{
    const struct definition *found = definition_find(reading->trace->reader, DEF_REGION, id);
    return found ? found->region.model : NULL;
}

static OTF2_CallbackCode on_enter(OTF2_LocationRef location, OTF2_TimeStamp ticks,
                                  uint64_t position, void *context, OTF2_AttributeList *attributes,
                                  OTF2_RegionRef region)
{
    return pass_boundary(context, ticks, position, attributes, find_region(context, region),
                         pairing_enter);
}

static OTF2_CallbackCode on_leave(OTF2_LocationRef location, OTF2_TimeStamp ticks,
                                  uint64_t position, void *context, OTF2_AttributeList *attributes,
                                  OTF2_RegionRef region)
{
    return pass_boundary(context, ticks, position, attributes, find_region(context, region),
                         pairing_leave);
}

static OTF2_CallbackCode pass_context(struct event_reader *reading, uint64_t ticks,
                                      uint64_t position, const OTF2_AttributeList *attributes,
                                      OTF2_CallingContextRef id,
                                      int (*pair)(struct pairing *, const struct trace_boundary *))
{
    const struct definition *found = definition_find(reading->trace->reader, DEF_CONTEXT, id);
    if (!found)
        return pass_over(reading, position, "names no calling context that is defined");
    if (!found->context->region)
        return OTF2_CALLBACK_SUCCESS;
    return pass_boundary(reading, ticks, position, attributes, found->context->region, pair);
}

/* With unwinding on, Score-P writes these two in place of Enter and Leave. */
static OTF2_CallbackCode on_context_enter(OTF2_LocationRef location, OTF2_TimeStamp ticks,
                                          uint64_t position, void *context,
                                          OTF2_AttributeList *attributes, OTF2_CallingContextRef id,
                                          uint32_t unwind_distance)
{
    return pass_context(context, ticks, position, attributes, id, pairing_enter);
}

static OTF2_CallbackCode on_context_leave(OTF2_LocationRef location, OTF2_TimeStamp ticks,
                                          uint64_t position, void *context,
                                          OTF2_AttributeList *attributes, OTF2_CallingContextRef id)
{
    return pass_context(context, ticks, position, attributes, id, pairing_leave);
}

static OTF2_CallbackCode on_stack(OTF2_LocationRef location, OTF2_TimeStamp ticks,
                                  uint64_t position, void *context, OTF2_AttributeList *attributes,
                                  OTF2_CallingContextRef id, uint32_t unwind_distance,
                                  OTF2_InterruptGeneratorRef generator_id)
{
    struct event_reader *reading = context;
    const struct trace_reader *reader = reading->trace->reader;
    const struct definition *found = definition_find(reader, DEF_CONTEXT, id);
    if (!found)
        return pass_over(reading, position, "names no calling context that is defined");
    int error = advance_to(reading, ticks, position);
    if (error)
        return stop_on(reading, error);
    const struct definition *generator = definition_find(reader, DEF_GENERATOR, generator_id);
    struct trace_stack *stack = &reading->stack;
    stack->time = time_now(reading);
    stack->period_ns = generator ? generator->period_ns : 0;
    stack->context = found->context;
    size_t count = read_attributes(reading, attributes);
    stacks_take_attributes(reading->trace, stack, reading->attributes, count);
    return stop_on(reading, reading->visitor->stack(reading->visitor->context, stack));
}

/* Other tools' records of a kind that this libotf2 does not know are passed over. We write none. */
static OTF2_CallbackCode on_unknown(OTF2_LocationRef location, OTF2_TimeStamp ticks,
                                    uint64_t position, void *context,
                                    OTF2_AttributeList *attributes)
{
    return pass_over(context, position, "is of no known kind");
}

static OTF2_EvtReaderCallbacks *new_callbacks(const struct trace *trace,
                                              const struct trace_visitor *visitor)
{
    OTF2_EvtReaderCallbacks *callbacks = must(OTF2_EvtReaderCallbacks_New());
    /* Even if no sample is wanted: a call that is never left ends with the last of them. */
    OTF2_EvtReaderCallbacks_SetMetricCallback(callbacks, on_metric);
    if (visitor->enter || visitor->leave) {
        OTF2_EvtReaderCallbacks_SetEnterCallback(callbacks, on_enter);
        OTF2_EvtReaderCallbacks_SetLeaveCallback(callbacks, on_leave);
        OTF2_EvtReaderCallbacks_SetCallingContextEnterCallback(callbacks, on_context_enter);
        OTF2_EvtReaderCallbacks_SetCallingContextLeaveCallback(callbacks, on_context_leave);
    }
    if (visitor->stack)
        OTF2_EvtReaderCallbacks_SetCallingContextSampleCallback(callbacks, on_stack);
    if (trace_is_ours(trace))
        OTF2_EvtReaderCallbacks_SetUnknownCallback(callbacks, on_unknown);
    return callbacks;
}

static char *location_file(const struct event_reader *reading, const char *suffix)
{
    return xasprintf("%s/%" PRIu64 ".%s", reading->trace->reader->archive->folder, reading->id,
                     suffix);
}

/* libotf2 keeps the mapping tables and clock offsets that it meets here, and applies them. */
static int read_local_definitions(struct event_reader *reading)
{
    struct trace *trace = reading->trace;
    AUTO_FREE char *path = location_file(reading, "def");
    /* Without them, the records of a merged run would be read as another's. */
    bool is_needed = trace_run_is_merged(reading->location->run);
    struct stat status;
    bool is_empty = stat(path, &status) ? errno == ENOENT : status.st_size == OTF2_EMPTY_FILE_SIZE;
    reading->has_definitions = !is_empty;
    if (is_empty)
        return is_needed ? reader_damaged(trace->path, "%s is missing or empty", path) : 0;
    uint64_t size = 0;
    int error = reader_check_file(trace->path, path, &size);
    if (error)
        return error;
    OTF2_Reader *otf2 = trace->reader->otf2;
    OTF2_DefReader *definitions = OTF2_Reader_GetDefReader(otf2, reading->id);
    uint64_t count = size;
    bool read = definitions &&
                OTF2_Reader_ReadLocalDefinitions(otf2, definitions, size, &count) == OTF2_SUCCESS;
    if (definitions)
        OTF2_Reader_CloseDefReader(otf2, definitions);
    return read && count < size ? 0 : reader_library_failed(trace->path, path, "cannot be read");
}

static void report_progress(const struct event_reader *reading)
{
    const struct trace_progress *progress = &reading->visitor->progress;
    double done = (double)reading->trace->records_read / reading->records_expected;
    if (progress->report)
        progress->report(progress->context, done < 1 ? done : 1);
}

/* No file has as many records as bytes: that ends a reading which damage sent round in circles. */
static int read_records(struct event_reader *reading, const char *path, uint64_t size)
{
    struct trace *trace = reading->trace;
    OTF2_Reader *otf2 = trace->reader->otf2;
    OTF2_EvtReader *events = OTF2_Reader_GetEvtReader(otf2, reading->id);
    if (!events)
        return reader_library_failed(trace->path, path, "cannot be read");
    OTF2_EvtReader_SetCallbacks(events, reading->callbacks, reading);
    OTF2_EvtReader_ApplyMappingTables(events, reading->has_definitions);
    OTF2_EvtReader_ApplyClockOffsets(events, reading->has_definitions);

    OTF2_ErrorCode code;
    uint64_t count = 0, step = 0;
    do {
        code = OTF2_Reader_ReadLocalEvents(otf2, events, RECORDS_A_STEP, &step);
        count += step;
        trace->records_read += step;
        report_progress(reading);
    } while (code == OTF2_SUCCESS && step == RECORDS_A_STEP && count < size);
    OTF2_Reader_CloseEvtReader(otf2, events);

    if (reading->error)
        return reading->error;
    if (code != OTF2_SUCCESS || count >= size)
        return reader_library_failed(trace->path, path, "cannot be read to its end");
    uint64_t expected = reading->location->records;
    if (count < expected || (count > expected && trace_is_ours(trace)))
        return reader_flaw(trace, "some may be lost",
                           "%s has %" PRIu64 " records, and should have %" PRIu64, path, count,
                           expected);
    return 0;
}

static int read_files(struct event_reader *reading)
{
    struct trace *trace = reading->trace;
    struct trace_reader *reader = trace->reader;
    AUTO_FREE char *path = location_file(reading, "evt");
    uint64_t size = 0;
    int error = reader_check_file(trace->path, path, &size);
    if (error)
        return error == -ENOENT && reading->location->records == 0 ? 0 : error;

    if (reader->locations_met == LOCATIONS_A_READER)
        trace_rest(trace);
    if (!reader->otf2 && (error = reader_open_archive(trace)))
        return error;
    if (reader->locations_met++ == 0) {
        OTF2_Reader_OpenDefFiles(reader->otf2);
        OTF2_Reader_OpenEvtFiles(reader->otf2);
    }
    otf2_error_reset();
    error = read_local_definitions(reading);
    return error ? error : read_records(reading, path, size);
}

static int read_location(struct event_reader *reading, const struct trace_location *location)
{
    const struct trace_visitor *visitor = reading->visitor;
    if (visitor->wants && !visitor->wants(visitor->context, location))
        return 0;
    const struct trace_reader *reader = reading->trace->reader;
    if (reader->archive_count > 1)
        reader_take_archive(reading->trace, location->run->index);
    reading->location = location;
    reading->id = location->id - reader->archive->first_location;
    reading->ticks = 0;
    reading->stack = (struct trace_stack){.location = location};
    int error = visitor->begin_location ? visitor->begin_location(visitor->context, location) : 0;
    if (!error && short_threads_have(reading->trace, location))
        error = short_threads_replay(reading->trace, location, visitor);
    else if (!error)
        error = read_files(reading);
    reader_check_span(reading->trace, time_now(reading));
    if (!error)
        error = pairing_end(&reading->pairing, location, time_now(reading));
    if (!error && visitor->end_location)
        error = visitor->end_location(visitor->context, location);
    return error;
}

int trace_read_some(struct trace *trace, const struct trace_location *const *locations,
                    size_t count, const struct trace_visitor *visitor)
{
    struct event_reader reading = {
        .trace = trace,
        .visitor = visitor,
        .callbacks = new_callbacks(trace, visitor),
        .records_expected = 1,
        .pairing = {.trace = trace, .visitor = visitor},
    };
    for (size_t i = 0; i < count; i++)
        reading.records_expected += (double)locations[i]->records;
    trace->records_read = 0;
    int error = 0;
    for (size_t i = 0; i < count && !error; i++)
        error = read_location(&reading, locations[i]);
    /* It would refuse a location's mapping tables the second time. */
    trace_rest(trace);
    OTF2_EvtReaderCallbacks_Delete(reading.callbacks);
    free(reading.attributes);
    free(reading.pairing.open);
    return error;
}

int trace_read(struct trace *trace, const struct trace_visitor *visitor)
{
    return trace_read_some(trace, (const struct trace_location *const *)trace->locations.items,
                           trace->locations.count, visitor);
}

struct series_reading {
    series_callback *add;
    size_t slots;
    void **states; /* by trace_series.slot */
};

static int pass_values(void *context, const struct trace_sample *sample)
{
    const struct series_reading *reading = context;
    for (size_t i = 0; i < sample->count; i++) {
        size_t slot = sample->series[i]->slot;
        if (slot < reading->slots && reading->states[slot])
            reading->add(reading->states[slot], sample->time, sample->values[i], sample->restart);
    }
    return 0;
}

int series_read(struct trace *trace, const struct series_sink *sinks, size_t count,
                series_callback *add)
{
    int error = 0;
    for (size_t i = 0; i < count && !error;) {
        const struct trace_location *location = sinks[i].series->location;
        AUTO_FREE void **states = xcalloc(location->series.count, sizeof *states);
        for (; i < count && sinks[i].series->location == location; i++)
            states[sinks[i].series->slot] = sinks[i].state;
        struct series_reading reading = {
            .add = add, .slots = location->series.count, .states = states};
        error =
            trace_read_some(trace, &location, 1,
                            &(struct trace_visitor){.context = &reading, .sample = pass_values});
    }
    return error;
}
