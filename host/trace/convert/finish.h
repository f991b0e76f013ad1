/* Turns a journal into the archive. The end of a run and `recover` are both this. */
#pragma once

#include <stdint.h>

#include "base/text.h"

/*
 * Deletes the journal once the archive is whole; on failure leaves the folder as it was. Adds to
 * `losses` a line for each problem that lost data. A signal ends it as it ends a wait of
 * base/wait.h.
 */
int finish_journal(int folder_fd, int journal_fd, struct strings *losses);

/* Sets who is told the share that is done: 0 as a conversion begins, and 1 as it ends or fails. */
void finish_show_with(void (*show)(double done));

/* The same as finish_journal for the run in `folder`, unless it is still being recorded. */
int finish_abandoned(const char *folder);

/* Writes an archive of what a live recorder's journal holds so far. Leaves the journal alone. */
int finish_snapshot(int folder_fd, int journal_fd);

/* For the steps of the one conversion of this process: how far it has come. See progress.c. */
enum conversion_stage {
    STAGE_READING,
    STAGE_EVENTS,
    STAGE_DEFINITIONS,
    STAGE_SYNCING,
    STAGE_COUNT,
};

/* Work is counted in records. A file, or the definitions of a location, take about this many. */
enum { WORK_OF_A_FILE = 1000 };

void conversion_begin(void);
void conversion_enter(enum conversion_stage stage, uint64_t work);
/* Fails with -EINTR as wait_check does. Cheap enough to call for each record. */
int conversion_advance(uint64_t work);
void conversion_end(void);
