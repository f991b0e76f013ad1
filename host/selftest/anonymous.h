/* Text that may be published. */
#pragma once

/*
 * A copy with PATH, HOST, USER or UUID in place of each path outside /proc and /sys, of the names
 * of this host and user, and of a GPU's UUID. The caller frees it.
 */
char *text_anonymous(const char *text);
