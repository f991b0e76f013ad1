#include "analysis/regions/fit.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

/* Of a region in a stretch. */
struct presence {
    size_t term;
    struct share share;
    const void *thread; /* the latest to be in it */
    float thread_ns;
    float longest_ns; /* of the threads before */
};

struct presences {
    struct presence *items;
    size_t count;
};

struct mixes mixes_of(struct curve *curve, const struct terms *terms, uint64_t lag_ns)
{
    struct mixes mixes = {.curve = curve, .terms = terms, .lag_ns = lag_ns};
    mixes.count = curve->points.count - 1;
    mixes.stretches = xcalloc(mixes.count, sizeof *mixes.stretches);
    return mixes;
}

void mixes_free(struct mixes *mixes)
{
    for (size_t i = 0; i < mixes->count; i++)
        free(mixes->stretches[i].items);
    free(mixes->stretches);
}

static void add_presence(struct presences *presences, size_t term, const void *thread, double ns,
                         struct share share, double sign)
{
    struct presence *found = NULL;
    array_for_each (presence, presences)
        if (presence->term == term)
            found = presence;
    if (!found)
        found = array_push(presences);
    if (found->thread != thread) {
        found->longest_ns = fmaxf(found->longest_ns, found->thread_ns);
        found->thread_ns = 0;
    }
    found->term = term;
    found->thread = thread;
    found->thread_ns += (float)(sign * ns);
    share_add(&found->share, share, sign);
}

void mixes_note(struct mixes *mixes, const struct term_call *call)
{
    const struct curve_point *points = mixes->curve->points.items;
    uint64_t lag = mixes->lag_ns, first = call->begin + lag, last = call->end + lag;
    size_t parent = mixes->terms->parents[call->term];
    for (size_t i = curve_locate(mixes->curve, first); i < mixes->count && points[i].time < last;
         i++) {
        uint64_t begin = MAX(first, points[i].time), end = MIN(last, points[i + 1].time);
        if (begin >= end)
            continue;
        struct share share = shares_of(call->shares, call->cpu, begin - lag, end - lag);
        add_presence(&mixes->stretches[i], call->term, call->thread, (double)(end - begin), share,
                     1);
        if (parent != TERM_OUTSIDE)
            add_presence(&mixes->stretches[i], parent, call->thread, (double)(end - begin), share,
                         -1);
    }
}

/* A region that got much less than its time had to divide that with others. */
static size_t term_for_rate(const struct presence *presence)
{
    if (share_ns(presence->share) >= 0.9 * fmaxf(presence->longest_ns, presence->thread_ns))
        return presence->term;
    if (presence->share.running > presence->share.waiting)
        return TERM_RUNNING_TOGETHER;
    return TERM_WAITING_TOGETHER;
}

void mixes_read(const struct mixes *mixes, size_t stretch, struct mix *mix)
{
    const double trifle = 0.01;
    const struct curve_point *point = &mixes->curve->points.items[stretch];
    mix->ns = (double)(point[1].time - point[0].time);
    mix->rate = (point[1].value - point[0].value) / mix->ns;
    mix->items = mix->room;
    mix->count = 0;
    struct portion rest = {TERM_OUTSIDE, TERM_OUTSIDE, 1};
    array_for_each (presence, &mixes->stretches[stretch]) {
        struct portion portion = {presence->term, term_for_rate(presence),
                                  fmax(0, share_ns(presence->share)) / mix->ns};
        mix->room[mix->count++] = portion;
        rest.fraction -= portion.fraction;
        if (portion.term == TERM_RUNNING_TOGETHER && portion.fraction > trifle)
            rest.term = TERM_RUNNING_TOGETHER;
    }
    rest.fraction = fmax(0, rest.fraction);
    mix->room[mix->count++] = rest;
}
