/*
 * The settings of the machine that a plan may sweep: governor, turbo, frequency and power cap.
 * What they were is written down before the first change, so that any later process can restore it.
 */
#pragma once

#include "campaign/entry.h"
#include "campaign/plan.h"

/* Each key is a file's path, and its value what the file is to hold. Zeroed, there are none. */
struct knob_writes {
    struct facts files;
    struct texts *texts;
};

void knob_names(struct strings *names);
bool knob_exists(const char *name);
/* Whether `value` is well formed for that knob, on whatever machine. */
int knob_check_value(const char *name, const char *value);

/* Whether this machine has all that the plan sets, and this user may set it. Changes nothing. */
int knobs_check(const struct plan *plan);

/* Zeroed, it holds nothing. */
struct knobs {
    char *journal;
    ARRAY(int) locks;             /* against other campaigns that set the same */
    struct knob_writes originals; /* empty while the machine is as it was */
};

/* Checks the plan, and takes the locks. Call knobs_close even after a failure. */
int knobs_open(struct knobs *knobs, const char *folder, const struct plan *plan);
void knobs_close(struct knobs *knobs);

/* Sets the configuration's values, and fails unless the kernel then shows them. */
int knobs_set(struct knobs *knobs, const struct configuration *configuration);
/* Gives the entry what the kernel shows now, and excludes it if that is not what was set. */
void knobs_record(const struct configuration *configuration, struct log_entry *entry);
int knobs_restore(struct knobs *knobs);

/* Restores from the journal in `folder`, if there is one. Not while a campaign runs there. */
int knobs_recover(const char *folder);

/* knob_files.c: where the kernel has each knob. */

void knob_writes_free(struct knob_writes *writes);

/* Adds what the configuration's files must hold, in the order in which to write them. */
int knob_files_for(const struct configuration *configuration, struct knob_writes *writes);
/* Whether `path` is a file of any knob. */
bool knob_files_include(const char *path);
/* What the kernel shows for a knob that was set to `value`, in the same form. Caller frees. */
char *knob_read(const char *name, const char *value);
