#pragma once

#include "trace/convert/recording.h"

/*
 * Fills `recording` from the journal open as `fd`. The target wrote some of it, so every record
 * is checked. Damage is no error: what precedes it is kept, and a problem says so.
 */
int journal_read(int fd, struct recording *recording);
