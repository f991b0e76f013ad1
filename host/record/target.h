/* What a run measures: its command, running processes, a cgroup, or the whole machine. */
#pragma once

#include "record/cgroup.h"
#include "record/session.h"

/* Why the options name no one target, or NULL if they do. */
const char *target_contradiction(const struct record_options *options);
/* A word for it, in the name of the run's folder. The caller frees it. */
char *target_subject(const struct record_options *options);

/* Sets session->target and session->attached. `command` is the held command's id, or 0. */
int target_open(struct session *session, pid_t command);
/* That of --cgroup, until target_close. */
const struct cgroup *target_cgroup(void);
void target_record_facts(struct session *session);
/* Forgets the attached processes that have ended. Returns one that is left, or NULL. */
const struct attached *target_awaited(struct session *session);
void target_close(struct session *session);
