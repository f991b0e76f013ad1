#include "record/target.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/files.h"
#include "common/fail.h"
#include "model/conditions.h"
#include "model/facts.h"
#include "record/launch.h"

#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif

/* One for the process, as plugins ask for it through a plain function. */
static struct cgroup cgroup;

const char *target_contradiction(const struct record_options *options)
{
    if (!options->command && !options->pids.count && !options->system_wide && !options->cgroup)
        return "nothing to measure; give a command after --, or -p PID, or -a";
    if (options->cgroup && (options->pids.count || options->system_wide))
        return "--cgroup excludes -p and -a";
    if (options->cgroup && options->per_thread)
        return "--per-thread needs a command or -p, not --cgroup";
    if (options->pids.count && options->system_wide)
        return "-p and -a exclude each other";
    if (options->pids.count && options->command && text_matches(options->command[0], "+([0-9])"))
        return "put commas between the ids of processes, as in -p 12,34";
    if (options->per_thread && options->system_wide)
        return "--per-thread needs a command or -p, not -a";
    if (options->user && !options->command)
        return "--user needs a command";
    return NULL;
}

char *target_subject(const struct record_options *options)
{
    if (options->pids.count)
        return xasprintf("pid%d", options->pids.items[0]);
    if (options->cgroup && !options->command)
        return xstrdup("cgroup");
    return xstrdup(options->command ? options->command[0] : "system");
}

static bool is_gone(pid_t pid)
{
    return kill(pid, 0) < 0 && errno == ESRCH;
}

static int attach(struct session *session, pid_t pid)
{
    if (is_gone(pid))
        return fail(ESRCH, "there is no process %d; `ps` shows those that run", pid);
    *array_push(&session->attached) =
        (struct attached){.pid = pid, .fd = (int)syscall(SYS_pidfd_open, pid, 0)};
    session->target.pids[session->target.pid_count++] = pid;
    return 0;
}

const struct cgroup *target_cgroup(void)
{
    return &cgroup;
}

static const char *folder_of_cgroup(const char *controller)
{
    const struct cgroup_folder *folder = cgroup_folder(&cgroup, controller);
    return folder ? folder->path : NULL;
}

struct cgroup_watch {
    struct source source;
    struct session *session;
};

static void end_if_removed(struct source *source)
{
    struct session *session = ((struct cgroup_watch *)source)->session;
    array_for_each (folder, &cgroup)
        if (access(folder->path, F_OK) == 0)
            return;
    session->is_over = true;
}

static void free_watch(struct source *source)
{
    free(source);
}

static int open_cgroup(struct session *session)
{
    static const struct source_methods methods = {.attend = end_if_removed, .free = free_watch};
    struct cgroup_watch *watch = xcalloc(1, sizeof *watch);
    *watch = (struct cgroup_watch){.source = {.methods = &methods, .fd = -1}, .session = session};
    session_add_source(session, &watch->source);
    session->target.cgroup_folder = folder_of_cgroup;
    return cgroup_of_name(&cgroup, session->options->cgroup);
}

int target_open(struct session *session, pid_t command)
{
    const struct record_options *options = session->options;
    struct metrihost_target *target = &session->target;
    *target = (struct metrihost_target){
        .size = sizeof *target,
        .interval_ns = options->interval_ns,
        .per_thread = options->per_thread,
    };
    int error = 0;
    if (options->system_wide) {
        target->kind = METRIHOST_TARGET_SYSTEM;
    } else if (session_is_node(session)) {
        /* Plugins need some target, though a node's run keeps only what measures the machine. */
        target->kind = METRIHOST_TARGET_PROCESS;
        target->pids[target->pid_count++] = getpid();
    } else if (options->cgroup) {
        target->kind = METRIHOST_TARGET_CGROUP;
        error = open_cgroup(session);
    } else if (options->pids.count) {
        target->kind = METRIHOST_TARGET_PROCESS;
        for (size_t i = 0; !error && i < options->pids.count; i++)
            error = attach(session, options->pids.items[i]);
    } else {
        target->kind = METRIHOST_TARGET_COMMAND;
        target->orphans = orphans_read;
        target->pids[target->pid_count++] = command;
    }
    target->pid = target->pids[0];
    return error;
}

void target_record_facts(struct session *session)
{
    static const char *const names[] = {
        [METRIHOST_TARGET_COMMAND] = "command",
        [METRIHOST_TARGET_PROCESS] = "process",
        [METRIHOST_TARGET_SYSTEM] = "system",
        [METRIHOST_TARGET_CGROUP] = "cgroup",
    };
    const struct metrihost_target *target = &session->target;
    unsigned kind = session_is_node(session) ? METRIHOST_TARGET_SYSTEM : target->kind;
    channel_fact(&session->channel, FACT_TARGET, names[kind]);
    if (kind == METRIHOST_TARGET_CGROUP)
        channel_fact(&session->channel, FACT_TARGET_CGROUP, session->options->cgroup);
    if (kind == METRIHOST_TARGET_SYSTEM || kind == METRIHOST_TARGET_CGROUP)
        return;
    CLEANUP(strings_free) struct strings pids = {0};
    for (uint32_t i = 0; i < target->pid_count; i++)
        strings_format(&pids, "%d", target->pids[i]);
    AUTO_FREE char *list = strings_join(&pids, ",");
    channel_fact(&session->channel, FACT_TARGET_PID, list);
}

static bool has_ended(const struct attached *process)
{
    if (process->fd < 0)
        return is_gone(process->pid);
    return poll(&(struct pollfd){.fd = process->fd, .events = POLLIN}, 1, 0) == 1;
}

/* All must end, so it is enough to wait for one at a time. */
const struct attached *target_awaited(struct session *session)
{
    for (; session->attached.count; session->attached.count--) {
        struct attached *process = &session->attached.items[session->attached.count - 1];
        if (!has_ended(process))
            return process;
        files_close(&process->fd);
    }
    return NULL;
}

void target_close(struct session *session)
{
    array_for_each (process, &session->attached)
        files_close(&process->fd);
    free(session->attached.items);
    cgroup_free(&cgroup);
}
