#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "base/wait.h"
#include "common/fail.h"
#include "job/node.h"

int node_await(const struct job_role *job, int connection)
{
    return wait_readable(job->part.rank == 0 ? "the node's recorder" : NULL, connection);
}

struct node_client {
    struct source source;
    struct session *session;
    int connection;
};

static void report_missed_node(struct session *session, const char *reason)
{
    channel_problem(&session->channel, METRIHOST_LOSS, "metrihost",
                    "the node's metrics do not cover this rank: %s", reason);
}

static void begin(struct source *source)
{
    struct node_client *client = (struct node_client *)source;
    node_send(client->connection, RANK_STARTS, "");
    if (node_await(job_role_of(client->session->options), client->connection))
        return;
    AUTO_FREE char *answer = node_receive(client->connection);
    if (!answer && job_role_of(client->session->options)->part.needs_node)
        report_missed_node(client->session, "their recorder had ended");
}

static void stop(struct source *source, const struct rusage *usage)
{
    node_send(((struct node_client *)source)->connection, RANK_ENDED, "");
}

static void free_client(struct source *source)
{
    free(source);
}

int node_client_prepare(struct session *session)
{
    static const struct source_methods methods = {
        .begin = begin, .stop = stop, .free = free_client};
    struct job_role *job = job_role_of(session->options);
    AUTO_FREE char *greeting =
        job->hooks.connection < 0 ? NULL : node_receive(job->hooks.connection);
    if (greeting && greeting[0] == NODE_FAILED)
        return fail(ENOTSUP, "%s", greeting + 1);

    job->part.needs_node = greeting ? greeting[1] != '\0' : job->node_was_recorded;
    job_part_encode_node(&session->channel, &job->part);
    if (!greeting && job->part.needs_node)
        report_missed_node(session, "it began after their recorder had ended");
    if (!greeting)
        return 0;
    strings_split(&session->metric_names, greeting + 1, "\n");
    struct node_client *client = xcalloc(1, sizeof *client);
    *client = (struct node_client){.source = {.methods = &methods, .fd = -1},
                                   .session = session,
                                   .connection = job->hooks.connection};
    session_add_source(session, &client->source);
    return 0;
}

bool node_client_finish(const struct job_role *job, struct strings *losses)
{
    /* A rank that could not start has said nothing yet, and may not have read its greeting. */
    char word;
    if (recv(job->hooks.connection, &word, 1, MSG_PEEK | MSG_DONTWAIT) == 1 && word == NODE_READY)
        free(node_receive(job->hooks.connection));
    shutdown(job->hooks.connection, SHUT_WR);
    if (node_await(job, job->hooks.connection)) {
        strings_add(losses, "metrihost: the node's recorder had not finished; if it does not, "
                            "`metrihost recover` on the job's folder saves what it had");
        return false;
    }
    AUTO_FREE char *answer = node_receive(job->hooks.connection);
    if (!answer && job->part.needs_node)
        strings_add(losses, "metrihost: the node's recorder died; `metrihost recover` on the "
                            "job's folder saves what it had");
    if (!answer || answer[0] != NODE_FINISHED)
        return false;
    strings_split(losses, answer + 1, "\n");
    return true;
}
