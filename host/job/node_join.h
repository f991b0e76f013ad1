/* How a rank finds its node's recorder, or starts it. node.h has what they then say. */
#pragma once

#include "record/options.h"

/* Sets job_role_of(options)->hooks.connection, or node_was_recorded if that recorder has already
 * ended. */
int node_join(const struct record_options *options, const char *job_folder);

/* The caller frees it. */
char *node_folder_in(const char *job_folder);
