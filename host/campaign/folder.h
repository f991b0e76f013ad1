/* A campaign's folder: its plan, and the log that is the one record of what has run. */
#pragma once

#include "campaign/entry.h"
#include "campaign/plan.h"

enum { FOLDER_FORMAT = 1, FOLDER_GUARD_BYTE = 1 };

/* Open for running, and locked against any other campaign. */
struct folder {
    char *path; /* absolute */
    int fd, lock, log;
    uint64_t synced; /* when the log last went to the disk */
    size_t runs, idles, sessions;
    bool ended;
    char *meter; /* of the good runs so far; NULL if there is none */
};

bool folder_is_campaign(const char *path);

/* The unfinished folder of this plan in the working folder, or else a new name. Caller frees. */
char *folder_default_path(const struct plan *plan);

/*
 * Makes the folder, or finds where it stopped and gives `plan` its seed and stages. Refuses one
 * that holds anything but this plan, or one that it has grown from. Call folder_close even after a
 * failure.
 */
int folder_open(struct folder *folder, const char *path, struct plan *plan);
void folder_close(struct folder *folder);

/* A command may have put another folder, or a link, in its place. */
int folder_check_in_place(const struct folder *folder);

/* Does to `plan` what folder_open would, and counts the runs that are done. Changes no file. */
int folder_peek(const char *path, struct plan *plan, size_t *runs);

/* A run counts once this has returned. */
int folder_append(struct folder *folder, struct log_entry *entry);

/* These take no lock, so they work while the campaign runs. */
int folder_read_plan(const char *path, struct plan *plan); /* see plan_decode */

/* Runs come in the order of their numbers, with none missing. A visitor may change the entry. */
typedef int folder_visitor(void *context, struct log_entry *entry);
int folder_read_log(const char *path, folder_visitor *visit, void *context);
