#include "campaign/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/checksum.h"
#include "base/files.h"
#include "campaign/machine.h"
#include "common/clock.h"
#include "common/fail.h"

#define PLAN_FILE "plan.json"
#define NEW_PLAN_FILE "plan.json.new"
#define LOG_FILE "log.jsonl"
#define LOCK_FILE "campaign.lock"

bool folder_is_campaign(const char *path)
{
    return files_exist(path, PLAN_FILE) && !files_exist(path, "traces.otf2");
}

static int open_in(const char *folder, const char *name, int flags)
{
    AUTO_FREE char *path = xasprintf("%s/%s", folder, name);
    int fd = open(path, flags | O_CLOEXEC, 0666);
    return fd < 0 ? fail(errno, "cannot open %s: %m", path) : fd;
}

int folder_read_plan(const char *path, json_object **plan)
{
    AUTO_FREE char *name = xasprintf("%s/" PLAN_FILE, path), *text = NULL;
    FILE *stream = fopen(name, "re");
    if (!stream)
        return fail(errno, "cannot open %s: %m", name);
    ssize_t size = getdelim(&text, &(size_t){0}, '\0', stream);
    int error = size < 0 && !feof(stream) ? fail(errno, "cannot read %s: %m", name) : 0;
    fclose(stream);
    if (error)
        return error;
    AUTO_JSON json_object *file = json_parse(size < 0 ? "" : text);
    uint64_t format = stored_json_count(file, "format");
    if (format > FOLDER_FORMAT)
        return fail(ENOTSUP, "%s has format %" PRIu64 "; read it with a newer metrihost", path,
                    format);
    *plan = json_object_get(field_get(file, "plan", json_type_object));
    return *plan ? 0 : fail(EINVAL, "%s/" PLAN_FILE " is damaged, or is no campaign's plan", path);
}

/* A last line without its newline is from a write that was cut short, and does not count. */
static int read_log(const char *path, folder_visitor *visit, void *context, off_t *whole)
{
    AUTO_FREE char *name = xasprintf("%s/" LOG_FILE, path);
    FILE *file = fopen(name, "re");
    if (!file)
        return fail(errno, "cannot open %s: %m", name);
    AUTO_FREE char *line = NULL;
    size_t capacity = 0, number = 0, runs = 0;
    int error = 0;
    for (ssize_t size; !error && (size = getline(&line, &capacity, file)) > 0;) {
        if (line[size - 1] != '\n')
            break;
        number++;
        AUTO_JSON json_object *entry = json_parse(line);
        bool is_run = field_is(entry, "kind", "run");
        if (!stored_json_text(entry, "kind") ||
            (is_run && stored_json_count(entry, "run") != runs + 1))
            error = fail(EINVAL,
                         "line %zu of %s is damaged; remove it and the lines after it, and those "
                         "runs are made again",
                         number, name);
        else
            error = visit(context, entry, runs);
        runs += is_run;
        *whole += size;
    }
    if (!error && !feof(file))
        error = fail(errno, "cannot read %s: %m", name);
    fclose(file);
    return error;
}

int folder_read_log(const char *path, folder_visitor *visit, void *context)
{
    off_t whole = 0;
    return read_log(path, visit, context, &whole);
}

/* Runs of a rebuilt program must not join the old ones, unless the plan may build it itself. */
static json_object *identity_of(const struct plan *plan)
{
    json_object *json = plan_to_json(plan);
    bool may_build = plan->setup;
    array_for_each (configuration, &plan->configurations)
        may_build |= configuration->prepare || configuration->cleanup;
    json_object *programs = field_set_object(json, "programs");
    if (!may_build)
        machine_add_programs(programs, &plan->programs);
    return json;
}

char *folder_default_path(const struct plan *plan)
{
    AUTO_JSON json_object *identity = identity_of(plan);
    if (!plan->seed_given)
        json_object_object_del(identity, "seed");
    uint32_t sum = checksum_of_text(json_line(identity)) >> 32;
    char *path = xasprintf("compare-%08" PRIx32, sum);
    for (unsigned number = 2; files_exist(path, "results.json"); number++) {
        free(path);
        path = xasprintf("compare-%08" PRIx32 "-%u", sum, number);
    }
    return path;
}

static int refuse_other_content(const char *path)
{
    AUTO_JSON json_object *plan = NULL;
    if (folder_is_campaign(path))
        return folder_read_plan(path, &plan);
    DIR *listing = opendir(path);
    if (!listing)
        return fail(errno, "cannot use %s as the folder: %m", path);
    CLEANUP(strings_free) struct strings ours = {0};
    strings_split(&ours, ". .. " LOCK_FILE " " LOG_FILE " " NEW_PLAN_FILE, " ");
    const struct dirent *entry;
    while ((entry = readdir(listing)) && strings_contain(&ours, entry->d_name)) {
    }
    bool unused = !entry && (files_exist(path, LOCK_FILE) || !files_exist(path, LOG_FILE));
    closedir(listing);
    if (unused || folder_is_campaign(path))
        return 0;
    return fail(EEXIST, "%s holds files but no campaign; give a new folder with -o", path);
}

static int hold(struct folder *folder, const char *path, const struct plan *plan)
{
    folder->path = realpath(path, NULL);
    if (!folder->path || (folder->fd = open(folder->path, O_DIRECTORY | O_CLOEXEC)) < 0)
        return fail(errno, "cannot use %s as the folder: %m", path);
    if (plan->user && geteuid() == 0 && !files_are_private(folder->fd))
        return fail(EPERM,
                    "others than root can write to %s, which is unsafe with --user; give a new "
                    "folder with -o, under `umask 022`",
                    path);
    return 0;
}

