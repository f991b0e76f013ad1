/* Where the agent learns that a program or a thread begins or ends. See also fork.c and exec.c. */
#pragma once

#include <stdbool.h>

/* Whether the caller is the only thread of the process, those of plugins included. */
bool lifetime_is_only_thread(void);

/* In the child of a fork. */
void lifetime_forget_other_threads(void);
