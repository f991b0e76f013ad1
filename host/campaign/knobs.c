#include "campaign/knobs.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include <metrihost/helpers.h>

#include "base/files.h"
#include "common/fail.h"

/* The boot's id on a line, and then a line of "PATH TEXT" for each file. */
#define JOURNAL_FILE "settings-due"

/* Since Linux 5.4 a new frequency limit is applied by a work queue, and shows only after that. */
enum { SETTLE_TRIES = 100, SETTLE_US = 5000 };
/* The kernel rounds to what the hardware can do, such as an eighth of a watt. */
static const double TOLERANCE = 0.02;

static bool shows(const struct fact *write, double tolerance)
{
    char text[64], *end;
    if (metrihost_read_text(text, sizeof text, "%s", write->key) < 0)
        return false;
    double wanted = strtod(write->value, &end);
    return *end ? strcmp(text, write->value) == 0
                : fabs(strtod(text, NULL) - wanted) <= tolerance * wanted;
}

static int write_file(const struct fact *write)
{
    AUTO_FREE char *line = xasprintf("%s\n", write->value);
    CLEANUP(files_close) int fd = open(write->key, O_WRONLY | O_TRUNC | O_CLOEXEC);
    int error = fd < 0 ? -errno : files_write_all(fd, line, strlen(line));
    return error ? fail(-error, "cannot write %s to %s: %m", write->value, write->key) : 0;
}

/* A frequency's limit shows what is in force, and the request behind that may be another. */
static bool is_needless(const struct fact *write)
{
    return !text_matches(write->key, "*_freq") && shows(write, 0);
}

/* Older kernels refuse a lower limit above the upper one, so what fails is tried again last. */
static int write_all(const struct facts *writes)
{
    AUTO_FREE bool *failed = xcalloc(writes->count + 1, sizeof *failed);
    for (size_t i = 0; i < writes->count; i++)
        failed[i] = !is_needless(&writes->items[i]) && write_file(&writes->items[i]);
    int error = 0;
    for (size_t i = 0; i < writes->count; i++) {
        int again = failed[i] && !shows(&writes->items[i], 0) ? write_file(&writes->items[i]) : 0;
        error = again ? again : error;
    }
    return error;
}

static int check_shown(const struct facts *writes, int tries)
{
    array_for_each (write, writes) {
        while (!shows(write, TOLERANCE)) {
            if (tries-- > 0) {
                usleep(SETTLE_US);
                continue;
            }
            char text[64] = "nothing";
            metrihost_read_text(text, sizeof text, "%s", write->key);
            return fail(EIO, "%s shows %s, not %s", write->key, text, write->value);
        }
    }
    return 0;
}

int knobs_check(const struct plan *plan)
{
    array_for_each (configuration, &plan->configurations) {
        CLEANUP(knob_writes_free) struct knob_writes writes = {0};
        int error = knob_files_for(configuration, &writes);
        if (error)
            return error;
        array_for_each (write, &writes.files)
            if (faccessat(AT_FDCWD, write->key, W_OK, AT_EACCESS) < 0)
                return fail(errno,
                            "cannot write %s: %m; run the campaign with sudo, and set 'user' to "
                            "run the commands as yourself",
                            write->key);
    }
    return 0;
}

static void read_boot_id(char id[static 64])
{
    if (metrihost_read_text(id, 64, "/proc/sys/kernel/random/boot_id") < 0)
        *id = '\0';
}

static int put_back(const struct facts *originals, const char *journal)
{
    int error = write_all(originals);
    if (error)
        return fail_context(error, "the machine's settings are not all restored, and %s lists them",
                            journal);
    unlink(journal);
    return 0;
}

int knobs_recover(const char *folder)
{
    AUTO_FREE char *path = xasprintf("%s/" JOURNAL_FILE, folder), *journal = NULL;
    int error = files_read_text(path, &journal);
    if (error)
        return error == -ENOENT ? 0 : error;
    char boot[64], *rest = journal;
    read_boot_id(boot);
    /* After a reboot, or on another machine, there is nothing to put back. */
    bool is_of_this_boot = text_starts_with(strsep(&rest, "\n"), boot);
    CLEANUP(knob_writes_free) struct knob_writes originals = {0};
    while (is_of_this_boot && rest && strchr(rest, '\n')) {
        char *text = strsep(&rest, "\n"), *file = strsep(&text, " ");
        if (!knob_files_include(file) || !text)
            return fail(EINVAL, "%s is damaged; restore the settings in it yourself, and remove it",
                        path);
        facts_add(&originals.files, &originals.texts, file, text);
    }
    return put_back(&originals.files, path);
}