int folder_check_in_place(const struct folder *folder)
{
    return files_is_at(folder->fd, folder->path)
               ? 0
               : fail(ESTALE,
                      "%s was moved or deleted while the campaign ran; give -o a folder that the "
                      "commands leave alone",
                      folder->path);
}

static int take_lock(struct folder *folder, const char *path)
{
    folder->lock = open_in(path, LOCK_FILE, O_RDWR | O_CREAT);
    if (folder->lock < 0)
        return folder->lock;
    /* Children do not inherit this kind of lock, and it names its holder. */
    struct flock lock = {.l_type = F_WRLCK, .l_len = FOLDER_GUARD_BYTE};
    if (fcntl(folder->lock, F_SETLK, &lock) == 0)
        return 0;
    if (errno != EACCES && errno != EAGAIN)
        return fail(errno, "cannot lock %s: %m; give -o a file system that has locks", path);
    fcntl(folder->lock, F_GETLK, &lock);
    return fail(EBUSY, "another campaign (process %d) is running in %s; wait for it, or stop it",
                lock.l_pid, path);
}

static int count_entry(void *context, json_object *entry, size_t run)
{
    struct folder *folder = context;
    bool is_run = field_is(entry, "kind", "run");
    folder->runs += is_run;
    folder->idles += field_is(entry, "kind", "idle");
    folder->sessions += field_is(entry, "kind", "start");
    folder->ended = field_is(entry, "kind", "end");
    if (is_run && !folder->meter && field_is(entry, "status", "ok"))
        folder->meter = xstrdup(stored_json_text(entry, "meter") ?: "");
    return 0;
}

static int write_plan(const struct folder *folder, const struct plan *plan)
{
    AUTO_JSON json_object *file = json_object_new_object();
    field_set_count(file, "format", FOLDER_FORMAT);
    json_set(file, "plan", identity_of(plan));
    AUTO_FREE char *text = xasprintf("%s\n", json_pretty(file));
    AUTO_FREE char *from = xasprintf("%s/" NEW_PLAN_FILE, folder->path);
    AUTO_FREE char *to = xasprintf("%s/" PLAN_FILE, folder->path);
    CLEANUP(files_close)
    int fd = open_in(folder->path, NEW_PLAN_FILE, O_WRONLY | O_CREAT | O_TRUNC);
    if (fd < 0)
        return fd;
    if (files_write_all(fd, text, strlen(text)) < 0 || fsync(fd) < 0 || rename(from, to) < 0)
        return fail(errno, "cannot write %s: %m", to);
    return 0;
}

void folder_peek_seed(const char *path, struct plan *plan)
{
    AUTO_JSON json_object *stored = NULL;
    if (!plan->seed_given && folder_read_plan(path, &stored) == 0) {
        plan->seed = stored_json_count(stored, "seed");
        plan->seed_given = true;
    }
}

static int check_same_plan(const char *path, const struct plan *plan)
{
    AUTO_JSON json_object *stored = NULL;
    int error = folder_read_plan(path, &stored);
    if (error)
        return error;
    AUTO_JSON json_object *identity = identity_of(plan);
    AUTO_FREE char *difference = plan_difference(stored, identity);
    if (!difference)
        return 0;
    return fail(EEXIST,
                "%s holds runs of another plan: %s. Change it back, or give a new folder "
                "with -o",
                path, difference);
}

int folder_open(struct folder *folder, const char *path, struct plan *plan)
{
    *folder = (struct folder){.fd = -1, .lock = -1, .log = -1, .synced = clock_now()};
    int error = files_make_folders(path) ?: refuse_other_content(path);
    error = error ?: hold(folder, path, plan);
    error = error ?: take_lock(folder, path);
    if (error)
        return error;
    bool is_new = !folder_is_campaign(path);
    folder->log = open_in(path, LOG_FILE, O_WRONLY | O_APPEND | (is_new ? O_CREAT : 0));
    off_t whole = 0;
    error = folder->log < 0 ? folder->log : read_log(path, count_entry, folder, &whole);
    if (error)
        return error;

    folder_peek_seed(path, plan);
    /* Until a run counts there is nothing to lose, so a plan that could not start can be mended. */
    if (folder->runs == 0)
        whole = 0, folder->idles = folder->sessions = 0;
    else if ((error = check_same_plan(path, plan)))
        return error;
    if (ftruncate(folder->log, whole) < 0)
        return fail(errno, "cannot write %s/" LOG_FILE ": %m", path);
    return folder->runs ? 0 : write_plan(folder, plan);
}

int folder_append(struct folder *folder, json_object *entry)
{
    AUTO_FREE char *line = xasprintf("%s\n", json_line(entry));
    int error = files_write_all(folder->log, line, strlen(line));
    /* Only a crash of the machine needs this, and it would cost a short run more than the run. */
    if (!error && clock_now() - folder->synced > NS_PER_S) {
        error = fdatasync(folder->log) < 0 ? -errno : 0;
        folder->synced = clock_now();
    }
    if (error)
        return fail(-error, "cannot write %s/" LOG_FILE ": %m", folder->path);
    return count_entry(folder, entry, folder->runs);
}

void folder_close(struct folder *folder)
{
    files_close(&folder->log);
    files_close(&folder->lock);
    files_close(&folder->fd);
    free(folder->path);
    free(folder->meter);
}
