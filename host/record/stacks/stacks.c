/* The main thread empties the sampler's rings. Another unwinds, since reading a file takes time. */
#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

#include <metrihost/moments.h>

#include "base/files.h"
#include "base/process.h"
#include "base/wait.h"
#include "common/fail.h"
#include "model/conditions.h"
#include "record/selection.h"
#include "record/session.h"
#include "record/stacks/profiler.h"
#include "record/stacks/rate.h"

/* After the run, how long all the files that are yet to be read may take together. */
#define LAST_NAMES_NS (15 * NS_PER_S)

#define LONGEST_BETWEEN_LOOKS_NS (30 * NS_PER_S)

enum { STACKS_CHANNEL_CAPACITY = 256 * 1024, BYTES_WORTH_A_WAKE_UP = 1 << 20 };

struct stacks_source {
    struct source source;
    struct session *session;
    struct stack_sampler sampler;
    bool spares_rank; /* a default run in a job, where each rank's delay is that of all */
    uint64_t next_unwinding;
    uint64_t started_at, stopped_at;
    uint64_t next_look; /* for threads that have moved to CPUs without rings */
    bool has_moved;

    pthread_t thread;
    bool has_thread;
    pthread_mutex_t lock;
    pthread_cond_t news;
    struct record_batch waiting; /* this and the next are under the lock */
    bool is_ending;

    /* For the unwinding thread. */
    struct channel channel;
    struct symbols_process symbols;
    struct stack_profiler profiler;
};

/* Returns false after the last. */
static bool take_batch(struct stacks_source *stacks)
{
    pthread_mutex_lock(&stacks->lock);
    while (!stacks->waiting.count && !stacks->is_ending)
        pthread_cond_wait(&stacks->news, &stacks->lock);
    CLEANUP(record_batch_free) struct record_batch batch = stacks->waiting;
    stacks->waiting = (struct record_batch){0};
    bool is_last = stacks->is_ending;
    pthread_mutex_unlock(&stacks->lock);
    if (batch.sample_count || !is_last)
        profiler_take(&stacks->profiler, &batch);
    return !is_last;
}

static void *unwind_batches(void *context)
{
    struct stacks_source *stacks = context;
    while (take_batch(stacks))
        continue;
    profiler_end(&stacks->profiler);
    symbols_dismiss(&stacks->symbols);
    return NULL;
}

/*
 * A ring wakes each rank at a moment of its own, so a few records wait for the next drain. Samples
 * may wait longer, as unwinding a few costs little more than one; a mapped file may soon be gone.
 */
static bool is_time_to_unwind(struct stacks_source *stacks, uint64_t now, bool is_drain)
{
    const struct record_batch *waiting = &stacks->waiting;
    if (waiting->bytes >= BYTES_WORTH_A_WAKE_UP)
        return true;
    if (!is_drain)
        return false;
    if (now < stacks->next_unwinding)
        return waiting->count > waiting->sample_count;
    if (stacks->spares_rank)
        stacks->next_unwinding = metrihost_next_moment(now, NS_PER_S);
    return waiting->count;
}

static void hand_over(struct stacks_source *stacks, uint64_t until, bool is_last)
{
    bool is_drain = !sampler_has_woken(&stacks->sampler);
    struct record_batch *waiting = &stacks->waiting;
    pthread_mutex_lock(&stacks->lock);
    sampler_take(&stacks->sampler, until, waiting);
    stacks->is_ending = is_last;
    bool has_work = is_last ? waiting->sample_count : is_time_to_unwind(stacks, until, is_drain);
    pthread_mutex_unlock(&stacks->lock);
    if (has_work || is_last)
        pthread_cond_signal(&stacks->news);
    if (has_work && !stacks->has_thread)
        stacks->has_thread = thread_start(&stacks->thread, unwind_batches, stacks) == 0;
}

static void run(struct source *source, uint64_t start)
{
    struct stacks_source *stacks = (struct stacks_source *)source;
    stacks->started_at = start;
    if (stacks->sampler.begins_at_exec)
        return;
    sampler_enable(&stacks->sampler);
    hand_over(stacks, start, false);
}

/* Programs rebind themselves early, so the looks become rarer. */
static void follow_to_new_cpus(struct stacks_source *stacks, uint64_t now)
{
    struct session *session = stacks->session;
    stacks->next_look = now + MIN((now - stacks->started_at) / 4, LONGEST_BETWEEN_LOOKS_NS);
    CLEANUP(process_tree_free)
    struct process_tree tree = process_tree_read(&session->target.pid, 1);
    int added = sampler_follow(&stacks->sampler, &tree);
    if (added && !stacks->has_moved)
        channel_fact(&session->channel, FACT_STACKS_REBOUND, "1");
    stacks->has_moved |= added != 0;
    if (added < 0) {
        stacks->next_look = UINT64_MAX;
        channel_problem(&session->channel, METRIHOST_WARNING, "stacks",
                        "the rank has moved to other CPUs, and has no stacks there: %s",
                        fail_message());
    } else if (added) {
        pthread_mutex_lock(&stacks->lock);
        sampler_take(&stacks->sampler, now, &stacks->waiting);
        record_batch_add_unseen(&stacks->waiting, &tree);
        pthread_mutex_unlock(&stacks->lock);
    }
}

