/* Follows the processes and threads of a command, or of -p. */
#pragma once

struct session;

/* Adds the source. Call it after all else that maps perf_event rings: it can do without its own. */
void processes_prepare(struct session *session);
