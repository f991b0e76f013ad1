/*
 * Time inside MPI and in OpenMP's barriers, from the stacks alone. Distributions strip these
 * libraries, so only their exported functions have names; the rest is told by its module.
 */
#include "analysis/profile/profile_builder.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <sys/param.h>

#include "model/stacks.h"

/* A bin is this many periods at least, so that one sample more or less means little. */
enum { PERIODS_A_BIN = 32 };

#define PATTERNS(...) ((const char *const[]){__VA_ARGS__, NULL})

static const char other_mpi_call[] = "MPI (other)";

static bool matches(const char *text, const char *const *patterns)
{
    for (; *patterns; patterns++)
        if (fnmatch(*patterns, text, 0) == 0)
            return true;
    return false;
}

static const char *mpi_call_of(struct summary_builder *summary,
                               const struct profile_function *function)
{
    /* PMPI_Send and MPI_Send have one address, and Fortran's bindings call one of them. */
    const char *name = function->name + (function->name[0] == 'P');
    if (fnmatch("MPI_[[:upper:]][[:lower:]]*", name, 0) == 0)
        return builder_keep(summary, name);
    if (matches(function->module, PATTERNS("libmpi[._]*", "libmpich*", "libmpifort*")))
        return other_mpi_call;
    return NULL;
}

static enum runtime_state runtime_state_of(const struct profile_function *function)
{
    const char *name = function->name;
    if (matches(function->module, PATTERNS("libgomp[.-]*", "libomp[.-]*", "libiomp5*")) ||
        matches(name, PATTERNS("GOMP_*", "gomp_*", "__kmp*"))) {
        bool works = matches(name, PATTERNS("omp_*", "*_next*", "*dispatch*", "*for_static*",
                                            "GOMP_loop*_start", "*critical*", "*atomic*", "*_lock*",
                                            "GOMP_task", "__kmpc_omp_task", "*alloc*"));
        return works ? RUNTIME_WORKING : RUNTIME_WAITING;
    }
    if (strcmp(function->module, FUNCTION_KERNEL) == 0 ||
        matches(name, PATTERNS("*sched_yield", "syscall", "*pthread_*", "*futex*", "*clock_gettime",
                               "*gettimeofday")))
        return RUNTIME_YIELDING;
    return RUNTIME_OUTSIDE;
}

struct stack_meaning waiting_of_function(struct summary_builder *summary,
                                         const struct profile_function *function)
{
    enum runtime_state state = runtime_state_of(function);
    return (struct stack_meaning){.mpi_call = mpi_call_of(summary, function),
                                  .in_team = state == RUNTIME_WORKING || state == RUNTIME_WAITING,
                                  .runtime = state};
}

struct stack_meaning waiting_of_call(struct stack_meaning callers, struct stack_meaning callee)
{
    struct stack_meaning meaning = {.mpi_call = callers.mpi_call,
                                    .in_team = callers.in_team || callee.in_team,
                                    .runtime = callee.runtime};
    if (callee.mpi_call && (!callers.mpi_call || callers.mpi_call == other_mpi_call))
        meaning.mpi_call = callee.mpi_call;
    bool is_inside = callers.runtime == RUNTIME_YIELDING ||
                     (callers.runtime == RUNTIME_WORKING && callee.runtime != RUNTIME_OUTSIDE);
    if (is_inside)
        meaning.runtime = callers.runtime;
    else if (callee.runtime == RUNTIME_YIELDING && callers.runtime != RUNTIME_WAITING)
        meaning.runtime = RUNTIME_OUTSIDE;
    return meaning;
}

static struct team_bin *bin_at(const struct profile_builder *builder, struct team_bin *bins,
                               uint64_t time)
{
    const struct span *span = &builder->summary->span;
    uint64_t width =
        MAX((span->to - span->from) / TEAM_BINS + 1, PERIODS_A_BIN * builder->period_ns);
    return &bins[(span_clamp(span, time) - span->from) / width];
}

static void count_mpi_call(struct profile_shares *calls, const char *name, double seconds)
{
    array_for_each (call, calls) {
        if (call->name == name) {
            call->samples++;
            call->seconds += seconds;
            return;
        }
    }
    shares_add(calls, name, &(struct profile_cost){.samples = 1, .seconds = seconds});
}

void waiting_count(const struct profile_builder *builder, struct profiled_thread *thread,
                   const struct stack_meaning *meaning, uint64_t time, double seconds)
{
    thread->samples++;
    thread->seconds += seconds;
    if (meaning->mpi_call)
        count_mpi_call(&thread->mpi_calls, meaning->mpi_call, seconds);
    if (meaning->in_team && !thread->bins)
        thread->bins = xcalloc(TEAM_BINS, sizeof *thread->bins);
    if (!thread->bins)
        return;
    bool waits = meaning->runtime == RUNTIME_WAITING || meaning->runtime == RUNTIME_YIELDING;
    struct team_bin *bin = bin_at(builder, thread->bins, time);
    thread->barrier_samples += waits;
    bin->samples++;
    bin->computing += meaning->in_team && !waits;
}

