/* Fits the plugins' copy of libc to a process that is not theirs. See also plugin_threads.h. */
#pragma once

void plugin_libc_start(void);
