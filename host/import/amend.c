#include "import/amend.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/stored_json.h"
#include "common/fail.h"
#include "model/energy_choice.h"
#include "model/facts.h"
#include "model/series.h"
#include "trace/convert/layout.h"
#include "trace/libotf2.h"

#define SCRATCH_NAME ".import"

struct amender {
    const struct amendment *amendment;
    const char *anchor; /* of the recording */
    int scratch_fd;
    OTF2_GlobalDefWriter *writer;
    struct strings texts; /* by their ids */
    int64_t carried;      /* definitions */
    uint32_t host_node, first_location, members, metrics;
};

static const char *text_of(const struct amender *amender, OTF2_StringRef id)
{
    return id < amender->texts.count ? amender->texts.items[id] : "";
}

static OTF2_StringRef add_string(struct amender *amender, const char *text)
{
    OTF2_GlobalDefWriter_WriteString(amender->writer, (uint32_t)amender->texts.count, text);
    strings_add(&amender->texts, text);
    return (uint32_t)amender->texts.count - 1;
}

static OTF2_CallbackCode carried(struct amender *amender)
{
    amender->carried++;
    return OTF2_CALLBACK_SUCCESS;
}

/* Ours count from 0 in their order. Any other is not carried, which refuses the archive. */
static OTF2_CallbackCode on_String(void *amender, OTF2_StringRef id, const char *text)
{
    return add_string(amender, text) == id ? carried(amender) : OTF2_CALLBACK_SUCCESS;
}

#define WRITE(kind, ...)                                                                           \
    (OTF2_GlobalDefWriter_Write##kind(((struct amender *)amender)->writer, __VA_ARGS__),           \
     carried(amender))

/* The kinds that are copied as they are: OTF2's name, the fields, and those fields as arguments. */
// clang-format off
#define COPIED_KINDS(ROW)                                                                          \
    ROW(Attribute, (uint32_t id, uint32_t name, uint32_t about, OTF2_Type type),                   \
        id, name, about, type)                                                                     \
    ROW(SystemTreeNodeDomain, (uint32_t node, OTF2_SystemTreeDomain domain), node, domain)         \
    ROW(LocationGroup,                                                                             \
        (uint32_t id, uint32_t name, OTF2_LocationGroupType type, uint32_t node, uint32_t creator),\
        id, name, type, node, creator)                                                             \
    ROW(Region,                                                                                    \
        (uint32_t id, uint32_t name, uint32_t canonical, uint32_t about, OTF2_RegionRole role,     \
         OTF2_Paradigm paradigm, OTF2_RegionFlag flags, uint32_t file, uint32_t from, uint32_t to),\
        id, name, canonical, about, role, paradigm, flags, file, from, to)                         \
    ROW(SourceCodeLocation, (uint32_t id, uint32_t file, uint32_t line), id, file, line)           \
    ROW(CallingContext, (uint32_t id, uint32_t region, uint32_t source, uint32_t parent),          \
        id, region, source, parent)                                                                \
    ROW(InterruptGenerator,                                                                        \
        (uint32_t id, uint32_t name, OTF2_InterruptGeneratorMode mode, OTF2_Base base,             \
         int64_t exponent, uint64_t period),                                                       \
        id, name, mode, base, exponent, period)
#define OTHER_KINDS(ROW)                                                                           \
    ROW(ClockProperties) ROW(SystemTreeNode) ROW(LocationGroupProperty) ROW(Location)              \
    ROW(LocationProperty) ROW(MetricMember) ROW(MetricClass) ROW(MetricInstance)
// clang-format on

#define UNPACK(...) __VA_ARGS__
#define DEFINE_COPY(kind, fields, ...)                                                             \
    static OTF2_CallbackCode on_##kind(void *amender, UNPACK fields)                               \
    {                                                                                              \
        return WRITE(kind, __VA_ARGS__);                                                           \
    }
COPIED_KINDS(DEFINE_COPY)

