/* One line of a campaign's log: a run with its values, or the state of the machine between runs. */
#pragma once

#include "analysis/summary.h"
#include "base/json_writer.h"
#include "base/memory.h"
#include "base/text.h"
#include "model/facts.h"
#include "model/quality.h"

/* The values that a campaign names itself. Any other value is named after its metric. */
#define VALUE_ENERGY "energy"
#define VALUE_SECONDS "seconds"

enum log_kind {
    ENTRY_OTHER, /* from a newer release, or a trial that is never logged */
    ENTRY_IDLE,
    ENTRY_WARMUP,
    ENTRY_RUN,
    ENTRY_START, /* from here on, an entry describes the machine and no run */
    ENTRY_PAUSE,
    ENTRY_END,
};

enum run_status { RUN_OK, RUN_FAILED, RUN_TIMEOUT, RUN_INVALID };

struct run_value {
    const char *name, *unit;
    double number; /* NaN if unknown */
    struct quality quality;
};

/* An unknown double is NaN, and an absent text is NULL. */
struct log_entry {
    enum log_kind kind;
    const char *started; /* ISO 8601, in UTC */
    double celsius;

    /* Of a run, a warm-up or an idle measurement. */
    uint64_t number; /* among runs or warm-ups, from 1; if idle, how many runs came before */
    uint64_t block, session;
    const char *configuration, *trace;
    enum run_status status;
    const char *reason; /* why the status is not RUN_OK */
    int exit_status;    /* -1 after a time-out */
    ARRAY(struct run_value) values;
    const char *meter; /* the domains that the energy covers, and how they were read */
    double watts;      /* if idle */
    double own_cpu_seconds;
    double other_cpu_seconds;        /* that other processes used meanwhile */
    double cpu_seconds, run_seconds; /* of the whole command, even with a region; not stored */
    double own_joules;               /* the command's share of the energy, by CPU time */
    bool is_busy;                    /* they used enough to matter */
    struct facts settings;           /* of the machine that the plan sets, as they were read back */
    uint64_t nodes;                  /* 0 unless it was a job */
    bool left_processes;
    struct strings warnings;

    /* Of a start, a pause or an end. */
    const char *no_energy; /* why energy cannot be measured */
    double load;
    struct facts batch_job, machine;

    struct texts *texts; /* owns all of the texts above */
};

struct log_entry entry_new(enum log_kind kind);
void entry_free(struct log_entry *entry);

/* Gives a copy that lives as long as the entry, or NULL for NULL. */
const char *entry_keep(struct log_entry *entry, const char *text);
/* Copies the texts, and replaces a value of the same name. */
void entry_set_value(struct log_entry *entry, struct run_value value);
/* Adds the values of a region or a server as "NAME:VALUE". If that is excluded, so is the run. */
void entry_add_part(struct log_entry *entry, const char *name, const struct log_entry *part);
/* NULL if there is none. */
const struct run_value *entry_value(const struct log_entry *entry, const char *name);
/* NaN if there is no such value. */
double entry_number(const struct log_entry *entry, const char *name);
/* Whether the results use this name, so that no metric can have it. */
bool entry_reserves(const char *name);
/* Whether energy was measured in the run, but has no usable figure. */
bool entry_lacks_energy(const struct log_entry *entry);
/* Keeps the run out of the results. The first reason holds. */
void entry_exclude(struct log_entry *entry, enum run_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

const char *entry_status_name(enum run_status status);
/* "partial: REASON" or the like, or NULL if the figure is exact. The caller frees it. */
char *entry_mark(const struct quality *quality);

/* Writes a line of log.jsonl, without its newline. */
void entry_encode(struct json_writer *json, const struct log_entry *entry);
/* Writes what results.json tells of a run, as members of the open object. */
void entry_encode_run(struct json_writer *json, const struct log_entry *entry);
/* False if the line is damaged. Call entry_free either way. */
bool entry_decode(const char *line, struct log_entry *entry);

/* machine.c: what about a machine can change its results. */

/*
 * Gives the entry what should stay the same throughout a campaign: hardware, settings, the
 * variables on an allow-list, and checksums of `programs`. What cannot be read is left out.
 * Also gives it what is expected to move: the load, and the batch job.
 */
void machine_describe(struct log_entry *entry, const struct strings *programs);
/* Adds only "program NAME" and its checksum, for each of `programs` that is a file or on PATH. */
void machine_add_programs(struct log_entry *entry, const struct strings *programs);

/* A descriptor for machine_celsius, or -1 if the processor has no thermometer. */
int machine_open_thermometer(void);
/* NaN if unknown. */
double machine_celsius(int thermometer);
