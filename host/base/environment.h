/*
 * The environment that the user gave us. If this program has file capabilities, the loader takes
 * LD_LIBRARY_PATH, TMPDIR and others out of `environ`. That protects us, but our children have no
 * privilege, and must get them.
 */
#pragma once

/* In place of `environ`, for a child. Do not free or change it. */
char **environment_given(void);

/* In place of getenv, for a value that goes to a child. */
const char *environment_get(const char *name);
