/* Records the facts of model/conditions.h: what the target was given, and what else went on. */
#pragma once

#include "record/session.h"

/* Call it after all other sources are added: it starts a helper once they have finished. */
void conditions_prepare(struct session *session);

/* Its parts. */

/* The OpenMP settings and their like, among the variables of a process. */
void conditions_record_environment(struct channel *channel, pid_t pid);
/* From a helper program; nothing if that was not built. */
void conditions_record_topology(struct channel *channel);

/* The file that tells for how long the tightest CPU quota has held its cgroup back. */
struct throttling {
    char *path; /* NULL if there is no quota; the caller frees it */
    const char *key;
    uint64_t unit_ns;
};

struct cgroup;

/* The limits of a cgroup are the tightest of its own and its ancestors'. */
struct throttling conditions_record_limits(struct channel *channel, const struct cgroup *cgroup);
