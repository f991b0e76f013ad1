#include "trace/convert/archive.h"

#include <string.h>
#include <sys/param.h>

#include "base/text.h"
#include "common/call_table.h"
#include "model/call.h"

static const struct {
    const char *name;
    OTF2_RegionRole role;
    OTF2_RegionFlag flags;
} kinds[] = {
    [CALL_REGION] = {"region", OTF2_REGION_ROLE_CODE},
    [CALL_PHASE] = {"phase", OTF2_REGION_ROLE_CODE, OTF2_REGION_FLAG_PHASE},
    [CALL_LOOP] = {"loop", OTF2_REGION_ROLE_LOOP},
};
static const OTF2_Type attribute_types[] = {
    [ATTRIBUTE_INT64] = OTF2_TYPE_INT64,
    [ATTRIBUTE_DOUBLE] = OTF2_TYPE_DOUBLE,
    [ATTRIBUTE_STRING] = OTF2_TYPE_STRING,
};

/* A thread that crashed or called exec did not say when; other streams may know better. */
static uint64_t closing_time(const struct recording *recording,
                             const struct layout_location *location,
                             const struct recorded_caller *caller)
{
    uint64_t end = calls_end_of(recording, caller);
    array_for_each (each, &location->streams) {
        const struct recorded_stream *other = *each;
        uint64_t gone = other->thread_gone ? other->end : 0;
        if (other->caller)
            gone = other->begin;
        if (!caller->state.ended && gone > caller->thread.begin)
            end = MIN(end, gone);
    }
    array_for_each (path, &caller->paths)
        end = MAX(end, MIN(path->totals.begun, recording->latest));
    return MAX(end, caller->stream->lane->latest);
}

int archive_calls_close(struct recording *recording, const struct layout_location *location)
{
    array_for_each (stream, &location->streams) {
        if (!(*stream)->caller)
            continue;
        struct record_boundary last = {.header = {sizeof last, RECORD_LEAVE}};
        last.time = closing_time(recording, location, (*stream)->caller);
        int error = spool_add(&recording->spool, (*stream)->lane, (const void *)&last);
        if (error)
            return error;
    }
    return 0;
}

static OTF2_StringRef foreign_string(struct archive_writer *archive, const char *text)
{
    AUTO_FREE char *valid = text_as_utf8(text);
    return archive_string(archive, valid);
}

OTF2_AttributeRef archive_attribute_ref(struct archive_writer *archive, const char *name,
                                        uint32_t type)
{
    struct attribute_key key = {foreign_string(archive, name), type};
    struct archive_attribute *attribute;
    HASH_FIND_OR_ADD(archive->attributes, key, key, attribute); // NOLINT: the key is whole
    if (!attribute->ref)
        attribute->ref = ARCHIVE_RESTART_ATTRIBUTE + HASH_COUNT(archive->attributes);
    return attribute->ref;
}

static void list_attributes(struct call_writer *writer, const struct record_boundary *boundary)
{
    enum { MOST_ATTRIBUTES = 64 }; /* an event must fit into a chunk */
    const struct call_attribute *attribute = NULL;
    for (int i = 0; i < MOST_ATTRIBUTES && (attribute = calls_next_attribute(boundary, attribute));
         i++) {
        const char *name = (const char *)(attribute + 1);
        OTF2_AttributeRef ref = archive_attribute_ref(writer->archive, name, attribute->type);
        OTF2_AttributeValue value = {.uint64 = attribute->bits};
        if (attribute->type == ATTRIBUTE_STRING)
            value.stringRef = foreign_string(writer->archive, name + strlen(name) + 1);
        if (!OTF2_AttributeList_TestAttributeByID(writer->attributes, ref))
            OTF2_AttributeList_AddAttribute(writer->attributes, ref,
                                            attribute_types[attribute->type], value);
    }
}

