/*
 * long_trace FOLDER TICKS THREADS CALLS [RANK RANKS]
 * Writes a run of four counters, in which each thread has them too, and enters a region CALLS
 * times. Each location has TICKS records of the counters.
 */
#include <otf2/otf2.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { METRICS = 4, CHUNK = 256 * 1024, TICK_NS = 1000000, CLASS = 0, INSTANCE = 1 };
enum { RUN_GROUP, PROCESS_GROUP };

static const char *const names[METRICS] = {"task-clock", "page-faults", "context-switches",
                                           "cpu-migrations"};
static OTF2_GlobalDefWriter *definitions;
static uint64_t ticks, threads, calls;

static OTF2_FlushType flush(void *data, OTF2_FileType type, OTF2_LocationRef location, void *caller,
                            bool final)
{
    return OTF2_FLUSH;
}

__attribute__((format(printf, 1, 2))) static OTF2_StringRef string(const char *format, ...)
{
    static OTF2_StringRef next;
    char text[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    OTF2_GlobalDefWriter_WriteString(definitions, next, text);
    return next++;
}

static void write_records(OTF2_Archive *archive, uint64_t location)
{
    static const OTF2_Type types[METRICS] = {OTF2_TYPE_UINT64, OTF2_TYPE_UINT64, OTF2_TYPE_UINT64,
                                             OTF2_TYPE_UINT64};
    OTF2_EvtWriter *writer = OTF2_Archive_GetEvtWriter(archive, location);
    uint64_t boundaries = location ? 2 * calls : 0, written = 0;
    for (uint64_t tick = 0; tick < ticks; tick++) {
        OTF2_MetricValue values[METRICS] = {{.unsigned_int = tick * 900000 + tick * tick % 1013},
                                            {.unsigned_int = tick * 17},
                                            {.unsigned_int = tick / 3},
                                            {.unsigned_int = tick / 500}};
        OTF2_EvtWriter_Metric(writer, NULL, tick * TICK_NS, location ? CLASS : INSTANCE, METRICS,
                              types, values);
        for (; written < boundaries; written++) {
            uint64_t time = (ticks - 1) * TICK_NS / boundaries * written;
            if (time >= (tick + 1) * TICK_NS)
                break;
            (written % 2 ? OTF2_EvtWriter_Leave : OTF2_EvtWriter_Enter)(writer, NULL, time, 0);
        }
    }
    OTF2_Archive_CloseEvtWriter(archive, writer);
}

static void fact(const char *key, const char *value)
{
    OTF2_AttributeValue text = {.stringRef = string("%s", value)};
    OTF2_GlobalDefWriter_WriteLocationGroupProperty(
        definitions, RUN_GROUP, string("metrihost::%s", key), OTF2_TYPE_STRING, text);
}

static void define_locations(void)
{
    OTF2_StringRef keys[METRICS], notes[2][METRICS], name = string("worker");
    for (int i = 0; i < METRICS; i++) {
        keys[i] = string("metrihost::series#%d", i);
        for (int is_thread = 0; is_thread < 2; is_thread++)
            notes[is_thread][i] = string("{\"metric\":\"%s\",\"source\":\"perf\",\"scope\":\"%s\"}",
                                         names[i], is_thread ? "thread" : "run");
    }
    for (uint64_t id = 0; id <= threads; id++) {
        OTF2_GlobalDefWriter_WriteLocation(
            definitions, id, name, id ? OTF2_LOCATION_TYPE_CPU_THREAD : OTF2_LOCATION_TYPE_METRIC,
            ticks + (id ? 2 * calls : 0), id ? PROCESS_GROUP : RUN_GROUP);
        for (int i = 0; i < METRICS; i++)
            OTF2_GlobalDefWriter_WriteLocationProperty(
                definitions, id, keys[i], OTF2_TYPE_STRING,
                (OTF2_AttributeValue){.stringRef = notes[id > 0][i]});
    }
}

static void define(void)
{
    OTF2_StringRef empty = string("%s", ""), app = string("app");
    OTF2_GlobalDefWriter_WriteClockProperties(definitions, 1000000000, 0, (ticks - 1) * TICK_NS, 0);
    OTF2_GlobalDefWriter_WriteSystemTreeNode(definitions, 0, string("alpha"), string("node"),
                                             OTF2_UNDEFINED_SYSTEM_TREE_NODE);
    for (OTF2_LocationGroupRef group = RUN_GROUP; group <= PROCESS_GROUP; group++)
        OTF2_GlobalDefWriter_WriteLocationGroup(
            definitions, group, app, OTF2_LOCATION_GROUP_TYPE_PROCESS, 0,
            group == RUN_GROUP ? OTF2_UNDEFINED_LOCATION_GROUP : RUN_GROUP);
    fact("role", "run");
    define_locations();
    OTF2_GlobalDefWriter_WriteRegion(definitions, 0, app, app, empty, OTF2_REGION_ROLE_CODE,
                                     OTF2_PARADIGM_USER, OTF2_REGION_FLAG_NONE, empty, 0, 0);
    for (int i = 0; i < METRICS; i++)
        OTF2_GlobalDefWriter_WriteMetricMember(
            definitions, i, string("%s", names[i]), empty, OTF2_METRIC_TYPE_OTHER,
            OTF2_METRIC_ACCUMULATED_START, OTF2_TYPE_UINT64, OTF2_BASE_DECIMAL, i ? 0 : -9,
            string("%s", i ? "#" : "s"));
    OTF2_GlobalDefWriter_WriteMetricClass(definitions, CLASS, METRICS,
                                          (OTF2_MetricMemberRef[]){0, 1, 2, 3},
                                          OTF2_METRIC_ASYNCHRONOUS, OTF2_RECORDER_KIND_CPU);
    OTF2_GlobalDefWriter_WriteMetricInstance(definitions, INSTANCE, CLASS, 0,
                                             OTF2_SCOPE_LOCATION_GROUP, RUN_GROUP);
}

int main(int argc, char **argv)
{
    if (argc != 5 && argc != 7)
        return 2;
    ticks = strtoull(argv[2], NULL, 10);
    threads = strtoull(argv[3], NULL, 10);
    calls = strtoull(argv[4], NULL, 10);
    OTF2_Archive *archive = OTF2_Archive_Open(argv[1], "traces", OTF2_FILEMODE_WRITE, CHUNK, CHUNK,
                                              OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE);
    OTF2_FlushCallbacks callbacks = {.otf2_pre_flush = flush};
    OTF2_Archive_SetFlushCallbacks(archive, &callbacks, NULL);
    OTF2_Archive_SetSerialCollectiveCallbacks(archive);
    OTF2_Archive_SetProperty(archive, "METRIHOST::FORMAT", "1", false);
    OTF2_Archive_OpenEvtFiles(archive);
    for (uint64_t location = 0; location <= threads; location++)
        write_records(archive, location);
    OTF2_Archive_CloseEvtFiles(archive);
    definitions = OTF2_Archive_GetGlobalDefWriter(archive);
    define();
    if (argc == 7) {
        fact("job.rank", argv[5]);
        fact("job.ranks", argv[6]);
    }
    return OTF2_Archive_Close(archive) != OTF2_SUCCESS;
}
