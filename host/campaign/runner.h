/* Makes single runs, each through this program's `run`, and the commands around them. */
#pragma once

#include "campaign/folder.h"
#include "campaign/supervisor.h"

struct runner {
    const struct plan *plan;
    const struct folder *folder;
    bool show_output;
    bool has_energy, always_partial; /* known after runner_probe_energy */
    struct supervisor supervisor;
    char *program, *errors_path;
    int errors; /* that file, which takes each command's standard error; or -1 */
    int thermometer;
};

enum runner_purpose { FOR_PROBE, FOR_IDLE, FOR_WARMUP, FOR_RESULT };

/* Waits until nothing of a killed campaign is left. Call runner_stop even after a failure. */
int runner_start(struct runner *runner, const struct plan *plan, const struct folder *folder,
                 bool show_output);
void runner_stop(struct runner *runner);

/* Sets has_energy. If that is false, adds the reason to `entry` as "no_energy". */
int runner_probe_energy(struct runner *runner, json_object *entry);

/* Runs a script for sh, if there is one. `configuration` may be NULL. */
int runner_script(struct runner *runner, const char *what, const char *script,
                  const struct configuration *configuration);

/*
 * Records into `trace`, below the folder, and adds the outcome to `entry`. A command that fails is
 * an outcome; this fails only if the campaign must stop.
 */
int runner_record(struct runner *runner, enum runner_purpose purpose,
                  const struct configuration *configuration, const char *trace, json_object *entry);