static void count_call(struct recorded_path *path, uint64_t begin, uint64_t end)
{
    struct call_totals *totals = &path->totals;
    totals->begun = 0;
    totals->calls++;
    totals->ns += end - begin;
    totals->min_ns = MIN(totals->min_ns, end - begin);
    totals->max_ns = MAX(totals->max_ns, end - begin);
    path->counters.count = 0;
}

static void leave(struct call_writer *writer, uint64_t time, bool was_left_open)
{
    struct recorded_path *path = &writer->caller->paths.items[writer->top];
    OTF2_EvtWriter_Leave(writer->otf2, writer->attributes, time, path->region->index);
    path->traced++;
    path->was_left_open |= was_left_open;
    if (path->entered >= path->as_of)
        count_call(path, path->entered, time);
    writer->top = path->parent;
}

/* Ends the calls inside path `id`. False, with nothing done, if that path is not open. */
static bool unwind(struct call_writer *writer, uint32_t id, uint64_t time)
{
    const struct recorded_path *paths = writer->caller->paths.items;
    uint32_t open = writer->top;
    while (open > id)
        open = paths[open].parent;
    while (open == id && writer->top != id)
        leave(writer, time, true);
    return open == id;
}

static void enter(struct call_writer *writer, const struct record_boundary *record)
{
    struct recorded_path *path = &writer->caller->paths.items[record->path];
    if (!unwind(writer, path->parent, record->time))
        return;
    list_attributes(writer, record);
    OTF2_EvtWriter_Enter(writer->otf2, writer->attributes, record->time, path->region->index);
    path->entered = record->time;
    writer->top = record->path;
}

/* Counts the open calls that had no Enter. Without the last totals, none is known to be open. */
static void close_untraced(struct recorded_caller *caller, uint64_t time)
{
    array_for_each (path, &caller->paths) {
        if (caller->last_seen && path->totals.begun && path->totals.begun <= time) {
            count_call(path, path->totals.begun, time);
            path->was_left_open = true;
        }
    }
}

static void warn_of_open_calls(struct recording *recording, const struct recorded_caller *caller)
{
    const struct recorded_path *innermost = NULL;
    array_for_each (path, &caller->paths)
        if (path->totals.begun && path->region)
            innermost = path;
    if (innermost && caller->last_seen)
        recording_add_problem(recording, METRIHOST_WARNING, CALLS_SOURCE,
                              "'%s' was still open when its thread or the recording ended",
                              innermost->region->name);
}

void archive_calls_write(struct call_writer *writer, struct recorded_caller *caller,
                         const struct record_boundary *record)
{
    /* Two threads that claim the same ids share a location; then one waits, with its tree whole. */
    if (!writer->top)
        writer->caller = caller;
    bool has_timeline = writer->caller == caller;
    if (record->path == 0) {
        warn_of_open_calls(writer->archive->recording, caller);
        if (has_timeline && writer->top && caller->cpu_ns)
            OTF2_AttributeList_AddInt64(
                writer->attributes,
                archive_attribute_ref(writer->archive, CALL_CPU_ATTRIBUTE, ATTRIBUTE_INT64),
                (int64_t)caller->cpu_ns);
        if (has_timeline)
            unwind(writer, 0, record->time);
        close_untraced(caller, record->time);
    } else if (!has_timeline || record->time < caller->state.reset) {
        return;
    } else if (record->header.type == RECORD_ENTER) {
        enter(writer, record);
    } else if (unwind(writer, record->path, record->time)) {
        list_attributes(writer, record);
        leave(writer, record->time, record->header.flags & LEAVE_UNMATCHED);
    }
}

/* The agent's metric of this name on the thread, unless two have it. */
static const struct metric *find_metric(const struct layout_location *location, const char *name)
{
    const struct metric *found = NULL;
    array_for_each (stream, &location->streams) {
        for (size_t i = 0; i < (*stream)->column_count; i++) {
            const struct metric *metric = (*stream)->columns[i].metric;
            if (strcmp(metric->stored_name, name) != 0 ||
                strcmp(metric->origin.source, OWN_METRIC_SOURCE) == 0)
                continue;
            if (found && found != metric)
                return NULL;
            found = metric;
        }
    }
    return found;
}

