#include "analysis/regions/curve.h"

#include <math.h>
#include <sys/param.h>

#include "common/clock.h"

#define NARROWEST_BIN_NS (125 * NS_PER_US)
/* A thread that gets this much of a CPU is at work, however crowded the machine is. */
#define WORKING_LOAD 0.1

/* While threads claim: how the mean number of each differs from that in the bin before. */
struct claims {
    double cpus, working, waiting;
};

/* Once settled: what a thread would have got before the bin, had it always run, or waited. */
union bin {
    struct claims change;
    struct share before;
};

struct shares {
    uint64_t from, bin_ns;
    size_t count;
    union bin bins[]; /* and two beyond the end */
};

/* A stretch in which a thread's CPU time rose evenly. */
struct stint {
    uint64_t end;
    double load; /* NaN if unknown */
};

struct shares *shares_new(uint64_t from, uint64_t to, size_t most_bins)
{
    uint64_t bin_ns = NARROWEST_BIN_NS;
    while ((to - from) / bin_ns >= most_bins)
        bin_ns *= 2;
    size_t count = (to - from) / bin_ns + 1;
    struct shares *shares = xcalloc(1, sizeof *shares + (count + 2) * sizeof *shares->bins);
    *shares = (struct shares){from, bin_ns, count};
    return shares;
}

/* The bin that holds `time`, and how much of it has then passed. */
static size_t locate(const struct shares *shares, uint64_t time, double *passed)
{
    uint64_t ns = time - MIN(time, shares->from), bin = ns / shares->bin_ns;
    *passed = bin < shares->count ? (double)(ns % shares->bin_ns) / (double)shares->bin_ns : 0;
    return MIN(bin, shares->count);
}

static struct stint stint_at(struct curve *cpu, uint64_t time, uint64_t end)
{
    if (cpu->points.count < 2)
        return (struct stint){end, NAN};
    uint64_t next = curve_next_point(cpu, time);
    double load = curve_slope(cpu, time);
    return (struct stint){MIN(next, end), isnan(load) ? NAN : fmin(fmax(load, 0), 1)};
}

static double working(double load)
{
    return fmin(load / WORKING_LOAD, 1);
}

static void add_claims(struct claims *sum, struct claims more, double factor)
{
    sum->cpus += more.cpus * factor;
    sum->working += more.working * factor;
    sum->waiting += more.waiting * factor;
}

static void change_at(struct shares *shares, uint64_t time, struct claims claims, double sign)
{
    double passed;
    union bin *bin = &shares->bins[locate(shares, time, &passed)];
    add_claims(&bin[0].change, claims, sign * (1 - passed));
    add_claims(&bin[1].change, claims, sign * passed);
}

void shares_claim(struct shares *shares, struct curve *cpu, uint64_t begin, uint64_t end,
                  bool is_in_region)
{
    for (struct stint stint; begin < end; begin = stint.end) {
        stint = stint_at(cpu, begin, end);
        double load = isnan(stint.load) ? is_in_region : stint.load;
        struct claims claims = {load, working(load), is_in_region * (1 - working(load))};
        change_at(shares, begin, claims, 1);
        change_at(shares, stint.end, claims, -1);
    }
}

void shares_settle(struct shares *shares)
{
    const double rounding = 1e-9;
    struct claims claims = {0};
    struct share before = {0};
    for (size_t i = 0; i < shares->count + 2; i++) {
        add_claims(&claims, shares->bins[i].change, 1);
        shares->bins[i].before = before;
        double busy = fmin(claims.working, 1), idle = 1 - busy;
        if (claims.cpus > rounding)
            before.running += (double)shares->bin_ns * busy / claims.cpus;
        if (idle > rounding)
            before.waiting += (double)shares->bin_ns * idle / fmax(claims.waiting, idle);
    }
}

static struct share share_before(const struct shares *shares, uint64_t time)
{
    double passed;
    const union bin *bin = &shares->bins[locate(shares, time, &passed)];
    struct share share = {0};
    share_add(&share, bin[0].before, 1 - passed);
    share_add(&share, bin[1].before, passed);
    return share;
}

struct share shares_of(const struct shares *shares, struct curve *cpu, uint64_t begin, uint64_t end)
{
    if (!shares)
        return (struct share){.running = (double)(end - begin)};
    struct share share = {0};
    for (struct stint stint; begin < end; begin = stint.end) {
        stint = stint_at(cpu, begin, end);
        double load = isnan(stint.load) ? 1 : stint.load;
        struct share first = share_before(shares, begin), last = share_before(shares, stint.end);
        share.running += load * (last.running - first.running);
        share.waiting += (1 - working(load)) * (last.waiting - first.waiting);
    }
    return share;
}
