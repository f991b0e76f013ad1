/* Turns a journal into the archive. The end of a run and `recover` are both this. */
#pragma once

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