/* A job's meter spans all its ranks, and so may outlast the one whose run takes it. */
static OTF2_CallbackCode on_ClockProperties(void *amender, uint64_t resolution, uint64_t start,
                                            uint64_t length, uint64_t wall_time)
{
    uint64_t from = start, to = start + length;
    array_for_each (series, &((struct amender *)amender)->amendment->series) {
        if (series->points.count) {
            from = MIN(from, series->points.items[0].time);
            to = MAX(to, array_last(&series->points)->time);
        }
    }
    return WRITE(ClockProperties, resolution, from, to - from, wall_time - (start - from));
}

static OTF2_CallbackCode on_SystemTreeNode(void *context, uint32_t id, uint32_t name,
                                           uint32_t class_name, uint32_t parent)
{
    struct amender *amender = context;
    amender->host_node = id; /* it follows the root */
    return WRITE(SystemTreeNode, id, name, class_name, parent);
}

static bool is_property(const struct amender *amender, OTF2_StringRef name, const char *key)
{
    return text_equals(property_key(text_of(amender, name)), key);
}

static OTF2_CallbackCode on_LocationGroupProperty(void *context, uint32_t group, uint32_t name,
                                                  OTF2_Type type, OTF2_AttributeValue value)
{
    struct amender *amender = context;
    if (amender->amendment->energy_from && is_property(amender, name, FACT_ENERGY_FROM))
        return carried(amender);
    return WRITE(LocationGroupProperty, group, name, type, value);
}

static OTF2_CallbackCode on_Location(void *context, uint64_t id, uint32_t name,
                                     OTF2_LocationType type, uint64_t events, uint32_t group)
{
    struct amender *amender = context;
    amender->first_location = MAX(amender->first_location, (uint32_t)id + 1);
    return WRITE(Location, id, name, type, events, group);
}

static OTF2_AttributeValue add_note(struct amender *amender, const struct series_note *note)
{
    AUTO_FREE char *text = series_note_text(note);
    return (OTF2_AttributeValue){.stringRef = add_string(amender, text)};
}

static bool is_replaced(const struct amender *amender, const char *metric)
{
    return amender->amendment->energy_from && strcmp(metric, "energy") == 0;
}

static OTF2_CallbackCode on_LocationProperty(void *context, uint64_t location, uint32_t name,
                                             OTF2_Type type, OTF2_AttributeValue value)
{
    struct amender *amender = context;
    CLEANUP(stored_json_free) struct json_object *object = NULL;
    struct series_note note;
    if (amender->amendment->energy_from && is_property(amender, name, PROPERTY_SERIES))
        object = stored_json_parse(text_of(amender, value.stringRef));
    if (object && series_note_decode(object, &note)) {
        if (note.energy != ENERGY_NONE)
            note.energy = strings_contain(&amender->amendment->in_total, note.metric)
                              ? ENERGY_IN_TOTAL
                              : ENERGY_APART;
        if (is_replaced(amender, note.metric))
            note.metric = RECORDED_ENERGY;
        value = add_note(amender, &note);
    }
    return WRITE(LocationProperty, location, name, type, value);
}

static OTF2_CallbackCode on_MetricMember(void *context, uint32_t id, uint32_t name, uint32_t about,
                                         OTF2_MetricType type, OTF2_MetricMode mode,
                                         OTF2_Type value_type, OTF2_Base base, int64_t exponent,
                                         uint32_t unit)
{
    struct amender *amender = context;
    amender->members = MAX(amender->members, id + 1);
    if (is_replaced(amender, text_of(amender, name)))
        name = add_string(amender, RECORDED_ENERGY);
    return WRITE(MetricMember, id, name, about, type, mode, value_type, base, exponent, unit);
}

static OTF2_CallbackCode on_MetricClass(void *context, uint32_t id, uint8_t count,
                                        const uint32_t *members, OTF2_MetricOccurrence occurrence,
                                        OTF2_RecorderKind kind)
{
    struct amender *amender = context;
    amender->metrics = MAX(amender->metrics, id + 1);
    return WRITE(MetricClass, id, count, members, occurrence, kind);
}

static OTF2_CallbackCode on_MetricInstance(void *context, uint32_t id, uint32_t class_ref,
                                           uint64_t recorder, OTF2_MetricScope scope_type,
                                           uint64_t scope)
{
    struct amender *amender = context;
    amender->metrics = MAX(amender->metrics, id + 1);
    return WRITE(MetricInstance, id, class_ref, recorder, scope_type, scope);
}

