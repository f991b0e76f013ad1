/* A counter track for each series and a slice for each call, each below its owner. */
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/memory.h"
#include "export/perfetto/stacks.h"

enum { SEQUENCE = 1, SEQ_INCREMENTAL_STATE_CLEARED = 1 };

/* A track's uuid is made of its kind and its index among those. */
enum track_kind {
    TRACK_SERIES = 1,
    TRACK_THREAD,
    TRACK_PROCESS,
    TRACK_RUN,
    TRACK_HOST,
    TRACK_KINDS
};

struct host_track {
    const char *name;
    uint64_t track;
    UT_hash_handle hh;
};

struct perfetto {
    const struct export_job *job;
    struct host_track *hosts;
    bool *described; /* by uuid, for threads, processes and runs */
    /* Perfetto takes a trace for one machine's, and would mix up the equal pids of two. */
    bool one_host;
    struct perfetto_stacks stacks;
    uint8_t *packed;
    size_t packed_size;
};

static uint64_t uuid_of(enum track_kind kind, size_t index)
{
    return index * TRACK_KINDS + kind;
}

static void write_packet(void *state, Perfetto__TracePacket *packet)
{
    struct perfetto *out = state;
    packet->trusted_packet_sequence_id = SEQUENCE;
    Perfetto__Trace trace = {MESSAGE(trace), .n_packet = 1, .packet = &packet};
    /* To measure a packet costs as much as to pack it, and a counter's is always small. */
    const Perfetto__TrackEvent *event = packet->track_event;
    if (!event || event->name || event->n_debug_annotations > 0) {
        size_t size = perfetto__trace__get_packed_size(&trace);
        if (size > out->packed_size)
            out->packed = xreallocarray(out->packed, out->packed_size = size, 1);
    }
    fwrite_unlocked(out->packed, 1, perfetto__trace__pack(&trace, out->packed), out->job->stream);
}

static void write_event(struct perfetto *out, Perfetto__TrackEvent *event,
                        Perfetto__TrackEvent__Type type, uint64_t track, uint64_t time)
{
    event->type = type;
    event->track_uuid = track;
    Perfetto__TracePacket packet = {MESSAGE(trace_packet), .has_timestamp = true, .timestamp = time,
                                    .track_event = event};
    write_packet(out, &packet);
}

/* `parent` is 0 for none. */
static void write_track(struct perfetto *out, Perfetto__TrackDescriptor track, uint64_t uuid,
                        uint64_t parent)
{
    track.uuid = uuid;
    track.has_parent_uuid = parent != 0;
    track.parent_uuid = parent;
    write_packet(out, &(Perfetto__TracePacket){MESSAGE(trace_packet), .track_descriptor = &track});
}

static void write_group(struct perfetto *out, const char *name, uint64_t uuid, uint64_t parent)
{
    Perfetto__TrackDescriptor track = {MESSAGE(track_descriptor), .name = (char *)name};
    write_track(out, track, uuid, parent);
}

static bool is_new(struct perfetto *out, uint64_t uuid)
{
    bool was_described = out->described[uuid];
    out->described[uuid] = true;
    return !was_described;
}

static uint64_t host_track(struct perfetto *out, const char *name)
{
    struct host_track *host;
    HASH_FIND_STR(out->hosts, name, host);
    if (!host) {
        host = xcalloc(1, sizeof *host);
        *host =
            (struct host_track){.name = name, .track = uuid_of(TRACK_HOST, HASH_COUNT(out->hosts))};
        HASH_ADD_KEYPTR(hh, out->hosts, name, strlen(name), host);
        write_group(out, *name ? name : "host", host->track, 0);
    }
    return host->track;
}

static uint64_t run_track(struct perfetto *out, const struct trace_run *run)
{
    uint64_t uuid = uuid_of(TRACK_RUN, run->index);
    if (is_new(out, uuid)) {
        const char *rank = facts_text(&run->facts, FACT_JOB_RANK);
        const char *program = facts_text(&run->facts, FACT_ARGUMENT);
        AUTO_FREE char *name =
            rank ? xasprintf("rank %s", rank) : xasprintf("%s (all)", program ? program : "run");
        write_group(out, name, uuid, out->one_host ? 0 : host_track(out, run->host));
    }
    return uuid;
}

/* With its id, or else its index: Perfetto merges neighbours of one name. */
static char *group_name(const char *name, int64_t id, size_t index)
{
    return id < 0 ? xasprintf("%s #%zu", name, index) : xasprintf("%s %lld", name, (long long)id);
}

static bool is_native(const struct perfetto *out, const struct trace_process *process)
{
    return out->one_host && process && process->pid > 0 && process->pid <= INT32_MAX;
}

