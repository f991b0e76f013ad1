/* Turns a journal into the archive. The end of a run and `recover` are both this. */
#pragma once

#include "base/text.h"

/*
 * Deletes the journal once the archive is whole; on failure leaves the folder as it was. Adds to
 * `losses` a line for each problem that lost data.
 */
int finish_journal(int folder_fd, int journal_fd, struct strings *losses);

/* The same for the run in `folder`, unless it is still being recorded. */
int finish_abandoned(const char *folder);
