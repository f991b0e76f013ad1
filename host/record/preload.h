/* Gets our libraries into the command, through lists in its environment such as LD_PRELOAD. */
#pragma once

#include "record/session.h"

/* A path to an installed module that such a list can hold. The caller frees it, even on failure. */
int preload_locate(const char *module, char **path);

/* What the command's variable holds so far; NULL if it is unset or empty. */
const char *preload_getenv(const struct session *session, const char *name);

/* Puts `value` first in a list with colons between. */
void preload_prepend(struct session *session, const char *name, const char *value);
