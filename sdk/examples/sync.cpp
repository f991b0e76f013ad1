// myplugin: a synchronous, per-host Score-P metric plugin. The host asks for a value whenever it
// wants one. To measure something else, change `sources`. No exception may leave a callback.
// See metrihost-plugin(7) and metrihost-helpers(3).
#include <array>
#include <cstring>
#include <fnmatch.h>
#include <fstream>

#include <metrihost/helpers.h>

namespace
{

// Throws if the file cannot be read.
double read_load_average(int column)
{
    std::ifstream file;
    file.exceptions(std::ios::failbit | std::ios::badbit);
    file.open("/proc/loadavg");
    double load = 0;
    for (int i = 0; i <= column; i++)
        file >> load;
    return load;
}

struct Source {
    const char *name;
    const char *description;
    double (*read)();
};

constexpr std::array sources{
    Source{"load", "Load average of the last minute", [] { return read_load_average(0); }},
    Source{"load-15", "Load average of the last 15 minutes", [] { return read_load_average(2); }},
};

// A token is a metric's name, or a pattern such as "*".
SCOREP_Metric_Plugin_MetricProperties *get_event_info(char *token)
{
    auto *properties = metrihost_properties_new();
    for (const Source &source : sources) {
        metrihost_metric metric{};
        metric.name = source.name;
        metric.description = source.description;
        metric.mode = SCOREP_METRIC_MODE_ABSOLUTE_POINT; // ACCUMULATED is for a growing count
        metric.value_type = SCOREP_METRIC_VALUE_DOUBLE;
        if (fnmatch(token, source.name, 0) == 0)
            metrihost_properties_add(&properties, &metric);
    }
    return properties;
}

int32_t add_counter(char *name)
{
    for (size_t id = 0; id < sources.size(); id++)
        if (std::strcmp(name, sources[id].name) == 0)
            return static_cast<int32_t>(id);
    return -1;
}

// False means that there is no value now.
bool get_optional_value(int32_t id, uint64_t *value)
{
    try {
        *value = metrihost_double_bits(sources.at(id).read());
        return true;
    } catch (const std::exception &) {
        return false;
    }
}

} // namespace

SCOREP_METRIC_PLUGIN_ENTRY(myplugin)
{
    SCOREP_Metric_Plugin_Info info{};
    info.plugin_version = SCOREP_METRIC_PLUGIN_VERSION;
    info.run_per = SCOREP_METRIC_PER_HOST;
    info.sync = SCOREP_METRIC_SYNC;
    info.initialize = [] { return 0; };
    info.get_event_info = get_event_info;
    info.add_counter = add_counter;
    info.get_optional_value = get_optional_value;
    info.finalize = [] {};
    return info;
}
