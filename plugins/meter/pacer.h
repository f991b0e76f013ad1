/* A thread that calls a function at a steady pace, and takes no signals. One for each plugin. */
#ifndef METER_PACER_H
#define METER_PACER_H

#include <stdint.h>
#include <time.h>

uint64_t clock_ns(clockid_t clock);

/* The first call comes one period from now. Returns 0, or -1 through metrihost_fail. */
int pacer_start(void (*tick)(void), uint64_t period_ns);
/* Waits for a call in progress. Does nothing if none is running. */
void pacer_stop(void);

#endif
