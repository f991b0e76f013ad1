#include <sys/timex.h>

#include "job/node.h"
#include "model/facts.h"

static void record_facts(struct session *session)
{
    const struct rank *rank = &job_role_of(session->options)->rank;
    struct channel *channel = &session->channel;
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
    node_server_note_devices(job_role_of(session->options)->server, driver);
}

static int add_server(struct session *session)
{
    return node_server_prepare(job_role_of(session->options)->server, session);
}

void job_role_init(struct job_role *job, const struct rank *rank, struct node_server *server)
{
    *job = (struct job_role){.rank = *rank, .server = server};
    job->hooks = (struct job_hooks){
        .job_id = job->rank.job_id,
        .is_node = server != NULL,
        .is_first_rank = rank->number == 0,
        .connection = -1,
        .after_fork = rank_leave_cpus,
        .record_facts = record_facts,
        .note_plugin = server ? note_plugin : NULL,
        .add_sources = server ? add_server : node_client_prepare,
    };
}
