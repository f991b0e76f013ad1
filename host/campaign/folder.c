#include "campaign/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/files.h"
#include "base/stored_json.h"
#include "base/text.h"
#include "campaign/entry.h"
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

static int parse_plan(const char *path, struct json_object **file)
{
    AUTO_FREE char *name = xasprintf("%s/" PLAN_FILE, path), *text = NULL;
    int error = files_read_text(name, &text);
    if (error)
        return error;
    *file = stored_json_parse(text);
    uint64_t format = stored_json_count(*file, "format");
    if (format > FOLDER_FORMAT)
        return fail(ENOTSUP, "%s has format %" PRIu64 "; read it with a newer metrihost", path,
                    format);
    if (stored_json_key_at(stored_json_member(*file, "plan"), 0))
        return 0;
    return fail(EINVAL, "%s/" PLAN_FILE " is damaged, or is no campaign's plan", path);
}

int folder_read_plan(const char *path, struct plan *plan)
{
    CLEANUP(stored_json_free) struct json_object *stored = NULL;
    int error = parse_plan(path, &stored);
    if (!error && (error = plan_decode(stored_json_member(stored, "plan"), plan)))
        return fail_context(error, "%s", path);
    return error;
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
        CLEANUP(entry_free) struct log_entry entry;
        if (!entry_decode(line, &entry) || (entry.kind == ENTRY_RUN && entry.number != ++runs))
            error = fail(EINVAL,
                         "line %zu of %s is damaged; remove it and the lines after it, and those "
                         "runs are made again",
                         number, name);
        else
            error = visit(context, &entry);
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
static void encode_identity(struct json_writer *json, const char *key, const struct plan *plan,
                            enum drawn_seed seed)
{
    bool may_build = plan->setup;
    array_for_each (configuration, &plan->configurations)
        may_build |= configuration->prepare || configuration->cleanup;
    CLEANUP(entry_free) struct log_entry programs = {0};
    if (!may_build)
        machine_add_programs(&programs, &plan->programs);
    json_begin_object(json, key);
    plan_encode(json, plan, seed);
    facts_encode(json, "programs", &programs.machine);
    json_end_object(json);
}

static char *identity_of(const struct plan *plan, enum drawn_seed seed)
{
    char *text;
    struct json_writer json = {.stream = xopen_memstream(&text, NULL)};
    encode_identity(&json, NULL, plan, seed);
    fclose(json.stream);
    return text;
}

char *folder_default_path(const struct plan *plan)
{
    AUTO_FREE char *identity = identity_of(plan, SEED_LEFT_OUT);
    uint32_t sum = checksum_of_text(identity) >> 32;
    char *path = xasprintf("compare-%08" PRIx32, sum);
    for (unsigned number = 2; files_exist(path, "results.json"); number++) {
        free(path);
        path = xasprintf("compare-%08" PRIx32 "-%u", sum, number);
    }
    return path;
}

static int refuse_other_content(const char *path)
{
    CLEANUP(stored_json_free) struct json_object *plan = NULL;
    if (folder_is_campaign(path))
        return parse_plan(path, &plan);
    int has_others = files_any_named(path, "!(" LOCK_FILE "|" LOG_FILE "|" NEW_PLAN_FILE ")");
    if (has_others < 0)
        return fail(-has_others, "cannot use %s as the folder: %m", path);
    bool unused = !has_others && (files_exist(path, LOCK_FILE) || !files_exist(path, LOG_FILE));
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
    if (files_is_at(folder->fd, folder->path))
        return 0;
    return fail(ESTALE,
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

static int count_entry(void *context, struct log_entry *entry)
{
    struct folder *folder = context;
    folder->runs += entry->kind == ENTRY_RUN;
    folder->idles += entry->kind == ENTRY_IDLE;
    folder->sessions += entry->kind == ENTRY_START;
    folder->ended = entry->kind == ENTRY_END;
    if (entry->kind == ENTRY_RUN && !folder->meter && entry->status == RUN_OK &&
        !entry_lacks_energy(entry))
        folder->meter = xstrdup(or_empty(entry->meter));
    return 0;
}

static int write_plan(const struct folder *folder, const struct plan *plan)
{
    AUTO_FREE char *text = NULL;
    size_t size;
    struct json_writer json = json_writer_indented(xopen_memstream(&text, &size));
    json_begin_object(&json, NULL);
    json_write_integer(&json, "format", FOLDER_FORMAT);
    encode_identity(&json, "plan", plan, SEED_AS_NUMBER);
    json_end_object(&json);
    fclose(json.stream);
    CLEANUP(files_close)
    int fd = open_in(folder->path, NEW_PLAN_FILE, O_WRONLY | O_CREAT | O_TRUNC);
    if (fd < 0)
        return fd;
    if (files_write_all(fd, text, size) < 0 || fsync(fd) < 0 ||
        renameat(folder->fd, NEW_PLAN_FILE, folder->fd, PLAN_FILE) < 0)
        return fail(errno, "cannot write %s/" PLAN_FILE ": %m", folder->path);
    return 0;
}

/* Gives `plan` the stored seed, and if there are runs, the stages too. */
static int continue_plan(const char *path, struct plan *plan, bool has_runs)
{
    CLEANUP(stored_json_free) struct json_object *stored = NULL;
    int error = parse_plan(path, &stored);
    if (!error && !plan->seed_given) {
        plan->seed = stored_json_count(stored_json_member(stored, "plan"), "seed");
        plan->seed_given = true;
    }
    if (error || !has_runs)
        return has_runs ? error : 0;
    AUTO_FREE char *text = identity_of(plan, SEED_AS_NUMBER);
    CLEANUP(stored_json_free) struct json_object *identity = stored_json_parse(text);
    error = plan_grow_from(plan, identity, stored_json_member(stored, "plan"));
    if (error != -EEXIST)
        return error ? fail_context(error, "%s", path) : 0;
    return fail(EEXIST,
                "%s holds runs of another plan: %s. Only runs and configurations can be added. "
                "Change it back, or give a new folder with -o",
                path, fail_message());
}

int folder_peek(const char *path, struct plan *plan, size_t *runs)
{
    struct folder folder = {0};
    if (folder_is_campaign(path))
        folder_read_log(path, count_entry, &folder);
    free(folder.meter);
    *runs = folder.runs;
    return continue_plan(path, plan, folder.runs);
}

/* results.json marks a folder as finished, and the others would pass for those of all runs. */
static void remove_old_results(const struct folder *folder)
{
    static const char *const names[] = {"results.json", "results.md", "results.tex", "runs.csv"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        unlinkat(folder->fd, names[i], 0);
}

int folder_open(struct folder *folder, const char *path, struct plan *plan)
{
    *folder = (struct folder){.fd = -1, .lock = -1, .log = -1, .synced = clock_now()};
    int error = files_make_folders(path);
    if (!error)
        error = refuse_other_content(path);
    if (!error)
        error = hold(folder, path, plan);
    if (!error)
        error = take_lock(folder, path);
    if (error)
        return error;
    bool is_new = !folder_is_campaign(path);
    folder->log = open_in(path, LOG_FILE, O_WRONLY | O_APPEND | (is_new ? O_CREAT : 0));
    off_t whole = 0;
    error = folder->log < 0 ? folder->log : read_log(path, count_entry, folder, &whole);
    if (error || (error = continue_plan(path, plan, folder->runs)))
        return error;
    /* Until a run counts there is nothing to lose, so a plan that could not start can be mended. */
    if (folder->runs == 0)
        whole = 0, folder->idles = folder->sessions = 0;
    if (ftruncate(folder->log, whole) < 0)
        return fail(errno, "cannot write %s/" LOG_FILE ": %m", path);
    if (folder->runs >= plan_total_runs(plan))
        return 0;
    remove_old_results(folder);
    return write_plan(folder, plan);
}

int folder_append(struct folder *folder, struct log_entry *entry)
{
    AUTO_FREE char *line = NULL;
    size_t size;
    struct json_writer json = {.stream = xopen_memstream(&line, &size)};
    entry_encode(&json, entry);
    fputc('\n', json.stream);
    fclose(json.stream);
    int error = files_write_all(folder->log, line, size);
    /* Only a crash of the machine needs this, and it would cost a short run more than the run. */
    if (!error && clock_now() - folder->synced > NS_PER_S) {
        error = fdatasync(folder->log) < 0 ? -errno : 0;
        folder->synced = clock_now();
    }
    if (error)
        return fail(-error, "cannot write %s/" LOG_FILE ": %m", folder->path);
    return count_entry(folder, entry);
}

void folder_close(struct folder *folder)
{
    files_close(&folder->log);
    files_close(&folder->lock);
    files_close(&folder->fd);
    free(folder->path);
    free(folder->meter);
}
