#include <sys/timex.h>

#include "job/node.h"
#include "model/facts.h"
#include "record/record.h"

static void record_facts(struct session *session)
{
    const struct rank *rank = &session->options->job->rank;
    struct channel *channel = &session->channel;
    session->options->job->connection = session->options->job_hooks->connection;
    if (*rank->job_id)
        channel_fact(channel, FACT_JOB_ID, rank->job_id);
    channel_fact(channel, FACT_JOB_LAUNCHER, rank->launcher);
    channel_fact(channel, FACT_JOB_PART, session_is_node(session) ? "node" : "rank");
    if (!session_is_node(session))
        channel_number_fact(channel, FACT_JOB_RANK, rank->number);
    if (rank->job_size)
        channel_number_fact(channel, FACT_JOB_RANKS, rank->job_size);
    /* For `merge`, which lines nodes up by their wall clocks. */
    struct timex clock = {0};
    if (adjtimex(&clock) >= 0 && !(clock.status & STA_UNSYNC))
        channel_number_fact(channel, FACT_JOB_CLOCK_ERROR_NS, (uint64_t)clock.maxerror * NS_PER_US);
}

static void note_plugin(struct session *session, const struct driver *driver)
{
    node_server_note_devices(session->options->job->server, driver);
}

static int add_server(struct session *session)
{
    return node_server_prepare(session->options->job->server, session);
}

struct job_hooks *job_adapter(struct job *job)
{
    static struct job_hooks hooks;
    const struct rank *rank = &job->rank;
    struct node_server *server = job->server;
    hooks = (struct job_hooks){
        .job_id = job->rank.job_id,
        .is_node = server != NULL,
        .is_first_rank = rank->number == 0,
        .connection = job->connection,
        .after_fork = rank_leave_cpus,
        .record_facts = record_facts,
        .note_plugin = server ? note_plugin : NULL,
        .add_sources = server ? add_server : node_client_prepare,
    };
    return &hooks;
}
