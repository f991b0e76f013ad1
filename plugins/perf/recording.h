/* Counts a target from outside, for a host that knows the extension. */
#pragma once

#include <metrihost/extension.h>

#include "event.h"

struct recording;

/*
 * `ids` are the counters, as indices into `events`, in the order of reading. Everything passed
 * must outlive the result. Returns NULL, and explains, on failure.
 */
struct recording *recording_start(const struct metrihost_host *host,
                                  const struct metrihost_target *target,
                                  const struct events *events, const int32_t *ids, size_t count);
enum metrihost_read_result recording_read(struct recording *recording,
                                          enum metrihost_reading reading, uint64_t *values,
                                          uint8_t *flags);
void recording_command_ended(struct recording *recording, const struct rusage *usage);
/* Takes NULL too. */
void recording_free(struct recording *recording);
