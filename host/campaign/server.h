/*
 * A program that runs in the background of each run, such as the server that the command is a
 * client of. It has a recorder of its own, and the run gets what that counted meanwhile.
 */
#pragma once

#include "campaign/runner.h"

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
