/*
 * A shell reports only the status of its last command. These scripts are rewritten so that every
 * command reports its own failure: in a pipeline, a list, a substitution or the background.
 * `set -e -o pipefail` would not do: dash lacks pipefail, both miss the last two, and pipefail
 * makes `if yes | head` take the other branch.
 */
#pragma once

#include <stdbool.h>

#include "base/text.h"

enum on_failure { FAILURE_STOPS, FAILURE_GOES_ON };

/*
 * Gives a script that does the same, and exits non-zero if a command failed whose status nothing
 * tests. The caller frees it. Fails if the syntax cannot be followed.
 */
int script_with_checks(const char *script, enum on_failure on_failure, char **checked);

/* Adds the words `/bin/sh -c SCRIPT`. */
void script_add_shell_call(struct strings *words, const char *script);
/* Whether these words are `sh -c SCRIPT`, or the like with another POSIX shell. */
bool script_is_shell_call(const struct strings *words);
