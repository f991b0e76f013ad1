// myplugin: a per-thread Score-P metric plugin. It runs inside the measured program, and each
// thread adds and reads its own counter. To measure something else, change Counter and
// get_event_info. No exception may leave a callback.
// See metrihost-plugin(7) and metrihost-helpers(3).
#include <ctime>
#include <fnmatch.h>

#include <metrihost/helpers.h>

namespace
{

// It has no destructor, which would run before the last reading of a thread.
class Counter
{
  public:
    // On each thread as it appears, so perhaps on several at once.
    void start()
    {
        start_ns = metrihost_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    }

    // It interrupts the program: keep it short, and do not lock or allocate.
    uint64_t read() const
    {
        return metrihost_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
    }

  private:
    uint64_t start_ns = 0;
};

thread_local Counter counter;

// A token is the metric's name, or a pattern such as "*".
SCOREP_Metric_Plugin_MetricProperties *get_event_info(char *token)
{
    metrihost_metric metric{};
    metric.name = "thread-time";
    metric.description = "CPU time of the thread";
    metric.unit = "s";
    metric.exponent = -9;
    metric.mode = SCOREP_METRIC_MODE_ACCUMULATED_START;
    metric.value_type = SCOREP_METRIC_VALUE_UINT64;

    auto *properties = metrihost_properties_new();
    if (fnmatch(token, metric.name, 0) == 0)
        metrihost_properties_add(&properties, &metric);
    return properties;
}

int32_t add_counter(char *)
{
    counter.start();
    return 0;
}

} // namespace

SCOREP_METRIC_PLUGIN_ENTRY(myplugin)
{
    SCOREP_Metric_Plugin_Info info{};
    info.plugin_version = SCOREP_METRIC_PLUGIN_VERSION;
    info.run_per = SCOREP_METRIC_PER_THREAD;
    info.sync = SCOREP_METRIC_STRICTLY_SYNC;
    info.initialize = [] { return 0; };
    info.get_event_info = get_event_info;
    info.add_counter = add_counter;
    info.get_current_value = [](int32_t) { return counter.read(); };
    info.finalize = [] {};
    return info;
}
