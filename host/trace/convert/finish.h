/* Turns a journal into the archive. The end of a run and `recover` are both this. */
#pragma once

#include "base/text.h"

/* Call it while there is nothing else to do: it takes the page faults of a short trace early. */
void finish_warm_up(void);

/*
 * Deletes the journal once the archive is whole; on failure leaves the folder as it was. Adds to
 * `losses` a line for each problem that lost data.
 */
int finish_journal(int folder_fd, int journal_fd, struct strings *losses);

/* The same for the run in `folder`, unless it is still being recorded. */
int finish_abandoned(const char *folder, struct strings *losses);
