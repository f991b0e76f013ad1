#include "campaign/knobs.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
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

static bool shows(const struct knob_write *write, double tolerance)
{
    char text[64], *end;
    if (metrihost_read_text(text, sizeof text, "%s", write->path) < 0)
        return false;
    double wanted = strtod(write->text, &end);
    return *end ? strcmp(text, write->text) == 0
                : fabs(strtod(text, NULL) - wanted) <= tolerance * wanted;
}

static int write_file(const struct knob_write *write)
{
    AUTO_FREE char *line = xasprintf("%s\n", write->text);
    CLEANUP(files_close) int fd = open(write->path, O_WRONLY | O_TRUNC | O_CLOEXEC);
    int error = fd < 0 ? -errno : files_write_all(fd, line, strlen(line));
    return error ? fail(-error, "cannot write %s to %s: %m", write->text, write->path) : 0;
}

/* A frequency's limit shows what is in force, and the request behind that may be another. */
static bool is_needless(const struct knob_write *write)
{
    return fnmatch("*_freq", write->path, 0) != 0 && shows(write, 0);
}

/* Older kernels refuse a lower limit above the upper one, so what fails is tried again last. */
static int write_all(const struct knob_writes *writes)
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

static int check_shown(const struct knob_writes *writes, int tries)
{
    array_for_each (write, writes) {
        while (!shows(write, TOLERANCE)) {
            if (tries-- > 0) {
                usleep(SETTLE_US);
                continue;
            }
            char text[64] = "nothing";
            metrihost_read_text(text, sizeof text, "%s", write->path);
            return fail(EIO, "%s shows %s, not %s", write->path, text, write->text);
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
        array_for_each (write, &writes)
            if (faccessat(AT_FDCWD, write->path, W_OK, AT_EACCESS) < 0)
                return fail(errno,
                            "cannot write %s: %m; run the campaign with sudo, and set 'user' to "
                            "run the commands as yourself",
                            write->path);
    }
    return 0;
}

static void read_boot_id(char id[static 64])
{
    if (metrihost_read_text(id, 64, "/proc/sys/kernel/random/boot_id") < 0)
        *id = '\0';
}

/* After a reboot, or on another machine, there is nothing to put back. */
static int read_journal(FILE *file, const char *path, struct knob_writes *originals)
{
    char line[512], boot[64];
    read_boot_id(boot);
    if (!fgets(line, sizeof line, file) || !text_starts_with(line, boot))
        return 0;
    while (fgets(line, sizeof line, file) && strchr(line, '\n')) {
        *strchr(line, '\n') = '\0';
        char *text = line;
        if (!knob_files_include(strsep(&text, " ")) || !text)
            return fail(EINVAL, "%s is damaged; restore the settings in it yourself, and remove it",
                        path);
        knob_writes_add(originals, line, text);
    }
    return 0;
}

int knobs_recover(const char *folder)
{
    AUTO_FREE char *path = xasprintf("%s/" JOURNAL_FILE, folder);
    FILE *file = fopen(path, "re");
    if (!file)
        return errno == ENOENT ? 0 : fail(errno, "cannot open %s: %m", path);
    CLEANUP(knob_writes_free) struct knob_writes originals = {0};
    int error = read_journal(file, path, &originals);
    fclose(file);
    if (error)
        return error;
    error = write_all(&originals);
    if (error)
        return fail_context(error, "the machine's settings are not all restored, and %s lists them",
                            path);
    unlink(path);
    return 0;
}

static bool has_path(const struct knob_writes *writes, const char *path)
{
    array_for_each (write, writes)
        if (strcmp(write->path, path) == 0)
            return true;
    return false;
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
    for (size_t i = 0; !error && i < files.count; i++) {
        if (!strings_contain(&locked, basename(files.items[i].path)))
            error = lock(knobs, files.items[i].path);
        strings_add(&locked, basename(files.items[i].path));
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
static int keep_originals(struct knobs *knobs, const struct knob_writes *writes)
{
    size_t kept = knobs->originals.count;
    array_for_each (write, writes) {
        char text[64];
        if (has_path(&knobs->originals, write->path))
            continue;
        int error = metrihost_read_text(text, sizeof text, "%s", write->path);
        if (error < 0)
            return fail(-error, "cannot read %s: %m", write->path);
        knob_writes_add(&knobs->originals, write->path, text);
    }
    if (kept == knobs->originals.count)
        return 0;
    char boot[64];
    read_boot_id(boot);
    CLEANUP(files_close)
    int fd = open(knobs->journal, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0644);
    bool written = fd >= 0 && dprintf(fd, "%s\n", boot) > 0;
    array_for_each (original, &knobs->originals)
        written = written && dprintf(fd, "%s %s\n", original->path, original->text) > 0;
    return written ? 0 : fail(errno, "cannot write %s: %m", knobs->journal);
}

int knobs_set(struct knobs *knobs, const struct configuration *configuration)
{
    CLEANUP(knob_writes_free) struct knob_writes writes = {0};
    int error = knob_files_for(configuration, &writes);
    if (!error)
        error = keep_originals(knobs, &writes);
    if (!error)
        error = write_all(&writes);
    if (!error && (error = check_shown(&writes, SETTLE_TRIES)))
        return fail_context(error, "the kernel did not take a setting, perhaps for a limit of the "
                                   "firmware's or with turbo off");
    return error;
}

void knobs_record(const struct configuration *configuration, struct log_entry *entry)
{
    array_for_each (name, &configuration->knobs) {
        AUTO_FREE char *shown = knob_read(*name, configuration_value(configuration, *name));
        *array_push(&entry->settings) =
            (struct fact){entry_keep(entry, *name), entry_keep(entry, shown)};
    }
    CLEANUP(knob_writes_free) struct knob_writes writes = {0};
    if (knob_files_for(configuration, &writes) || check_shown(&writes, 0))
        entry_exclude(entry, RUN_INVALID,
                      "a setting changed during the run, as by thermald or tuned: %s",
                      fail_message());
}

/* From memory, in case a command has removed the folder. */
int knobs_restore(struct knobs *knobs)
{
    if (!knobs->originals.count)
        return 0;
    int error = write_all(&knobs->originals);
    if (error)
        return fail_context(error, "the machine's settings are not all restored, and %s lists them",
                            knobs->journal);
    /* So that the next reading of the machine's state, or of the originals, sees them. */
    check_shown(&knobs->originals, SETTLE_TRIES);
    unlink(knobs->journal);
    knob_writes_free(&knobs->originals);
    knobs->originals = (struct knob_writes){0};
    return 0;
}