/* A second campaign would take our values for the machine's own, and restore those. */
static int lock(struct knobs *knobs, const char *path)
{
    int fd = *array_push(&knobs->locks) = open(path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
        return fail(EBUSY, "another campaign is setting %s; wait for it, or stop it", path);
    return 0;
}

/* Every configuration sets the same knobs, and so the same files. */
int knobs_open(struct knobs *knobs, const char *folder, const struct plan *plan)
{
    knobs->journal = xasprintf("%s/" JOURNAL_FILE, folder);
    CLEANUP(knob_writes_free) struct knob_writes files = {0};
    int error = knobs_check(plan);
    if (!error)
        error = knob_files_for(plan->configurations.items, &files);
    CLEANUP(strings_free) struct strings locked = {0};
    array_for_each (file, &files.files) {
        if (!error && !strings_contain(&locked, basename(file->key)))
            error = lock(knobs, file->key);
        strings_add(&locked, basename(file->key));
    }
    return error;
}

void knobs_close(struct knobs *knobs)
{
    array_for_each (fd, &knobs->locks)
        files_close(fd);
    free(knobs->locks.items);
    knob_writes_free(&knobs->originals);
    free(knobs->journal);
}

/* All are read before any is written, since turbo changes what the frequency's limits show. */
static int keep_originals(struct knobs *knobs, const struct facts *writes)
{
    size_t kept = knobs->originals.files.count;
    array_for_each (write, writes) {
        char text[64];
        if (facts_text(&knobs->originals.files, write->key))
            continue;
        int error = metrihost_read_text(text, sizeof text, "%s", write->key);
        if (error < 0)
            return fail(-error, "cannot read %s: %m", write->key);
        facts_add(&knobs->originals.files, &knobs->originals.texts, write->key, text);
    }
    if (kept == knobs->originals.files.count)
        return 0;
    char boot[64];
    read_boot_id(boot);
    CLEANUP(files_close)
    int fd = open(knobs->journal, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0644);
    bool written = fd >= 0 && dprintf(fd, "%s\n", boot) > 0;
    array_for_each (original, &knobs->originals.files)
        written = written && dprintf(fd, "%s %s\n", original->key, original->value) > 0;
    return written ? 0 : fail(errno, "cannot write %s: %m", knobs->journal);
}

int knobs_set(struct knobs *knobs, const struct configuration *configuration)
{
    CLEANUP(knob_writes_free) struct knob_writes writes = {0};
    int error = knob_files_for(configuration, &writes);
    if (!error)
        error = keep_originals(knobs, &writes.files);
    if (!error)
        error = write_all(&writes.files);
    if (!error && (error = check_shown(&writes.files, SETTLE_TRIES)))
        return fail_context(error, "the kernel did not take a setting, perhaps for a limit of the "
                                   "firmware's or with turbo off");
    return error;
}

void knobs_record(const struct configuration *configuration, struct log_entry *entry)
{
    array_for_each (name, &configuration->knobs) {
        AUTO_FREE char *shown = knob_read(*name, facts_text(&configuration->parameters, *name));
        facts_add(&entry->settings, &entry->texts, *name, shown);
    }
    CLEANUP(knob_writes_free) struct knob_writes writes = {0};
    if (knob_files_for(configuration, &writes) || check_shown(&writes.files, 0))
        entry_exclude(entry, RUN_INVALID,
                      "a setting changed during the run, as by thermald or tuned: %s",
                      fail_message());
}

/* From memory, in case a command has removed the folder. */
int knobs_restore(struct knobs *knobs)
{
    int error =
        knobs->originals.files.count ? put_back(&knobs->originals.files, knobs->journal) : 0;
    if (error)
        return error;
    /* So that the next reading of the machine's state, or of the originals, sees them. */
    check_shown(&knobs->originals.files, SETTLE_TRIES);
    knob_writes_free(&knobs->originals);
    return 0;
}
