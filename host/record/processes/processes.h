/* Follows the processes and threads of a command, or of -p. */
#pragma once

struct session;

/* Adds the source, which does without the kernel's records if it cannot have them. */
void processes_prepare(struct session *session);
