/* Files and folders. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct strings;

/* PREFIX/`relative`, with PREFIX found from this program, so the tree can move. Caller frees. */
char *files_installed(const char *relative);
/* The same for LIBDIR/metrihost/`name`: a bundled plugin, a helper program or an export module. */
char *files_module(const char *name);

/* TMPDIR, or /tmp. */
const char *files_temporary_folder(void);

/* Whether `folder`/`name` exists. */
bool files_exist(const char *folder, const char *name);

/* 1 if a name in the folder fits a pattern of text_matches, 0 if none, or else a negative errno. */
int files_any_named(const char *folder, const char *pattern);

/* Makes `path` and its missing parents. One that exists is fine. */
int files_make_folders(const char *path);

/* Removes `path` and all below it, following no link. One that is absent is fine. */
int files_remove_tree(const char *path);
/* The same in an open folder. Signal-safe: returns 0 or a negative errno, and sets no message. */
int files_remove_at(int parent, const char *name);

/* A path to what is open as `fd`, even if that was renamed or swapped for a link. Caller frees. */
char *files_path_of(int fd);

/* Whether `path` names what is open as `fd`. */
bool files_is_at(int fd, const char *path);

/* Whether this user alone can change what the open folder holds. */
bool files_are_private(int folder);

/* The whole file, as far as any NUL. The caller frees *text, also after a failure. */
int files_read_text(const char *path, char **text);

/* Adds the paths that match a shell's pattern. */
void files_matching(const char *pattern, struct strings *paths);

/* Returns 0 or a negative errno, and sets no message. */
int files_write_all(int fd, const void *bytes, size_t size);

/*
 * Closes every descriptor but stderr and those in `kept`, which are renumbered; negative ones are
 * passed over. The standard three are then open, on /dev/null if need be.
 */
void files_keep_only(int *const *kept, size_t count);

/* For CLEANUP: closes *fd unless it is negative, and sets it to -1. */
void files_close(int *fd);
