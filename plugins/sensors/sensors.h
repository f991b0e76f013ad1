/* What the energy plugins share: rapl, hwmon and nvml. */
#pragma once

#include "sensor.h"

/* A plugin's sensors: which there are, which a token means, and which the host has added. */
#define ENERGY_TOKEN "energy"

/* What is particular to one plugin. */
struct provider {
    const char *name; /* "metrihost_rapl" */
                      /* Adds at least the sensors that a token may mean, each only once. */
    void (*discover)(const char *token);
    /* The token means no sensor. Calls metrihost_fail if it is nonetheless the plugin's own. */
    void (*explain_absence)(const char *token);
    /* Tokens, ended by NULL, that `list` shows with the reason if they mean no sensor. */
    const char *usual_tokens[4];
    /* May be NULL. Called by finalize, unless a thread is still in a call to the hardware. */
    void (*shut_down)(void);
    bool has_slow_devices; /* so they are probed side by side, each on its own thread */
};

extern struct catalog {
    const struct provider *provider; /* which `initialize` sets */
    /* NULL under another host, where `energy` is one metric and marks go to stderr. */
    const struct metrihost_host *host;
    const struct metrihost_target *target;
    struct sensor *first, *last;
    struct sensor **counters; /* by id; NULL for the metric `energy` */
    int32_t counter_count;
    bool total_asked, lacks_memory;
    bool lacks_hardware; /* explain_absence sets it if nothing can help */
} catalog;

/* For the provider. Takes the sensor over, and gives it back; NULL means that memory ran out. */
struct sensor *catalog_add(struct sensor *sensor);
struct sensor *catalog_find(const char *name);
/* The target of the run; under another host, the caller. */
const struct metrihost_target *catalog_target(void);
/* Stores "PLUGIN.key" with the run. */
void catalog_fact(const char *key, const char *value);

#define catalog_for_each(sensor)                                                                   \
    for (struct sensor *sensor = catalog.first; sensor; sensor = sensor->next)

/* The contract's and the extension's callbacks, or their common part. */
void catalog_connect(const struct metrihost_host *host, const struct metrihost_target *target);
void catalog_finalize(void);
SCOREP_Metric_Plugin_MetricProperties *catalog_get_event_info(char *token);
int32_t catalog_add_counter(char *name);
uint32_t catalog_describe(int32_t id);
void catalog_list(const struct metrihost_lister *lister);
bool catalog_lacks_hardware(void);
const char *catalog_identify(const char *metric, uint32_t *traits);

/* Takes out the sensors that are `in_call`, for their threads to free. Returns how many. */
size_t catalog_disown_busy_sensors(void);

/* True for the counter's own sensor, or for each part of `energy`. */
bool catalog_counter_needs(int32_t id, const struct sensor *sensor);
/* False if the last sweep did not read it. */
bool catalog_value(int32_t id, uint64_t *value);
bool catalog_is_invalid(int32_t id);
/* The shortest sensor_period_ns of the active sensors. */
uint64_t catalog_period_ns(void);

/* Tells the host; call it on the host's thread. A NULL sensor stands for `energy`. */
void catalog_mark(const struct sensor *sensor, enum metrihost_mark mark, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* These three also belong on the host's thread. A warning is for what spoils no figure. */
void catalog_warn(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Reports what is known before the run, and what the total holds and leaves out. */
void catalog_report_caveats(void);
/* Marks the sensors that have become invalid. */
void catalog_report_faults(void);

/* For sensors that the host reads on its own ticks. */
SCOREP_Metric_Plugin_Info polled_info(int32_t (*initialize)(void));

/* For plugins of both kinds, which may adjust it. max_period_ns shrinks as counters are added. */
extern struct metrihost_extension sensors_extension;

/* For sensors that threads of the plugin read. `initialize` calls async_initialize. */
SCOREP_Metric_Plugin_Info async_info(int32_t (*initialize)(void));

/* Returns 0, or -1 if the option INTERVAL is bad. */
int32_t async_initialize(const struct provider *provider);

/* What stands for the CPUs in the total. The three plugins must agree on it. */
#define POWERCAP_FOLDER "/sys/class/powercap"
#define PMU_FOLDER "/sys/bus/event_source/devices"
#define HWMON_FOLDER "/sys/class/hwmon"
#define CRAY_FOLDER "/sys/cray/pm_counters"

/* The first that the machine has, readable or not. */
enum cpu_counters {
    CPU_COUNTERS_CRAY, /* of the whole node */
    CPU_COUNTERS_RAPL,
    CPU_COUNTERS_JETSON,         /* the rails of the whole module */
    CPU_COUNTERS_SOCKET_SENSORS, /* amd_energy, or Grace's power meters */
    CPU_COUNTERS_APU,            /* amdgpu's power of the whole package */
    CPU_COUNTERS_POWER_METER,    /* ACPI's, of the whole machine, GPUs and all */
    CPU_COUNTERS_NONE,
};

enum cpu_counters machine_cpu_counters(void);
bool hwmon_stands_for_cpus(void);
/* Whether what stands for the CPUs has the GPUs in it too. */
bool cpu_counters_hold_gpus(enum cpu_counters counters);
/* A GPU's chip, or a lone ACPI power meter. */
bool machine_has_energy_chips(void);
/* Whether an amdgpu chip's power is that of a package which also holds the CPU. */
bool amdgpu_is_apu(const char *chip_folder);

/* Which GPUs the target can use, by CUDA_VISIBLE_DEVICES and its like. */
enum { MOST_GPUS = 128, VARIABLE_SIZE = 8192 };

/* GPUs in the order in which a runtime numbers them. */
struct gpu_list {
    size_t count;
    struct listed_gpu {
        char uuid[IDENTITY_SIZE]; /* "GPU-..." */
        unsigned key;             /* the caller's */
    } items[MOST_GPUS];
};

/* Copies a variable of the target. False if it is unset, differs among its processes, or for -a. */
bool visible_variable(const char *name, char value[VARIABLE_SIZE]);

/*
 * Keeps the GPUs that `text` names, in its order: by number, or by the start of a UUID. As in CUDA
 * and ROCm, an entry that names none, or one that was named before, ends the list. `translate`, if
 * not NULL, may first rewrite an entry.
 */
void visible_filter(struct gpu_list *list, const char *text,
                    void (*translate)(char entry[IDENTITY_SIZE]));

bool visible_has(const struct gpu_list *list, unsigned key);
