/* The main thread empties the sampler's rings. Another unwinds, since reading a file takes time. */
#include "record/stacks/stacks.h"

#include <errno.h>
#include <unistd.h>

#include "base/files.h"
#include "base/process.h"
#include "base/wait.h"
#include "common/fail.h"
#include "record/selection.h"
#include "record/stacks/profiler.h"

/* After the run, how long all the files that are yet to be read may take together. */
#define LAST_NAMES_NS (15 * NS_PER_S)

enum { STACKS_CHANNEL_CAPACITY = 256 * 1024 };

struct stacks_source {
    struct source source;
    struct session *session;
    struct stack_sampler sampler;
    ARRAY(pid_t) attached; /* the processes of -p, and their descendants */
    uint64_t stopped_at;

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
    /* Now, since they may be gone when their first samples are unwound. */
    array_for_each (pid, &stacks->attached)
        sampled_thread(&stacks->profiler.tasks, *pid, *pid);
    while (take_batch(stacks))
        continue;
    profiler_end(&stacks->profiler);
    symbols_dismiss(&stacks->symbols);
    return NULL;
}

static void start_thread(struct stacks_source *stacks)
{
    if (!stacks->has_thread)
        stacks->has_thread = thread_start(&stacks->thread, unwind_batches, stacks) == 0;
}

static void hand_over(struct stacks_source *stacks, uint64_t until, bool is_last)
{
    pthread_mutex_lock(&stacks->lock);
    sampler_take(&stacks->sampler, until, &stacks->waiting);
    stacks->is_ending = is_last;
    bool has_work = is_last ? stacks->waiting.sample_count : stacks->waiting.count;
    pthread_mutex_unlock(&stacks->lock);
    if (has_work || is_last)
        pthread_cond_signal(&stacks->news);
    if (has_work)
        start_thread(stacks);
}

static void run(struct source *source, uint64_t start)
{
    struct stacks_source *stacks = (struct stacks_source *)source;
    if (stacks->session->target.kind == METRIHOST_TARGET_COMMAND)
        return;
    sampler_enable(&stacks->sampler);
    start_thread(stacks);
}

static void attend(struct source *source)
{
    hand_over((struct stacks_source *)source, clock_now(), false);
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
    free(stacks->attached.items);
    free(stacks);
}

static void add_process(pid_t pid, void *context)
{
    struct stacks_source *stacks = context;
    array_for_each (known, &stacks->attached)
        if (*known == pid)
            return;
    if (pid != getpid())
        *array_push(&stacks->attached) = pid;
}

static void add_thread(pid_t tid, void *context)
{
    struct sampler_plan *plan = context;
    *array_push(&plan->threads) = tid;
}

/* All are listed before any event is opened, or a thread that inherits one would get two. */
static void plan_attached(struct stacks_source *stacks, struct sampler_plan *plan)
{
    const struct metrihost_target *target = &stacks->session->target;
    for (size_t i = 0; i < target->pid_count; i++)
        add_process(target->pids[i], stacks);
    for (size_t i = 0, thread = 0; i < stacks->attached.count; i++) {
        pid_t pid = stacks->attached.items[i];
        task_files_threads(pid, add_thread, plan);
        for (; thread < plan->threads.count; thread++)
            task_files_children(pid, plan->threads.items[thread], add_process, stacks);
    }
}

static int plan_threads(struct stacks_source *stacks, struct sampler_plan *plan)
{
    const struct metrihost_target *target = &stacks->session->target;
    switch (target->kind) {
    case METRIHOST_TARGET_COMMAND:
        plan->begins_at_exec = true;
        *array_push(&plan->threads) = target->pid;
        return 0;
    case METRIHOST_TARGET_PROCESS:
        plan_attached(stacks, plan);
        return 0;
    case METRIHOST_TARGET_SYSTEM:
        *array_push(&plan->threads) = -1;
        return 0;
    default:
        return fail(ENOTSUP, "a cgroup has no stacks; give its processes to -p, or use -a");
    }
}

static int open_sampler(struct stacks_source *stacks, uint64_t period_ns)
{
#if !defined(__x86_64__) && !defined(__aarch64__)
    return fail(ENOTSUP, "stacks can be unwound only on x86-64 and arm64");
#endif
    AUTO_FREE char *helper = files_module(SYMBOLS_PROGRAM);
    if (access(helper, X_OK) != 0)
        return fail(ENOENT, "this metrihost was built without stacks; install libdw-dev, "
                            "libiberty-dev and liblzma-dev, and build it again");
    struct sampler_plan plan = {.period_ns = period_ns,
                                .shares_node = stacks->session->options->job_hooks != NULL};
    int error = plan_threads(stacks, &plan);
    if (!error)
        error = sampler_open(&stacks->sampler, &plan);
    free(plan.threads.items);
    return error;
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
    uint64_t period_ns = NS_PER_S / (options->stacks_hz ? options->stacks_hz : STACKS_DEFAULT_HZ);
    struct stacks_source *stacks = xcalloc(1, sizeof *stacks);
    *stacks = (struct stacks_source){
        .source.methods = &methods,
        .session = session,
        .sampler.fd = -1,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .news = PTHREAD_COND_INITIALIZER,
    };
    int error = open_sampler(stacks, period_ns);
    if (error) {
        free_stacks(&stacks->source);
        return options->stacks_hz ? fail_context(error, "--stacks") : 0;
    }
    stacks->source.fd = stacks->sampler.fd;
    journal_open_channel(session->journal, &stacks->channel, STACKS_CHANNEL_CAPACITY);
    profiler_init(&stacks->profiler, &stacks->channel, &stacks->symbols, period_ns);
    channel_number_fact(&session->channel, FACT_STACKS_PERIOD_NS, period_ns);
    if (stacks->sampler.is_user_only)
        channel_fact(&session->channel, FACT_STACKS_USER_ONLY, "1");
    session_add_source(session, &stacks->source);
    return 0;
}
