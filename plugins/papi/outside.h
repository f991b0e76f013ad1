/* Counting a command, a running process or every CPU from the recorder. */
#pragma once

#include <metrihost/extension.h>

#include "event.h"

/* PAPI_OK if the target can be counted from here. */
int outside_reaches(const struct metrihost_target *target);

/* `events` are in the order of their ids, and must last until outside_stop. */
int outside_start(const struct metrihost_host *host, const struct metrihost_target *target,
                  const struct event *events, int event_count);
enum metrihost_read_result outside_read(enum metrihost_reading reading, uint64_t *values,
                                        uint8_t *flags);
void outside_command_ended(const struct rusage *usage);
void outside_stop(void);
