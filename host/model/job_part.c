#include "model/job_part.h"

#include "base/text.h"
#include "common/channel.h"

void job_part_encode(struct channel *channel, const struct job_part *part)
{
    if (part->job_id)
        channel_fact(channel, FACT_JOB_ID, part->job_id);
    channel_fact(channel, FACT_JOB_LAUNCHER, part->launcher);
    channel_fact(channel, FACT_JOB_PART, part->is_node ? "node" : "rank");
    if (part->rank >= 0)
        channel_number_fact(channel, FACT_JOB_RANK, (uint64_t)part->rank);
    if (part->ranks > 0)
        channel_number_fact(channel, FACT_JOB_RANKS, (uint64_t)part->ranks);
    if (part->clock_error_ns >= 0)
        channel_number_fact(channel, FACT_JOB_CLOCK_ERROR_NS, (uint64_t)part->clock_error_ns);
}

void job_part_encode_node(struct channel *channel, const struct job_part *part)
{
    channel_number_fact(channel, FACT_JOB_NODE_RECORDED, part->needs_node);
}

struct job_part job_part_decode(const struct facts *facts)
{
    bool is_node = text_equals(facts_text(facts, FACT_JOB_PART), "node");
    return (struct job_part){
        .job_id = facts_text(facts, FACT_JOB_ID),
        .launcher = facts_text(facts, FACT_JOB_LAUNCHER),
        .is_node = is_node,
        .rank = is_node ? -1 : facts_number(facts, FACT_JOB_RANK, -1),
        .ranks = facts_number(facts, FACT_JOB_RANKS, 0),
        .clock_error_ns = facts_number(facts, FACT_JOB_CLOCK_ERROR_NS, -1),
        .needs_node = facts_number(facts, FACT_JOB_NODE_RECORDED, 0) == 1,
    };
}
