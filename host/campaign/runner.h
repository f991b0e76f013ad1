/* Makes single runs, each through this program's `run`, and the commands around them. */
#pragma once

#include "campaign/capture.h"
#include "campaign/folder.h"
#include "campaign/script.h"
#include "campaign/supervisor.h"
#include "common/clock.h"

enum energy_source { SOURCE_NONE, SOURCE_TOTAL, SOURCE_METER };

struct runner {
    const struct plan *plan;
    const struct folder *folder;
    bool show_output;
    enum energy_source energy_source; /* these two are known after runner_probe_energy */
    bool always_partial;
    struct supervisor supervisor;
    char *program, *errors_path;
    int errors; /* that file, which takes each command's standard error; or -1 */
    int thermometer;
    struct captures captures;
};

enum runner_purpose { FOR_TOTAL_PROBE, FOR_METER_PROBE, FOR_IDLE, FOR_WARMUP, FOR_RESULT };

/*
 * Set `plan`, `folder`, `show_output` and the supervisor's callbacks first. Waits until nothing of
 * a killed campaign is left. Call runner_stop even after a failure.
 */
int runner_start(struct runner *runner);
void runner_stop(struct runner *runner);

/* Sets energy_source. If there is none, gives `start` the reason. */
int runner_probe_energy(struct runner *runner, struct log_entry *start);

struct script {
    const char *what, *text; /* `text` is for sh, or NULL */
    enum on_failure on_failure;
    uint64_t timeout_ns; /* 0 for none */
};

/* `configuration` may be NULL. Fails with -ETIMEDOUT at the time-out. */
int runner_script(struct runner *runner, struct script script,
                  const struct configuration *configuration);

/*
 * Records into `trace`, below the folder, and adds the outcome to `entry`. A command that fails is
 * an outcome; this fails only if the campaign must stop.
 */
int runner_record(struct runner *runner, enum runner_purpose purpose,
                  const struct configuration *configuration, const char *trace,
                  struct log_entry *entry);

/* Has `run` record the plan's metrics of an empty command, and fails as it does. Fails with -ENOENT
 * if a formula has a name that only a real run can show to be right or wrong. */
int runner_try_metrics(const struct plan *plan);

/* invocation.c: adds the words that start `metrihost run`. `path` is where the trace goes. */
#define INVOCATION_SERVER_INTERVAL_NS (10 * NS_PER_MS)
void invocation_of_run(struct strings *words, const struct runner *runner,
                       enum runner_purpose purpose, const struct configuration *configuration,
                       const char *path);
void invocation_of_server(struct strings *words, const struct runner *runner,
                          const struct configuration *configuration, const char *path);

/* settle.c: whether this machine can tell what the plan waits for before a measurement. */
int settle_check(const struct runner *runner);
/* The cool-down, and then for a cool and a quiet machine. -ETIMEDOUT at the plan's wait-limit. */
int settle_wait(struct runner *runner);

/*
 * server.c: a program that runs in the background of each run, such as the server that the command
 * is a client of. It has a recorder of its own, and the run gets what that counted meanwhile.
 */
struct server {
    struct runner *runner;
    const struct configuration *configuration; /* without a server, the functions do nothing */
    bool keeps_trace;
    char *path, *output_path;
    int output;
    pid_t recorder; /* 0 unless it runs */
    uint64_t from;  /* when the run began */
};

/* Set the first three members. Returns once it is ready. Call server_stop even after a failure. */
int server_start(struct server *server, const char *trace);
/* Call these just before and just after the run. The second ends the server. */
int server_begin_run(struct server *server);
int server_end_run(struct server *server, struct log_entry *run);
void server_stop(struct server *server);