static void attend(struct source *source)
{
    struct stacks_source *stacks = (struct stacks_source *)source;
    uint64_t now = clock_now();
    if (!stacks->session->options->stacks_hz)
        stacks->sampler.stride = stacks_stride(stacks->sampler.period_ns, now - stacks->started_at);
    if (stacks->sampler.lacks_cpus && now >= stacks->next_look)
        follow_to_new_cpus(stacks, now);
    hand_over(stacks, now, false);
}

static void stop(struct source *source, const struct rusage *usage)
{
    ((struct stacks_source *)source)->stopped_at = clock_now();
}

static void await_thread(struct stacks_source *stacks)
{
    struct wait wait = wait_begin("the names of the sampled functions");
    while (stacks->has_thread) {
        struct timespec until =
            clock_timespec(clock_read(CLOCK_REALTIME) + WAIT_LOOK_EVERY_MS * NS_PER_MS);
        stacks->has_thread = pthread_timedjoin_np(stacks->thread, NULL, &until) != 0;
        if (stacks->has_thread && (wait_check(&wait) || clock_now() - wait.began > LAST_NAMES_NS))
            stacks->symbols.is_given_up = true;
    }
}

static void finish(struct source *source)
{
    struct stacks_source *stacks = (struct stacks_source *)source;
    hand_over(stacks, stacks->stopped_at, true);
    sampler_close(&stacks->sampler);
    source->fd = -1;
    await_thread(stacks);
    if (stacks->waiting.sample_count) /* no thread could be started */
        unwind_batches(stacks);
    stacks->session->helpers_cpu_ns += stacks->symbols.cpu_ns;
}

static void free_stacks(struct source *source)
{
    struct stacks_source *stacks = (struct stacks_source *)source;
    sampler_close(&stacks->sampler);
    record_batch_free(&stacks->waiting);
    free(stacks);
}

/* All are listed before any event is opened, or a thread that inherits one would get two. */
static int list_threads(const struct metrihost_target *target, struct process_tree *tree)
{
    switch (target->kind) {
    case METRIHOST_TARGET_COMMAND:
        array_push(&tree->threads)->tid = target->pid;
        return 0;
    case METRIHOST_TARGET_PROCESS:
        *tree = process_tree_read(target->pids, target->pid_count);
        return 0;
    case METRIHOST_TARGET_SYSTEM:
        array_push(&tree->threads)->tid = -1;
        return 0;
    default:
        return fail(ENOTSUP, "a cgroup has no stacks; give its processes to -p, or use -a");
    }
}

static int open_sampler(struct stacks_source *stacks)
{
#if !defined(__x86_64__) && !defined(__aarch64__)
    return fail(ENOTSUP, "stacks can be unwound only on x86-64 and arm64");
#endif
    AUTO_FREE char *helper = files_module(SYMBOLS_PROGRAM);
    if (access(helper, X_OK) != 0)
        return fail(ENOENT, "this metrihost was built without stacks; install libdw-dev, "
                            "libiberty-dev and liblzma-dev, and build it again");
    CLEANUP(process_tree_free) struct process_tree tree = {0};
    int error = list_threads(&stacks->session->target, &tree);
    record_batch_add_unseen(&stacks->waiting, &tree);
    return error ? error : sampler_open(&stacks->sampler, &tree);
}

static bool is_on_by_default(const struct session *session)
{
    enum metrihost_target_kind kind = session->target.kind;
    return selection_has_defaults(&session->options->selection) &&
           (kind == METRIHOST_TARGET_COMMAND || kind == METRIHOST_TARGET_PROCESS);
}

int stacks_prepare(struct session *session)
{
    static const struct source_methods methods = {
        .run = run, .attend = attend, .stop = stop, .finish = finish, .free = free_stacks};
    const struct record_options *options = session->options;
    if (options->no_stacks || (!options->stacks_hz && !is_on_by_default(session)))
        return 0;
    const struct job_hooks *job = options->job_hooks;
    uint64_t default_hz = stacks_default_hz(job ? job->ranks : 0);
    uint64_t period_ns = NS_PER_S / (options->stacks_hz ? options->stacks_hz : default_hz);
    struct stacks_source *stacks = xcalloc(1, sizeof *stacks);
    *stacks = (struct stacks_source){
        .source.methods = &methods,
        .session = session,
        .spares_rank = job && !options->stacks_hz,
        .sampler = {.period_ns = period_ns,
                    .stride = 1,
                    .begins_at_exec = session->target.kind == METRIHOST_TARGET_COMMAND,
                    .shares_node = job != NULL,
                    .fd = -1},
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .news = PTHREAD_COND_INITIALIZER,
    };
    int error = open_sampler(stacks);
    if (error) {
        channel_fact(&session->channel, FACT_ABSENT_STACKS, fail_message());
        free_stacks(&stacks->source);
        return options->stacks_hz ? fail_context(error, "--stacks") : 0;
    }
    stacks->source.fd = stacks->sampler.fd;
    stacks->source.wakes_at_exits = !options->stacks_hz; /* a faster rate cannot await a timer */
    journal_open_channel(session->journal, &stacks->channel, STACKS_CHANNEL_CAPACITY);
    profiler_init(&stacks->profiler, &stacks->channel, &stacks->symbols,
                  stacks->spares_rank ? LINES_UNCOMPRESSED : LINES_ANYWHERE);
    channel_number_fact(&session->channel, FACT_STACKS_PERIOD_NS, period_ns);
    if (stacks->sampler.is_user_only)
        channel_fact(&session->channel, FACT_STACKS_USER_ONLY, "1");
    journal_keep_early_drains(session->journal);
    session_add_source(session, &stacks->source);
    return 0;
}
