// myplugin: an asynchronous, per-host Score-P metric plugin. It samples on a thread of its own,
// every SCOREP_METRIC_MYPLUGIN_PERIOD, and the host collects the samples. To measure something
// else, change Sampler::sample and get_event_info. No exception may leave a callback.
// See metrihost-plugin(7) and metrihost-helpers(3).
#include <cstdio>
#include <fnmatch.h>
#include <optional>
#include <sys/sysinfo.h>

#include <metrihost/extension.h>
#include <metrihost/helpers.h>

namespace
{

// Only the host's clock will do for timestamps: its unit differs from host to host.
uint64_t (*host_clock)();

class Sampler
{
  public:
    explicit Sampler(uint64_t period) : period_ns(period)
    {
    }
    Sampler(const Sampler &) = delete;
    ~Sampler()
    {
        metrihost_poller_stop(&poller);
        metrihost_buffer_free(&buffer);
    }

    // With a sample at each end, even the shortest run has two.
    void begin()
    {
        sample();
        auto poll = [](void *self) { static_cast<Sampler *>(self)->sample(); };
        if (metrihost_poller_start(&poller, poll, this, period_ns) != 0)
            std::fprintf(stderr, "myplugin: %s\n", metrihost_explain());
    }

    void end()
    {
        metrihost_poller_stop(&poller);
        sample();
    }

    uint64_t take(SCOREP_MetricTimeValuePair **list)
    {
        return metrihost_buffer_take(&buffer, list);
    }

  private:
    void sample()
    {
        struct sysinfo machine;
        if (sysinfo(&machine) == 0)
            metrihost_buffer_add(&buffer, host_clock(),
                                 uint64_t{machine.freeram} * machine.mem_unit);
    }

    uint64_t period_ns;
    metrihost_poller *poller = nullptr;
    metrihost_buffer buffer{};
};

std::optional<Sampler> sampler;

int32_t initialize()
{
    uint64_t period_ns = 10'000'000;
    if (metrihost_option_duration("myplugin", "period", &period_ns) != 0)
        return -1;
    sampler.emplace(period_ns);
    return 0;
}

// A token is the metric's name, or a pattern such as "*".
SCOREP_Metric_Plugin_MetricProperties *get_event_info(char *token)
{
    metrihost_metric metric{};
    metric.name = "free-memory";
    metric.description = "Memory that nothing uses";
    metric.unit = "B";
    metric.mode = SCOREP_METRIC_MODE_ABSOLUTE_POINT;
    metric.value_type = SCOREP_METRIC_VALUE_UINT64;

    auto *properties = metrihost_properties_new();
    if (fnmatch(token, metric.name, 0) == 0)
        metrihost_properties_add(&properties, &metric);
    return properties;
}

void synchronize(bool is_responsible, SCOREP_MetricSynchronizationMode mode)
{
    if (!is_responsible)
        return;
    if (mode == SCOREP_METRIC_SYNCHRONIZATION_MODE_END)
        sampler->end();
    else
        sampler->begin();
}

} // namespace

SCOREP_METRIC_PLUGIN_ENTRY(myplugin)
{
    SCOREP_Metric_Plugin_Info info{};
    info.plugin_version = SCOREP_METRIC_PLUGIN_VERSION;
    info.run_per = SCOREP_METRIC_PER_HOST;
    info.sync = SCOREP_METRIC_ASYNC;
    info.set_clock_function = [](uint64_t (*clock)()) { host_clock = clock; };
    info.initialize = initialize;
    info.get_event_info = get_event_info;
    info.add_counter = [](char *) { return 0; };
    info.synchronize = synchronize;
    info.get_all_values = [](int32_t, auto **list) { return sampler->take(list); };
    info.finalize = [] { sampler.reset(); };
    return info;
}

// Optional. metrihost then shows why a call failed, and saves samples during the run.
METRIHOST_EXTENSION_ENTRY(myplugin)
{
    static metrihost_extension extension;
    extension.size = sizeof extension;
    extension.flags = METRIHOST_PLUGIN_DRAIN_EARLY;
    extension.explain = metrihost_explain;
    return &extension;
}