#define SET(kind, ...) OTF2_GlobalDefReaderCallbacks_Set##kind##Callback(callbacks, on_##kind);

/* Returns how many definitions there are in all. */
static int64_t copy_definitions(struct amender *amender, bool strings)
{
    OTF2_GlobalDefReaderCallbacks *callbacks = must(OTF2_GlobalDefReaderCallbacks_New());
    if (strings) {
        SET(String)
    } else {
        COPIED_KINDS(SET)
        OTHER_KINDS(SET)
    }
    return otf2_read_definitions(otf2_open_again(amender->anchor), callbacks, amender);
}

/* Returns the metric instance that its samples name. */
static OTF2_MetricRef define_series(struct amender *amender, const struct added_series *series,
                                    OTF2_LocationRef location)
{
    const struct metric *metric = &series->metric;
    OTF2_GlobalDefWriter *writer = amender->writer;
    OTF2_StringRef source = add_string(amender, metric->origin.source);
    OTF2_GlobalDefWriter_WriteLocation(writer, location, source, OTF2_LOCATION_TYPE_METRIC,
                                       series->points.count, LAYOUT_RUN_GROUP);
    OTF2_StringRef key = add_string(amender, PROPERTY_PREFIX PROPERTY_SERIES "#0");
    struct series_note note = {.metric = metric->name,
                               .source = metric->origin.source,
                               .scope = SCOPE_HOST,
                               .quality = series->quality,
                               .energy = metric->energy};
    OTF2_GlobalDefWriter_WriteLocationProperty(writer, location, key, OTF2_TYPE_STRING,
                                               add_note(amender, &note));

    OTF2_StringRef name = add_string(amender, metric->name);
    OTF2_StringRef description = add_string(amender, metric->description);
    struct member_format format = metric_to_otf2(metric);
    OTF2_MetricMemberRef member = amender->members++;
    OTF2_GlobalDefWriter_WriteMetricMember(writer, member, name, description,
                                           OTF2_METRIC_TYPE_OTHER, format.mode, format.type,
                                           format.base, 0, add_string(amender, metric->unit));
    OTF2_MetricRef class_ref = amender->metrics++, instance = amender->metrics++;
    OTF2_GlobalDefWriter_WriteMetricClass(writer, class_ref, 1, &member, OTF2_METRIC_ASYNCHRONOUS,
                                          OTF2_RECORDER_KIND_ABSTRACT);
    OTF2_GlobalDefWriter_WriteMetricInstance(writer, instance, class_ref, location,
                                             OTF2_SCOPE_SYSTEM_TREE_NODE, amender->host_node);
    return instance;
}

static void add_series(struct amender *amender, OTF2_Archive *archive, size_t index)
{
    const struct added_series *series = &amender->amendment->series.items[index];
    OTF2_LocationRef location = amender->first_location + index;
    OTF2_MetricRef instance = define_series(amender, series, location);
    OTF2_EvtWriter *events = OTF2_Archive_GetEvtWriter(archive, location);
    array_for_each (point, &series->points)
        OTF2_EvtWriter_Metric(events, NULL, point->time, instance, 1,
                              &(OTF2_Type){OTF2_TYPE_DOUBLE},
                              &(OTF2_MetricValue){.floating_point = point->value});
    OTF2_Archive_CloseEvtWriter(archive, events);
    OTF2_Archive_CloseDefWriter(archive, OTF2_Archive_GetDefWriter(archive, location));
}