/* Fills `counters` with the totals that are known, and returns how many there are. */
static size_t scale_counters(const struct layout_location *location,
                             const struct recorded_caller *caller, const struct recorded_path *path,
                             struct stored_counter *counters)
{
    size_t count = 0;
    for (size_t i = 0; i < path->counters.count && i < caller->counters.count; i++) {
        const struct metric *metric = caller->counters.items[i].metric;
        if (!metric)
            metric = find_metric(location, caller->counters.items[i].name);
        double total = metric ? metric_scale(metric, path->counters.items[i]) : NAN;
        if (isfinite(total))
            counters[count++] = (struct stored_counter){metric->name, total};
    }
    return count;
}

static void define_call(struct archive_writer *archive, OTF2_LocationRef location,
                        const struct recorded_caller *caller, uint32_t id, uint64_t first_id)
{
    const struct recorded_path *path = &caller->paths.items[id];
    struct stored_call call = {
        .id = first_id + id,
        .parent = path->parent ? first_id + path->parent : 0,
        .name = path->region->name,
        .kind = kinds[(int)path->region->kind].name,
        .calls = path->totals.calls,
        .ns = path->totals.ns,
        .min_ns = MIN(path->totals.min_ns, path->totals.max_ns),
        .max_ns = path->totals.max_ns,
        .untraced = path->totals.calls - MIN(path->traced, path->totals.calls),
        .is_open = path->was_left_open,
        .has_children = caller->is_shell,
        .continues = path->continues,
    };
    struct stored_counter counters[CALL_MOST_COUNTERS];
    size_t count =
        scale_counters(&archive->layout.locations.items[location], caller, path, counters);
    stored_call_encode(archive_begin_json(archive), &call, counters, count);
    archive_define_location_property(
        archive, location, PROPERTY_CALL,
        otf2_strings_once(&archive->strings, archive_end_json(archive)));
}

/* After exec a thread has another tree, whose ids follow those of the first. */
void archive_calls_define_trees(struct archive_writer *archive, OTF2_LocationRef id)
{
    uint64_t first_id = 0;
    array_for_each (stream, &archive->layout.locations.items[id].streams) {
        const struct recorded_caller *caller = (*stream)->caller;
        if (!caller)
            continue;
        AUTO_FREE bool *is_shown = xcalloc(caller->defined_count, sizeof *is_shown);
        for (uint32_t i = caller->defined_count - 1; i > 0; i--) {
            is_shown[i] |= caller->paths.items[i].totals.calls > 0;
            is_shown[caller->paths.items[i].parent] |= is_shown[i];
        }
        for (uint32_t i = 1; i < caller->defined_count; i++)
            if (is_shown[i])
                define_call(archive, id, caller, i, first_id);
        first_id += caller->defined_count;
    }
}

void archive_calls_define(struct archive_writer *archive)
{
    struct otf2_strings *strings = &archive->strings;
    OTF2_StringRef none = otf2_strings_ref(strings, "");
    for (const struct recorded_region *region = archive->recording->regions; region;
         region = region->hh.next) {
        OTF2_StringRef name = otf2_strings_ref(strings, region->name);
        OTF2_GlobalDefWriter_WriteRegion(strings->writer, region->index, name, name, none,
                                         kinds[(int)region->kind].role, OTF2_PARADIGM_USER,
                                         kinds[(int)region->kind].flags, none, 0, 0);
    }
    for (const struct archive_attribute *attribute = archive->attributes; attribute;
         attribute = attribute->hh.next)
        OTF2_GlobalDefWriter_WriteAttribute(strings->writer, attribute->ref, attribute->key.name,
                                            none, attribute_types[attribute->key.type]);
}
