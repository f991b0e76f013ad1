#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/hash.h"
#include "common/fail.h"
#include "common/program.h"
#include "record/bundled.h"
#include "record/ring_server.h"

/* A program that is this young when the command ends may still be on its way to the agent. */
#define START_UP_NS NS_PER_S

struct known_process {
    pid_t pid;
    char *awaited;        /* the program from which no agent has reported yet, or NULL */
    const char *obstacle; /* why none will, if that is known */
    uint64_t since;       /* 0 until a message has told of it */
    UT_hash_handle hh;
};

struct agent_watch {
    struct session *session;
    struct strings sources;
    struct known_process *processes;
    uint64_t began;
    uint64_t known_tokens, unknown_tokens, deferred_tokens; /* of all struct agent_status */
    char *verdict; /* the first alone counts, so that nothing later can discard the run */
};

/* A zombie has no program. */
static bool is_running(pid_t pid)
{
    AUTO_FREE char *link = xasprintf("/proc/%d/exe", pid);
    char first;
    return readlink(link, &first, 1) > 0;
}

static bool duration_is_over(const struct agent_watch *watch)
{
    uint64_t duration = watch->session->options->duration_ns;
    return duration && clock_now() - watch->began >= duration;
}

static void report_absence(struct agent_watch *watch, const struct known_process *process)
{
    bool is_young = !process->obstacle && clock_now() - process->since < START_UP_NS;
    /* Its report came too late for the run, and so did all that it went on to do. */
    if (is_young && duration_is_over(watch))
        return;
    bool was_starting = is_young && is_running(process->pid);
    AUTO_FREE char *reason = NULL;
    if (was_starting)
        reason = xstrdup("it was only starting when the command ended");
    else if (process->obstacle)
        reason = xasprintf("it is %s, so no plugin can run inside it", process->obstacle);
    else
        reason =
            xstrdup("the agent never reported from it; it must be able to load " METRIHOST_LIBDIR
                    "/metrihost, in the network namespace of metrihost");
    AUTO_FREE char *sources = strings_join(&watch->sources, ", ");
    channel_problem(&watch->session->channel, was_starting ? METRIHOST_WARNING : METRIHOST_LOSS,
                    sources, "%s is missing from the totals: %s", process->awaited, reason);
}

/* `program` is NULL if nothing more is awaited. */
static void await(struct known_process *process, const char *program, enum program_kind kind)
{
    free(process->awaited);
    process->awaited = program ? xstrndup(program, LINK_TEXT_SIZE - 1) : NULL;
    process->obstacle = program_obstacle(kind);
    process->since = clock_now();
}

struct agent_watch *agent_watch_new(struct session *session)
{
    struct agent_watch *watch = xcalloc(1, sizeof *watch);
    *watch = (struct agent_watch){.session = session, .began = clock_now()};
    array_for_each (request, &session->inside)
        strings_add(&watch->sources, bundled_strip_prefix(request->name));
    struct known_process *command;
    HASH_FIND_OR_ADD(watch->processes, pid, session->target.pid, command);
    await(command, session->options->command[0], PROGRAM_ORDINARY);
    return watch;
}

void agent_watch_message(struct agent_watch *watch, pid_t sender,
                         const struct link_message *message)
{
    enum link_kind kind = message->kind;
    if (kind == LINK_VERDICT && sender == watch->session->target.pid && !watch->verdict)
        watch->verdict = xstrndup(message->text, LINK_TEXT_SIZE - 1);
    bool starts_program = kind == LINK_EXEC || kind == LINK_SPAWNED;
    if (!starts_program && kind != LINK_AGENT_PROCESS && kind != LINK_EXEC_FAILED)
        return;
    pid_t pid = kind == LINK_SPAWNED ? message->child : sender;
    struct known_process *process;
    HASH_FIND_OR_ADD(watch->processes, pid, pid, process);
    /* A spawned child can report before its parent does. */
    if (kind == LINK_SPAWNED && process->since && message->program_kind == PROGRAM_ORDINARY)
        return;
    /* The report of a later program, or of another bearer of the id, makes up for nothing. */
    if (process->awaited && kind != LINK_EXEC_FAILED &&
        (process->obstacle || kind != LINK_AGENT_PROCESS))
        report_absence(watch, process);
    await(process, starts_program ? message->text : NULL, message->program_kind);
}

void agent_watch_departure(struct agent_watch *watch, pid_t pid, const struct agent_status *status)
{
    struct channel *channel = &watch->session->channel;
    watch->known_tokens |= status->known_tokens;
    watch->unknown_tokens |= status->unknown_tokens;
    watch->deferred_tokens |= status->deferred_tokens;
    uint32_t callback = status->activity.callback, plugin = status->plugin;
    if (callback != CALLBACK_NONE && plugin < watch->sources.count && !is_running(pid))
        channel_problem(channel, METRIHOST_WARNING, watch->sources.items[plugin],
                        "a process of the command ended while the plugin was in %s",
                        callback_name(callback));
    for (size_t i = 0; i < watch->sources.count; i++)
        if (status->undelivered >> i & 1)
            channel_problem(channel, METRIHOST_LOSS, watch->sources.items[i],
                            "process %d %s; the samples that the plugin had not delivered there "
                            "are lost",
                            pid, is_running(pid) ? "outlived the command" : "did not end normally");
    if (status->unmeasured) {
        AUTO_FREE char *sources = strings_join(&watch->sources, ", ");
        channel_problem(channel, METRIHOST_LOSS, sources,
                        "%u threads or children of process %d are missing from the totals: the "
                        "agent could not start there; if descriptors ran short, raise `ulimit -n`",
                        status->unmeasured, pid);
    }
}

int agent_watch_refusal(const struct agent_watch *watch)
{
    return watch && watch->verdict && *watch->verdict ? fail(ENOTSUP, "%s", watch->verdict) : 0;
}

/*
 * A token that the first program lacked belongs to some programs only, as a variable to watch does:
 * one of them must have had it. Any other token must be known everywhere.
 */
static void report_token(struct agent_watch *watch, const char *source, const char *entry,
                         uint64_t bit)
{
    const char *where = NULL;
    if (watch->deferred_tokens & bit & ~watch->known_tokens)
        where = "any program of the command; see which tokens it takes";
    else if (watch->unknown_tokens & bit & ~watch->deferred_tokens)
        where = "some programs of the command, which are missing from the totals";
    if (where)
        channel_problem(&watch->session->channel, METRIHOST_LOSS, source,
                        "it has no metric for the token '%.*s' in %s",
                        (int)strcspn(entry, PLAN_SEPARATOR), entry, where);
}

static void report_tokens(struct agent_watch *watch)
{
    uint64_t bit = 1;
    for (size_t i = 0; i < watch->sources.count; i++) {
        array_for_each (token, &watch->session->inside.items[i].tokens) {
            report_token(watch, watch->sources.items[i], *token, bit);
            bit <<= 1;
        }
    }
}

void agent_watch_end(struct agent_watch *watch)
{
    if (!watch)
        return;
    report_tokens(watch);
    for (struct known_process *process = watch->processes; process; process = process->hh.next) {
        if (process->awaited)
            report_absence(watch, process);
        free(process->awaited);
    }
    HASH_FREE(watch->processes, free);
    strings_free(&watch->sources);
    free(watch->verdict);
    free(watch);
}