static uint64_t process_track(struct perfetto *out, const struct trace_process *process)
{
    uint64_t uuid = uuid_of(TRACK_PROCESS, process->index);
    if (!is_new(out, uuid))
        return uuid;
    if (!is_native(out, process)) {
        AUTO_FREE char *name =
            process->mpi_rank >= 0
                ? xasprintf("%s (rank %lld)", process->name, (long long)process->mpi_rank)
                : group_name(process->name, process->pid, process->index);
        bool in_rank = facts_text(&process->run->facts, FACT_JOB_RANK);
        write_group(out, name, uuid,
                    in_rank ? run_track(out, process->run) : host_track(out, process->host));
        return uuid;
    }
    Perfetto__ProcessDescriptor descriptor = {MESSAGE(process_descriptor),
                                              .pid = (int32_t)process->pid,
                                              .process_name = (char *)process->name};
    Perfetto__TrackDescriptor track = {MESSAGE(track_descriptor), .process = &descriptor};
    write_track(out, track, uuid, 0);
    return uuid;
}

static uint64_t thread_track(struct perfetto *out, const struct trace_location *thread)
{
    uint64_t uuid = uuid_of(TRACK_THREAD, thread->index);
    if (!is_new(out, uuid))
        return uuid;
    uint64_t parent =
        thread->process ? process_track(out, thread->process) : run_track(out, thread->run);
    if (!is_native(out, thread->process) || thread->tid <= 0) {
        AUTO_FREE char *name = group_name(thread->name, thread->tid, thread->index);
        write_group(out, name, uuid, parent);
        return uuid;
    }
    Perfetto__ThreadDescriptor descriptor = {
        MESSAGE(thread_descriptor), .pid = (int32_t)thread->process->pid, .tid = thread->tid,
        .thread_name = (char *)thread->name};
    Perfetto__TrackDescriptor track = {MESSAGE(track_descriptor), .thread = &descriptor};
    write_track(out, track, uuid, parent);
    return uuid;
}

static uint64_t parent_track(struct perfetto *out, const struct trace_series *series)
{
    if (series->thread)
        return thread_track(out, series->thread);
    if (series->process)
        return process_track(out, series->process);
    if (series->scope == SCOPE_ONCE)
        return 0;
    return series->scope == SCOPE_HOST ? host_track(out, series->host)
                                       : run_track(out, series->location->run);
}

/* Counters hold stored values, to be exact, so the scale goes into the unit: "ns", "x 1024 B". */
static char *stored_unit(const struct metric *metric, const char *scale)
{
    static const char *const prefixes[] = {"m", "u", "n"};
    int64_t exponent = metric->exponent;
    if (exponent == 0)
        return xstrdup(metric->unit);
    bool is_si = strlen(metric->unit) == 1 && strchr("sJWVA", *metric->unit);
    if (is_si && metric->base == 10 && (exponent == -3 || exponent == -6 || exponent == -9))
        return xasprintf("%s%s", prefixes[-exponent / 3 - 1], metric->unit);
    return xasprintf("x %s %s", scale, metric->unit);
}

static int add_series(void *state, const struct export_series *described, uint64_t time)
{
    const struct trace_series *series = described->stored;
    const struct metric *metric = series->metric;
    const char *quality = described->quality, *reasons = described->reasons;
    AUTO_FREE char *unit = stored_unit(metric, described->scale);
    AUTO_FREE char *name = xasprintf("%s%s%s%s%s%s", metric->name, series->part ? ", " : "",
                                     series->part ? series->part : "", *quality ? " (" : "",
                                     quality, *quality ? ")" : "");
    AUTO_FREE char *description =
        xasprintf("%s%s%s%s%s", metric->description, *metric->description ? "; " : "",
                  described->mode, *reasons ? "; " : "", reasons);
    Perfetto__CounterDescriptor counter = {MESSAGE(counter_descriptor), .unit_name = unit};
    Perfetto__TrackDescriptor track = {MESSAGE(track_descriptor), .name = name,
                                       .description = description, .counter = &counter};
    write_track(state, track, uuid_of(TRACK_SERIES, series->index), parent_track(state, series));
    return 0;
}

static void annotate(Perfetto__TrackEvent *event, struct trace_attribute attribute)
{
    Perfetto__DebugAnnotation *annotation = xcalloc(1, sizeof *annotation);
    perfetto__debug_annotation__init(annotation);
    annotation->name = (char *)attribute.name;
    annotation->has_uint_value = attribute.type == TYPE_UINT64;
    annotation->uint_value = attribute.value.u;
    annotation->has_int_value = attribute.type == TYPE_INT64;
    annotation->int_value = attribute.value.i;
    annotation->has_double_value = attribute.type == TYPE_DOUBLE;
    annotation->double_value = attribute.value.d;
    annotation->string_value = attribute.type == TYPE_STRING ? (char *)attribute.value.s : NULL;
    event->debug_annotations =
        array_grow(event->debug_annotations, event->n_debug_annotations, sizeof annotation);
    event->debug_annotations[event->n_debug_annotations++] = annotation;
}

static void free_annotations(Perfetto__TrackEvent *event)
{
    for (size_t i = 0; i < event->n_debug_annotations; i++)
        free(event->debug_annotations[i]);
    free(event->debug_annotations);
}

