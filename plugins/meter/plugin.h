/* The parts of the meter plugin. */
#pragma once

#include "../support/support.h"
#include "line.h"
#include "track.h"

enum { METER_LINE_SIZE = 16384, METER_TROUBLE_SIZE = 320 };

struct meter;

/* One way to get a meter's lines. */
struct meter_route {
    const char *prefix;       /* "exec:" */
    uint64_t least_period_ns; /* between two calls of `attend` */
    /* Before any run. Returns 0, or -1 through metrihost_fail. */
    int (*check)(const char *address);
    /* On the meter's thread: hands over lines, until there are no more or it is dismissed. */
    void (*attend)(struct meter *meter);
};

extern const struct meter_route exec_route, file_route, serial_route;

struct meter {
    struct meter_spec spec;
    const struct meter_route *route;
    char *token;
    const char *address; /* in `token` */
    uint64_t period_ns;
    int dismissal; /* an eventfd */
    pthread_t thread;
    bool has_thread;

    /* These belong to the thread. */
    struct timespec file_written; /* when the file was, as it was read last */
    off_t file_end;               /* of its last whole line, then */
    double file_reading;
    unsigned file_repeats; /* writes that left its value as it was */
    bool file_is_log;      /* it holds several readings */
    bool file_is_timely;   /* it is written for each reading, so only a write brings one */

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t news;
    struct line_reader reader;
    struct meter_track track;
    char trouble[METER_TROUBLE_SIZE];    /* since the latest reading */
    char stray_line[METER_TROUBLE_SIZE]; /* likewise, a line with no reading, in a sentence */
    bool was_tried;                      /* `attend` has returned once */
    bool is_hopeless;                    /* the shell could not run the command */
    bool has_ended;                      /* the run has, so readings are dropped */

    struct metrihost_buffer samples[2]; /* by enum track_output */
    bool lost_samples;
};

/* meter.c. For the routes, on the meter's thread. */

/* Finds the reading in a line, which it may change; or notes the trouble. */
bool meter_parse(struct meter *meter, char *line, double *reading);
void meter_take(struct meter *meter, double reading);
void meter_note_trouble(struct meter *meter, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/*
 * Takes the lines of a non-blocking descriptor. What `error_fd` gives, unless it is -1, is kept in
 * `complaint`. False if the meter was dismissed before the end.
 */
bool meter_follow(struct meter *meter, int fd, bool may_begin_midway, int error_fd,
                  char complaint[METER_TROUBLE_SIZE]);

/* For the plugin. These two return NULL or -1 through metrihost_fail. */
struct meter *meter_new(const char *token);
int meter_start(struct meter *meter, uint64_t interval_ns);
/* Returns once it has a reading, or has failed to get one. */
void meter_await(struct meter *meter, uint64_t deadline_ns);
void meter_free(struct meter *meter);
