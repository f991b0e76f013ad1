/* One thing that the hardware measures, and what has been read of it. */
#pragma once

#include <stdatomic.h>

#include "energy_counter.h"

enum { NAME_SIZE = 128, REASON_SIZE = 400, IDENTITY_SIZE = 96, MOST_HISTORY = 256 };
/* Over twice the rating of the largest CPU package, GPU, and whole server with its GPUs. */
enum { MOST_PACKAGE_WATTS = 1500, MOST_GPU_WATTS = 5000, MOST_PLATFORM_WATTS = 30000 };

enum shape {
    SHAPE_LEVEL,    /* a reading is the value */
    SHAPE_COUNTER,  /* readings are microjoules; the value is those used since the first */
    SHAPE_INTEGRAL, /* readings are microwatts; the value is microjoules, likewise */
};

struct sensor_quantity {
    const char *kind; /* a token for all its sensors */
    const char *description;
    const char *unit;
    int exponent;
    enum shape shape;
    uint64_t update_ns; /* how often the hardware advances a counter; 0 if unknown */
    /* A level's readings outside these bounds are garbage. Both are 0 for no bound. */
    int64_t lowest, highest;
    bool is_power; /* a level in microwatts, which the sensor's most_watts bounds */
};

#define ENERGY_QUANTITY(token, text, its_shape, step_ns)                                           \
    {                                                                                              \
        .kind = (token), .description = (text), .unit = "J", .exponent = -6, .shape = (its_shape), \
        .update_ns = (step_ns)                                                                     \
    }

/* What the token `energy` does with a sensor. */
enum total_role { ROLE_NONE, ROLE_APART, ROLE_IN_TOTAL };

struct sensor_reading {
    int error; /* 0, or a negative errno and no value */
    int64_t value;
    struct read_window when;
    uint64_t boot_ns; /* CLOCK_BOOTTIME, within `when`; 0 if it was not read */
};

struct sensor;

struct sensor_access {
    /* Opens it and proves that it can be read. Returns 0, or -1 through metrihost_fail. */
    int (*open)(struct sensor *sensor);
    /* Returns 0 or a negative errno. */
    int (*read)(struct sensor *sensor, int64_t *reading);

    /* The rest may be NULL. */
    void (*close)(struct sensor *sensor);
    /* Better words than strerror's for the read that failed last. */
    const char *(*explain)(const struct sensor *sensor);
    /* Gives the samples that the driver has taken since the last call, up to MOST_HISTORY. */
    size_t (*read_history)(struct sensor *sensor, struct sensor_reading *readings);
};

/* The first member of a larger struct that holds what its `access` needs. */
struct sensor {
    char name[NAME_SIZE];
    char alias[NAME_SIZE]; /* another token for it, or empty */
    const struct sensor_quantity *quantity;
    struct sensor_access access;
    unsigned device;              /* sensors with one number are read by one thread */
    char identity[IDENTITY_SIZE]; /* of its GPU, the same for every process; or empty */
    uint64_t least_period_ns;     /* more readings would show nothing new, or do harm */
    enum total_role role;
    bool covers_machine; /* it stands apart, but is the total if nothing else can be read */
    bool may_be_dead;    /* if it never moves, the total goes without it */
    bool may_rest;       /* it can be switched off, so a standstill shows no slow counter */
    /* What is known against it before the run, or NULL. */
    const char *caveat;
    enum metrihost_mark caveat_mark;
    struct energy_counter counter; /* the provider sets its range and power */

    bool probed;
    char why_not[REASON_SIZE];   /* empty if it opened */
    struct sensor_reading proof; /* that it can be read */

    /* These belong to the thread that is reading. */
    int64_t value;
    bool fresh;     /* the last sweep read it */
    bool restarted; /* and its step was a fault */
    bool started;
    uint64_t first_ns, last_ns;
    int error;                 /* of the last reading */
    int last_error;            /* of the last that failed */
    uint64_t failing_since_ns; /* while there is an `error` */
    uint64_t failed_ns;        /* the time of earlier failures */
    int64_t garbage;           /* the last implausible reading, or 0 */
    struct pace pace;
    int64_t asleep_ns; /* at most this much suspended time had passed at the first reading */
    double microwatts, microjoules;

    /* Set once, after `fault` is written; any thread may then read that. */
    atomic_bool invalid;
    char fault[REASON_SIZE];

    /* These belong to device.c. */
    bool wants_probe, in_call;
    uint64_t due_ns, answered_ns;
    uint64_t owed_since_ns; /* the run waits for a reading begun after this; or 0 */

    /* These belong to the catalog. */
    struct sensor *next;
    bool active, fault_reported;
};

/* `size` is that of the larger struct, which comes zeroed. NULL when out of memory. */
struct sensor *sensor_new(size_t size, const struct sensor_access *access,
                          const struct sensor_quantity *quantity, const char *name);
void sensor_free(struct sensor *sensor);

/* Opens it the first time. If false, `why_not` has the cause. */
bool sensor_probe(struct sensor *sensor);
/* Makes every probe fail with this cause. */
void sensor_refuse(struct sensor *sensor, const char *why_not);
/* For `open`: takes the `proof`. Returns 0 or a negative errno. */
int sensor_prove(struct sensor *sensor);
/* Sleeps before attempt 1, 2...; false once about 0.1 s has gone by in all. */
bool sensor_wait_to_retry(unsigned attempt);

/* These call the hardware, and change nothing. The second waits out a passing failure. */
struct sensor_reading sensor_measure(struct sensor *sensor);
struct sensor_reading sensor_measure_patiently(struct sensor *sensor);
/* Takes a reading into `value` and sets `fresh`; or notes why it cannot, and returns false. */
bool sensor_accept(struct sensor *sensor, const struct sensor_reading *reading);
/* Measures and accepts. */
void sensor_update(struct sensor *sensor);
/* Keeps the first reason only. */
void sensor_invalidate(struct sensor *sensor, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

bool sensor_is_energy(const struct sensor *sensor);
/* The longest time between readings that keeps its value right; UINT64_MAX for a level. */
uint64_t sensor_period_ns(const struct sensor *sensor);
/* The user's interval, within the sensor's own bounds. */
uint64_t sensor_sampling_period_ns(const struct sensor *sensor, uint64_t interval_ns);

/* A sensor that is a file with one number in it, as in /sys. */

/*
 * `remedy_files` is a shell pattern for the files that a user without permission needs; it is not
 * copied, and NULL stands for `path`. Returns NULL when out of memory.
 */
struct sensor *attribute_sensor_new(const struct sensor_quantity *quantity, const char *name,
                                    const char *path, const char *remedy_files);

/* For a plugin that wraps the access of such a sensor. */
int attribute_open(struct sensor *sensor);
int attribute_read(struct sensor *sensor, int64_t *reading);
void attribute_close(struct sensor *sensor);
const char *attribute_path(const struct sensor *sensor);

/* metrihost_fail for a lack of permission: adds how to record as root instead. */
int remedy_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
