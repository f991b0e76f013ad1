/* Starts a plugin: copies one of the installed examples under a new name, with a Makefile. */
#pragma once

/* Fails, with the remedy, unless every host can take a plugin of this name. */
int scaffold_check_name(const char *name);

/* Fills `folder`. `example` is the file name of one, such as "sync.c". */
int scaffold_write(const char *folder, const char *name, const char *example);