static int write_sample(void *state, const struct trace_sample *sample)
{
    for (size_t i = 0; i < sample->count; i++) {
        enum value_type type = sample->series[i]->metric->type;
        union value value = sample->values[i];
        bool too_large = type == TYPE_UINT64 && value.u > INT64_MAX;
        CLEANUP(free_annotations) Perfetto__TrackEvent event = {MESSAGE(track_event)};
        event.has_double_counter_value = type == TYPE_DOUBLE || too_large;
        event.double_counter_value = value_as_double(type, value);
        event.has_counter_value = !event.has_double_counter_value;
        event.counter_value = value.i;
        if (too_large)
            annotate(&event, (struct trace_attribute){"stored", type, value});
        if (sample->restart)
            annotate(&event, (struct trace_attribute){"restart", TYPE_UINT64, {1}});
        write_event(state, &event, PERFETTO__TRACK_EVENT__TYPE__TYPE_COUNTER,
                    uuid_of(TRACK_SERIES, sample->series[i]->index), sample->time);
    }
    return 0;
}

static int enter(void *state, const struct export_call *call)
{
    CLEANUP(free_annotations)
    Perfetto__TrackEvent event = {MESSAGE(track_event), .name = (char *)call->region->name};
    for (size_t i = 0; i < call->attribute_count; i++)
        annotate(&event, call->attributes[i]);
    if (call->partial)
        annotate(&event, (struct trace_attribute){"quality", TYPE_STRING, {.s = "partial"}});
    write_event(state, &event, PERFETTO__TRACK_EVENT__TYPE__TYPE_SLICE_BEGIN,
                thread_track(state, call->location), call->entered);
    return 0;
}

static int leave(void *state, const struct export_call *call, uint64_t time)
{
    if (call->ending == NEVER_ENDED)
        return 0;
    Perfetto__TrackEvent event = {MESSAGE(track_event)};
    write_event(state, &event, PERFETTO__TRACK_EVENT__TYPE__TYPE_SLICE_END,
                uuid_of(TRACK_THREAD, call->location->index), time);
    return 0;
}

static int write_stack(void *state, const struct trace_stack *stack)
{
    perfetto_stacks_write(&((struct perfetto *)state)->stacks, stack);
    return 0;
}

static void write_clocks(struct perfetto *out)
{
    const struct trace *trace = out->job->trace;
    Perfetto__BuiltinClock own = PERFETTO__BUILTIN_CLOCK__BUILTIN_CLOCK_MONOTONIC;
    Perfetto__ClockSnapshot__Clock start = {MESSAGE(clock_snapshot__clock), .clock_id = own,
                                            .timestamp = trace->start};
    Perfetto__ClockSnapshot__Clock wall = {
        MESSAGE(clock_snapshot__clock), .clock_id = PERFETTO__BUILTIN_CLOCK__BUILTIN_CLOCK_REALTIME,
        .timestamp = trace->start + trace->wall_offset};
    Perfetto__ClockSnapshot__Clock *clocks[] = {&start, &wall};
    Perfetto__ClockSnapshot snapshot = {MESSAGE(clock_snapshot), .clocks = clocks,
                                        .n_clocks = trace->has_wall_time ? 2 : 1,
                                        .primary_trace_clock = own};
    Perfetto__TracePacketDefaults defaults = {MESSAGE(trace_packet_defaults),
                                              .timestamp_clock_id = own};
    Perfetto__TracePacket packet = {MESSAGE(trace_packet), .clock_snapshot = &snapshot,
                                    .trace_packet_defaults = &defaults, .has_sequence_flags = true,
                                    .sequence_flags = SEQ_INCREMENTAL_STATE_CLEARED};
    write_packet(out, &packet);
}

static int begin(const struct export_job *job, void **state)
{
    const struct trace *trace = job->trace;
    struct perfetto *out = *state = xcalloc(1, sizeof *out);
    out->job = job;
    out->packed = xcalloc(out->packed_size = 256, 1);
    size_t most = trace->locations.count + trace->processes.count + trace->runs.count;
    out->described = xcalloc(most, TRACK_KINDS * sizeof *out->described);
    out->one_host = true;
    array_for_each (run, &trace->runs)
        out->one_host &= strcmp((*run)->host, trace->runs.items[0]->host) == 0;
    out->stacks = (struct perfetto_stacks){
        .trace = trace, .one_host = out->one_host, .write = write_packet, .context = out};
    write_clocks(out);
    return 0;
}

static void free_perfetto(void *state)
{
    struct perfetto *out = state;
    HASH_FREE(out->hosts, free);
    perfetto_stacks_free(&out->stacks);
    free(out->described);
    free(out->packed);
    free(out);
}

const struct exporter metrihost_exporter = {
    .version = METRIHOST_VERSION,
    .is_binary = true,
    .begin = begin,
    .series = add_series,
    .sample = write_sample,
    .enter = enter,
    .leave = leave,
    .stack = write_stack,
    .free = free_perfetto,
};
