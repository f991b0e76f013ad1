#include "record/agent_watch.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "target/program.h"

#include <uthash.h>

/* A program that is this young when the command ends may still be on its way to the agent. */
#define START_UP_NS NS_PER_S

struct known_process {
    pid_t pid;
    char *awaited; /* the program from which no agent has reported yet, or NULL */
    uint64_t since;
    UT_hash_handle hh;
};

struct agent_watch {
    struct session *session;
    struct strings sources;
    struct known_process *processes;
};

/* A zombie has no program. */
static bool is_running(pid_t pid)
{
    AUTO_FREE char *link = xasprintf("/proc/%d/exe", pid);
    char first;
    return readlink(link, &first, 1) > 0;
}

static void report_absence(struct agent_watch *watch, const struct known_process *process)
{
    bool was_starting = clock_now() - process->since < START_UP_NS && is_running(process->pid);
    const char *obstacle = program_obstacle(program_inspect(process->awaited));
    AUTO_FREE char *reason =
        was_starting ? xstrdup("it was only starting when the command ended")
        : obstacle   ? xasprintf("it is %s, so no plugin can run inside it", obstacle)
                     : xstrdup("the agent never reported from it; it must be able to load "
                                 "lib/metrihost, in the network namespace of metrihost");
    AUTO_FREE char *sources = strings_join(&watch->sources, ", ");
    channel_problem(&watch->session->channel, was_starting ? METRIHOST_WARNING : METRIHOST_LOSS,
                    sources, "%s is missing from the totals: %s", process->awaited, reason);
}

static struct known_process *find(struct agent_watch *watch, pid_t pid)
{
    struct known_process *process;
    HASH_FIND(hh, watch->processes, &pid, sizeof pid, process);
    return process;
}

/* `program` is NULL if nothing more is awaited. */
static void await(struct agent_watch *watch, pid_t pid, const char *program)
{
    struct known_process *process = find(watch, pid);
    if (!process) {
        process = xcalloc(1, sizeof *process);
        process->pid = pid;
        HASH_ADD(hh, watch->processes, pid, sizeof pid, process);
    }
    if (process->awaited && program)
        report_absence(watch, process); /* its id has come round */
    free(process->awaited);
    process->awaited = program ? xstrndup(program, LINK_PROGRAM_SIZE - 1) : NULL;
    process->since = clock_now();
}

struct agent_watch *agent_watch_new(struct session *session, struct strings sources)
{
    struct agent_watch *watch = xcalloc(1, sizeof *watch);
    *watch = (struct agent_watch){session, sources};
    await(watch, session->target.pid, session->options->command[0]);
    return watch;
}

void agent_watch_message(struct agent_watch *watch, pid_t sender,
                         const struct link_message *message)
{
    if (message->kind == LINK_AGENT_PROCESS || message->kind == LINK_EXEC_FAILED)
        await(watch, sender, NULL);
    else if (message->kind == LINK_EXEC)
        await(watch, sender, message->program);
    else if (message->kind == LINK_SPAWNED && !find(watch, message->child))
        await(watch, message->child, message->program); /* unless the child was the faster */
}

void agent_watch_departure(struct agent_watch *watch, pid_t pid, const struct agent_status *status)
{
    struct channel *channel = &watch->session->channel;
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
                        "agent could not start there. A plugin keeps its descriptors for each "
                        "thread, so try a higher `ulimit -n`",
                        status->unmeasured, pid);
    }
}

void agent_watch_end(struct agent_watch *watch)
{
    if (!watch)
        return;
    struct known_process *process = watch->processes;
    HASH_CLEAR(hh, watch->processes);
    while (process) {
        AUTO_FREE struct known_process *done = process;
        process = done->hh.next;
        if (done->awaited)
            report_absence(watch, done);
        free(done->awaited);
    }
    strings_free(&watch->sources);
    free(watch);
}