static int compare_processes(const struct profiled_thread *a, const struct profiled_thread *b)
{
    int order = COMPARE(a->rank, b->rank);
    if (!order)
        order = COMPARE(a->thread->run->index, b->thread->run->index);
    return order ? order : COMPARE(a->thread->pid, b->thread->pid);
}

static int compare_threads(const void *left, const void *right)
{
    const struct profiled_thread *a = *(struct profiled_thread *const *)left;
    const struct profiled_thread *b = *(struct profiled_thread *const *)right;
    int order = compare_processes(a, b);
    if (!order)
        order = COMPARE(a->thread->tid, b->thread->tid);
    return order ? order : COMPARE(a->thread->index, b->thread->index);
}

static void add_rank(struct profile_builder *builder, struct profiled_thread *const *threads,
                     size_t count)
{
    struct texts **texts = &builder->summary->summary->texts;
    const struct trace_sampled_thread *first = threads[0]->thread;
    struct mpi_waiting rank = {.rank = threads[0]->rank, .pid = -1};
    if (rank.rank >= 0) {
        rank.label = texts_format(texts, "rank %" PRId64, rank.rank);
    } else {
        rank.pid = first->pid;
        rank.label = texts_format(texts, "%s %" PRId64, first->process, rank.pid);
    }
    for (size_t i = 0; i < count; i++) {
        rank.samples += threads[i]->samples;
        rank.seconds += threads[i]->seconds;
        array_for_each (call, &threads[i]->mpi_calls) {
            rank.mpi_seconds += call->seconds;
            *array_push(&rank.calls) = *call;
        }
    }
    shares_finish(&rank.calls);
    *array_push(&builder->profile->ranks) = rank;
}

/* The rank that all wait for may have no sample in MPI, but runs the program that they do. */
static void list_ranks(struct profile_builder *builder, struct profiled_thread *const *threads,
                       size_t count)
{
    CLEANUP(strings_free) struct strings programs = {0};
    for (size_t i = 0; i < count; i++)
        if (threads[i]->mpi_calls.count)
            strings_add_once(&programs, threads[i]->thread->process);
    for (size_t i = 0, end = 0; programs.count && i < count; i = end) {
        int64_t rank = threads[i]->rank;
        while (end < count && (rank >= 0 ? threads[end]->rank == rank
                                         : compare_processes(threads[i], threads[end]) == 0))
            end++;
        if (rank >= 0 || strings_contain(&programs, threads[i]->thread->process))
            add_rank(builder, threads + i, end - i);
    }
}

static const char *thread_label(struct profile_builder *builder,
                                const struct profiled_thread *member)
{
    struct texts **texts = &builder->summary->summary->texts;
    const struct trace_sampled_thread *thread = member->thread;
    const char *name = thread->tid < 0 ? builder_keep(builder->summary, thread->name)
                                       : texts_format(texts, "thread %" PRId64, thread->tid);
    return member->rank < 0 ? name : texts_format(texts, "%s of rank %" PRId64, name, member->rank);
}

/*
 * A runtime spins for a while and then sleeps, which gives no samples. So a thread also waits for
 * as long as the busiest of its team computes more than it runs at all.
 */
static void add_team(struct profile_builder *builder, struct profiled_thread *const *threads,
                     size_t count)
{
    uint32_t busiest[TEAM_BINS] = {0};
    size_t members = 0;
    for (size_t i = 0; i < count; i++) {
        members += threads[i]->bins != NULL;
        for (size_t bin = 0; threads[i]->bins && bin < TEAM_BINS; bin++)
            busiest[bin] = MAX(busiest[bin], threads[i]->bins[bin].computing);
    }
    for (size_t i = 0; members > 1 && i < count; i++) {
        const struct profiled_thread *thread = threads[i];
        if (!thread->bins)
            continue;
        uint64_t asleep = 0;
        for (size_t bin = 0; builder->period_ns && bin < TEAM_BINS; bin++)
            asleep += busiest[bin] - MIN(busiest[bin], thread->bins[bin].samples);
        double period = thread->seconds / (double)thread->samples;
        *array_push(&builder->profile->threads) = (struct barrier_waiting){
            .rank = thread->rank,
            .pid = thread->thread->pid,
            .tid = thread->thread->tid,
            .label = thread_label(builder, thread),
            .samples = thread->samples + asleep,
            .barrier_samples = thread->barrier_samples + asleep,
            .seconds = (double)(thread->samples + asleep) * period,
            .barrier_seconds = (double)(thread->barrier_samples + asleep) * period,
            .asleep_seconds = (double)asleep * period,
        };
    }
}

void waiting_finish(struct profile_builder *builder)
{
    AUTO_FREE struct profiled_thread **threads = xcalloc(builder->threads.count, sizeof *threads);
    size_t count = 0;
    array_for_each (thread, &builder->threads)
        if (*thread && (*thread)->samples)
            threads[count++] = *thread;
    qsort(threads, count, sizeof *threads, compare_threads);
    list_ranks(builder, threads, count);
    for (size_t i = 0, end = 0; i < count; i = end) {
        while (end < count && compare_processes(threads[i], threads[end]) == 0)
            end++;
        add_team(builder, threads + i, end - i);
    }
}
