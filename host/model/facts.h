/* What a run says of itself, as keys and values. docs/format.md has the meaning of each key. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/records.h" /* has the keys that the region library states */

#define FACT_ROLE "role"
#define FACT_VERSION "version"
#define FACT_TARGET "target"
#define FACT_ARGUMENT "argument"
#define FACT_TARGET_PID "target_pid"
#define FACT_STARTED "started"
#define FACT_ENDED "ended"
#define FACT_EXIT_STATUS "exit_status"
#define FACT_SIGNAL "signal"
#define FACT_INTERVAL_NS "interval_ns"
#define FACT_LONGEST_INTERVAL_NS "longest_interval_ns"
#define FACT_TICKS "ticks"
#define FACT_MISSED_TICKS "missed_ticks"
#define FACT_OWN_CPU_NS "own_cpu_ns"
#define FACT_FINISHED "finished"
#define FACT_RECOVERED "recovered"
#define FACT_BESIDE_DEFAULTS "beside_defaults"
#define FACT_FORMULA "formula"
#define FACT_PROBLEM "problem"
#define FACT_SHORT_THREADS "short_threads"
#define FACT_TASKS "tasks"
#define FACT_TASKS_CPU_NS "tasks_cpu_ns"
#define FACT_TASKS_SEARCHED "tasks_searched"
#define FACT_ENERGY_LACKS "energy.lacks"
#define FACT_JOB_ALIGNMENT "job.alignment"
#define FACT_JOB_CLOCK_ERROR_NS "job.clock_error_ns"
#define FACT_JOB_CLOCK_OFFSET_NS "job.clock_offset_ns"
#define FACT_JOB_ID "job.id"
#define FACT_JOB_LAUNCHER "job.launcher"
#define FACT_JOB_MISSING "job.missing"
#define FACT_JOB_NODE_RECORDED "job.node_recorded"
#define FACT_JOB_PART "job.part"
#define FACT_JOB_RANK "job.rank"
#define FACT_JOB_RANKS "job.ranks"
#define FACT_MACHINE_ARCHITECTURE "machine.architecture"
#define FACT_MACHINE_CPU "machine.cpu"
#define FACT_MACHINE_CPUS "machine.cpus"
#define FACT_MACHINE_HOSTNAME "machine.hostname"
#define FACT_MACHINE_KERNEL "machine.kernel"
#define FACT_RAPL_ROUTE "rapl.route"

#define FACT_SUFFIX_UPDATE_NS ".update_ns" /* after the name of a plugin */
#define FACT_PREFIX_JOB "job."
#define FACT_PREFIX_MACHINE "machine."
#define FACT_PREFIX_REGIONS "regions."
/*
 * A metric's name follows, and the value is its source. A rank uses that GPU, so it counts towards
 * the node's total, whatever the plugin that read it said.
 */
#define FACT_PREFIX_ENERGY_CLAIMED "energy.claimed."

/* In an archive, the name of each of our properties and attributes is this and then a key. */
#define PROPERTY_PREFIX "metrihost::"
/* The keys of those that are not facts of a run. */
#define PROPERTY_PID "pid"
#define PROPERTY_TID "tid"
#define PROPERTY_SERIES "series"
#define PROPERTY_CALL "call"
#define PROPERTY_RESTART "restart"

struct fact {
    const char *key; /* without PROPERTY_PREFIX */
    const char *value;
};

/* An ARRAY. The texts belong to someone else. */
struct facts {
    struct fact *items;
    size_t count;
};

/* The first with this key, or NULL. */
const char *facts_text(const struct facts *facts, const char *key);
/* The same as a whole number, or `otherwise`. */
int64_t facts_number(const struct facts *facts, const char *key, int64_t otherwise);

struct json_object;
struct json_writer;
struct texts;

/* Adds copies that belong to `pool`, unless `value` is NULL. */
void facts_add(struct facts *facts, struct texts **pool, const char *key, const char *value);
/* As an object. */
void facts_encode(struct json_writer *json, const char *key, const struct facts *facts);
/* Adds the members of `object` that are strings. */
void facts_decode(struct json_object *object, struct facts *facts, struct texts **pool);

/* Whether a definition may have several properties with this key. Each name then ends in "#N". */
bool property_repeats(const char *key);
/* The key in the name of one of our properties, without any "#N". NULL for another tool's. */
const char *property_key(const char *name);
