/* The folder of a run. */
#pragma once

#include "record/options.h"
#include "trace/journal.h"

struct run_folder {
    char *path;
    int fd;
    bool is_new;
    bool has_journal; /* of ours */
};

/* The default name: after the command, and the time or else `job_id`. The caller frees it. */
char *run_folder_name(const struct record_options *options, const char *job_id);

/* Makes the folder, or takes an empty one, and creates the journal there. Overwrites nothing. */
int run_folder_claim(struct run_folder *folder, const struct record_options *options,
                     struct journal **journal);

/* Follows the folder if the command moved it; makes it again if deleted, as by `make clean`. */
int run_folder_restore(struct run_folder *folder);

/* Undoes run_folder_claim, however far it got, for a run that never started. Allocates nothing. */
void run_folder_abandon(struct run_folder *folder);

void run_folder_free(struct run_folder *folder);
