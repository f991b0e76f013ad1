#include "job/roster.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"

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

static char *roll_into_text(struct roll *roll)
{
    if (!roll->names.count)
        return NULL;
    AUTO_FREE char *names = strings_join(&roll->names, ", ");
    strings_free(&roll->names);
    return roll->unnamed ? xasprintf("%s and %zu more", names, roll->unnamed) : xstrdup(names);
}

static int by_rank(const void *left, const void *right)
{
    const struct roster_entry *a = left, *b = right;
    return (a->rank > b->rank) - (a->rank < b->rank);
}

static int by_host(const void *left, const void *right)
{
    const struct roster_entry *a = left, *b = right;
    return strverscmp(a->host, b->host);
}

/* Returns the size of the job. */
static int64_t check_ranks(struct roster_entry *entries, size_t count, struct roll *missing,
                           struct roll *repeated)
{
    qsort(entries, count, sizeof *entries, by_rank);
    int64_t next = 0, size = 0;
    for (const struct roster_entry *entry = entries; entry < entries + count; entry++) {
        size = MAX(size, entry->job_size);
        if (entry->rank < 0 || entry->rank == INT64_MAX)
            continue;
        if (entry->rank < next)
            roll_add_ranks(repeated, entry->rank, entry->rank);
        roll_add_ranks(missing, next, entry->rank - 1);
        next = entry->rank + 1;
    }
    roll_add_ranks(missing, next, size - 1);
    return MAX(size, next);
}

static void check_nodes(struct roster_entry *entries, size_t count, struct roll *missing,
                        struct roll *repeated)
{
    qsort(entries, count, sizeof *entries, by_host);
    for (size_t first = 0, end = 0; first < count; first = end) {
        size_t recorded = 0;
        bool needed = false;
        for (; end < count && by_host(&entries[first], &entries[end]) == 0; end++) {
            recorded += entries[end].is_node;
            needed |= entries[end].needs_node;
        }
        AUTO_FREE char *name = xasprintf("node %s", entries[first].host);
        if (recorded > 1 || (needed && !recorded))
            roll_add(recorded ? repeated : missing, name);
    }
}

struct roster_faults roster_check(struct roster_entry *entries, size_t count)
{
    struct roll missing = {0}, repeated = {0}, strangers = {0};
    const char *job = NULL;
    for (const struct roster_entry *entry = entries; entry < entries + count; entry++) {
        job = job ? job : entry->job;
        if (entry->job && strcmp(entry->job, job) != 0)
            roll_add(&strangers, entry->label);
    }
    int64_t size = check_ranks(entries, count, &missing, &repeated);
    check_nodes(entries, count, &missing, &repeated);
    return (struct roster_faults){roll_into_text(&missing), roll_into_text(&repeated),
                                  roll_into_text(&strangers), size};
}

void roster_faults_free(struct roster_faults *faults)
{
    free(faults->missing);
    free(faults->repeated);
    free(faults->strangers);
}
