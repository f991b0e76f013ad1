/* A channel that is a file with one number in it, as in /sys. */
#ifndef METER_ATTRIBUTE_H
#define METER_ATTRIBUTE_H

#include "channel.h"

/*
 * `remedy_files` is a shell pattern for the files that a user without permission needs; it is not
 * copied, and NULL stands for `path`. Returns NULL when out of memory.
 */
struct channel *attribute_channel_new(const struct quantity *quantity, const char *name,
                                      const char *path, const char *remedy_files);

/* For a plugin that wraps the access of such a channel. */
extern const struct access ATTRIBUTE_ACCESS;
const char *attribute_path(const struct channel *channel);

#endif
