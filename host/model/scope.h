/* Whom the values of a series count. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* From narrow to wide. */
enum scope { SCOPE_THREAD, SCOPE_PROCESS, SCOPE_RUN, SCOPE_HOST, SCOPE_ONCE };

/* In a trace and in JSON: "thread", "process", "run", "host" or "once". */
const char *scope_name(enum scope scope);
/* Takes NULL. */
bool scope_from_name(const char *name, enum scope *scope);

/* From a plugin's run_per or RECORD_PER_RUN, which is how producers and the journal state it. */
enum scope scope_decode(uint32_t run_per);
