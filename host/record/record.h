/* One run, from the command's start to the archive. Once a process: it keeps signals blocked. */
#pragma once

#include "record/options.h"

/* It lasts as long as the process. */
struct record_result {
    bool started;
    int status;            /* the command's, as a shell gives it; 126 or 127 if exec failed */
    int signal;            /* that killed it, or 0 */
    char *folder;          /* NULL unless started */
    struct strings losses; /* one line for each loss of requested data */
};

/* An error with result->started means that the command ran, but there is no archive. */
int record_run(const struct record_options *options, struct record_result *result);
