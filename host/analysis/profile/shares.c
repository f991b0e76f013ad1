/* Sums of samples. */
#include "analysis/profile/profile_builder.h"

void cost_add(struct profile_cost *sum, const struct profile_cost *more, size_t counters)
{
    sum->samples += more->samples;
    sum->seconds += more->seconds;
    sum->joules += more->joules;
    if (more->counts && !sum->counts)
        sum->counts = xcalloc(counters, sizeof *sum->counts);
    for (size_t i = 0; more->counts && i < counters; i++)
        sum->counts[i] += more->counts[i];
}

void shares_add(struct profile_shares *shares, const char *name, const struct profile_cost *cost)
{
    if (cost->samples)
        *array_push(shares) = (struct profile_share){
            .name = name, .samples = cost->samples, .seconds = cost->seconds};
}

static int compare_names(const void *left, const void *right)
{
    const struct profile_share *a = left, *b = right;
    return a->name == b->name ? 0 : strcmp(a->name, b->name);
}

static int compare_samples(const void *left, const void *right)
{
    const struct profile_share *a = left, *b = right;
    return a->samples == b->samples ? compare_names(a, b) : COMPARE(b->samples, a->samples);
}

void shares_finish(struct profile_shares *shares)
{
    if (shares->count < 2)
        return;
    array_sort(shares, compare_names);
    struct profile_share *last = shares->items;
    for (size_t i = 1; i < shares->count; i++) {
        const struct profile_share *share = &shares->items[i];
        if (share->name == last->name) {
            last->samples += share->samples;
            last->seconds += share->seconds;
        } else {
            *++last = *share;
        }
    }
    shares->count = (size_t)(last - shares->items) + 1;
    array_sort(shares, compare_samples);
}
