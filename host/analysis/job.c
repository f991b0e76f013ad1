/* Whether a job is all there, and how its nodes and ranks compare. */
#include "analysis/digest.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MOST_NAMED = 32 };

/* Ranks or nodes, named up to a number that can still be read. */
struct roll {
    struct strings names;
    size_t unnamed;
};

static void roll_add(struct roll *roll, const char *name)
{
    if (roll->names.count < MOST_NAMED)
        strings_add(&roll->names, name);
    else
        roll->unnamed++;
}

static void roll_add_ranks(struct roll *roll, int64_t first, int64_t last)
{
    if (first > last)
        return;
    AUTO_FREE char *name = first == last ? xasprintf("rank %" PRId64, first)
                                         : xasprintf("ranks %" PRId64 " to %" PRId64, first, last);
    roll_add(roll, name);
}

/* Makes a loss of the roll unless it is empty, and frees it. Gives the text, or NULL. */
static const char *roll_report(struct digest *digest, struct roll *roll, const char *heading)
{
    if (roll->names.count == 0)
        return NULL;
    AUTO_FREE char *names = strings_join(&roll->names, ", ");
    strings_free(&roll->names);
    struct texts **texts = &digest->summary->texts;
    const char *text =
        roll->unnamed ? texts_format(texts, "%s: %s and %zu more", heading, names, roll->unnamed)
                      : texts_format(texts, "%s: %s", heading, names);
    digest_problem(digest, "loss", "job", text, NULL);
    return text;
}

static int compare_ranks(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

static void check_ranks(struct digest *digest, struct roll *missing, struct roll *repeated)
{
    struct job_summary *job = &digest->summary->job;
    AUTO_FREE int64_t *ranks = xcalloc(digest->parts.count, sizeof *ranks);
    size_t count = 0;
    array_for_each (part, &digest->parts) {
        job->ranks_found += !part->is_node;
        if (part->rank >= 0 && part->rank < INT64_MAX)
            ranks[count++] = part->rank;
    }
    qsort(ranks, count, sizeof *ranks, compare_ranks);
    int64_t next = 0;
    for (size_t i = 0; i < count; i++) {
        if (ranks[i] < next)
            roll_add_ranks(repeated, ranks[i], ranks[i]);
        roll_add_ranks(missing, next, ranks[i] - 1);
        next = ranks[i] + 1;
    }
    roll_add_ranks(missing, next, job->ranks - 1);
    if (job->ranks < next)
        job->ranks = next;
    if (job->ranks == 0)
        job->ranks = (int64_t)digest->parts.count;
}

static void check_nodes(struct digest *digest, struct roll *missing, struct roll *repeated)
{
    AUTO_FREE struct part **sorted = parts_by_host(digest);
    for (struct part **parts = sorted; *parts;) {
        size_t count = parts_on_first_host(parts), recorded = 0;
        bool needed = false;
        for (size_t i = 0; i < count; i++) {
            recorded += parts[i]->is_node;
            needed |= parts[i]->needs_node;
        }
        AUTO_FREE char *name = xasprintf("node %s", parts[0]->host);
        if (recorded > 1 || (needed && recorded == 0))
            roll_add(recorded ? repeated : missing, name);
        parts += count;
    }
}

void job_check(struct digest *digest)
{
    struct roll missing = {0}, repeated = {0}, strangers = {0};
    check_ranks(digest, &missing, &repeated);
    check_nodes(digest, &missing, &repeated);
    array_for_each (part, &digest->parts)
        if (part->job && part->job != digest->summary->job.id)
            roll_add(&strangers, part->label);
    digest->shortfall = roll_report(digest, &missing, "missing") ?: digest->shortfall;
    const char *twice = roll_report(digest, &repeated, "there more than once");
    digest->excess = roll_report(digest, &strangers, "of another job") ?: twice;
}

static struct node_summary sum_node(struct part *const *parts, size_t count)
{
    struct node_summary node = {
        .host = parts[0]->host, .joules = NAN, .mean_watts = NAN, .marks = NO_MARKS};
    size_t measured = 0;
    for (size_t i = 0; i < count; i++) {
        const struct figures *energy = &parts[i]->energy;
        node.ranks += !parts[i]->is_node;
        marks_add(&node.marks, &energy->marks);
        if (isnan(energy->total))
            continue;
        node.joules = measured ? node.joules + energy->total : energy->total;
        node.mean_watts = measured++ ? NAN : energy->rate;
    }
    if (node.marks.invalid)
        node.joules = node.mean_watts = NAN;
    return node;
}

void job_finish(struct digest *digest)
{
    struct job_summary *job = &digest->summary->job;
    array_for_each (part, &digest->parts)
        if (!part->is_node)
            spread_add(&job->seconds, part_seconds(digest, part), part->label);
    AUTO_FREE struct part **sorted = parts_by_host(digest);
    for (struct part **parts = sorted; *parts;) {
        size_t count = parts_on_first_host(parts);
        struct node_summary node = sum_node(parts, count);
        spread_add(&job->joules, node.joules, node.host);
        *array_push(&job->nodes) = node;
        parts += count;
    }
    if (job->joules.count && job->joules.mean > 0)
        job->imbalance = job->joules.max / job->joules.mean - 1;
}