static int fill(OTF2_Archive *archive, void *context)
{
    struct amender *amender = context;
    amender->writer = OTF2_Archive_GetGlobalDefWriter(archive);
    /* Records name strings by their ids, so those must keep theirs, and new ones come after. */
    copy_definitions(amender, true);
    if (copy_definitions(amender, false) != amender->carried)
        return fail(ENOTSUP, "it was rewritten by another tool, or by a newer metrihost");
    if (amender->amendment->energy_from) {
        OTF2_StringRef key = add_string(amender, PROPERTY_PREFIX FACT_ENERGY_FROM);
        OTF2_AttributeValue list = {.stringRef =
                                        add_string(amender, amender->amendment->energy_from)};
        OTF2_GlobalDefWriter_WriteLocationGroupProperty(amender->writer, LAYOUT_RUN_GROUP, key,
                                                        OTF2_TYPE_STRING, list);
    }
    OTF2_Archive_OpenEvtFiles(archive);
    OTF2_Archive_OpenDefFiles(archive);
    for (size_t i = 0; i < amender->amendment->series.count; i++)
        add_series(amender, archive, i);
    OTF2_Archive_CloseDefFiles(archive);
    OTF2_Archive_CloseEvtFiles(archive);
    OTF2_Archive_CloseGlobalDefWriter(archive, amender->writer);
    return 0;
}

struct move {
    int from_fd, to_fd;
    const char *from, *to;
};

struct moves {
    struct move *items;
    size_t count;
};

/* All of them, or none. */
static int make_moves(const struct moves *moves)
{
    array_for_each (move, moves) {
        if (renameat(move->from_fd, move->from, move->to_fd, move->to) == 0)
            continue;
        int error = fail(errno, "cannot move %s: %m", move->from);
        for (size_t i = (size_t)(move - moves->items); i-- > 0;) {
            const struct move *made = &moves->items[i];
            renameat(made->to_fd, made->to, made->from_fd, made->from);
        }
        return error;
    }
    return 0;
}

/* What an earlier import has left under these names goes into the scratch folder. */
static int put_in_place(const struct amender *amender, int folder_fd, bool is_first)
{
    CLEANUP(strings_free) struct strings names = {0};
    strings_split(&names, "traces.otf2 traces.def", " ");
    for (size_t i = 0; i < 2 * amender->amendment->series.count; i++)
        strings_format(&names, "traces/%zu.%s", amender->first_location + i / 2,
                       i % 2 ? "def" : "evt");

    CLEANUP(texts_free) struct texts *texts = NULL;
    struct moves moves = {0};
    array_for_each (name, &names) {
        struct move aside = {.from_fd = folder_fd, .from = *name, .to_fd = amender->scratch_fd};
        aside.to = texts_format(&texts, "%s.former", *name);
        if (is_first && text_starts_with(*name, "traces.")) {
            aside.to_fd = folder_fd;
            aside.to = texts_format(&texts, "recorded%s", strchr(*name, '.'));
        }
        if (faccessat(folder_fd, *name, F_OK, 0) == 0)
            *array_push(&moves) = aside;
    }
    /* The anchor comes last: while it is there, so are the others. */
    for (size_t i = names.count; i-- > 0;)
        *array_push(&moves) = (struct move){.from_fd = amender->scratch_fd,
                                            .from = names.items[i],
                                            .to_fd = folder_fd,
                                            .to = names.items[i]};
    int error = make_moves(&moves);
    free(moves.items);
    /* OTF2 looks for the records of recorded.otf2 there. Without links, only that is lost. */
    if (!error && is_first)
        (void)!symlinkat("traces", folder_fd, "recorded");
    return error;
}

int amend_run(const char *folder, const struct amendment *amendment)
{
    CLEANUP(files_close) int folder_fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    files_remove_at(folder_fd, SCRATCH_NAME);
    if (mkdirat(folder_fd, SCRATCH_NAME, 0700) < 0)
        return fail(errno, "cannot write in its folder: %m");
    CLEANUP(files_close)
    int scratch_fd = openat(folder_fd, SCRATCH_NAME, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    bool is_first = !files_exist(folder, "recorded.otf2");
    AUTO_FREE char *anchor = xasprintf("%s/%s.otf2", folder, is_first ? "traces" : "recorded");
    AUTO_FREE char *scratch = files_path_of(scratch_fd);
    struct amender amender = {.amendment = amendment, .anchor = anchor, .scratch_fd = scratch_fd};
    int error = otf2_write(scratch, 0, fill, &amender);
    strings_free(&amender.texts);

    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    if (!error)
        error = put_in_place(&amender, folder_fd, is_first);
    files_remove_at(folder_fd, SCRATCH_NAME);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return error;
}
