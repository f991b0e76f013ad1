#include "record/record.h"

#include <errno.h>
#include <stdlib.h>

#include "base/files.h"
#include "base/wait.h"
#include "common/fail.h"
#include "model/facts.h"
#include "model/formula.h"
#include "record/conditions.h"
#include "record/folder.h"
#include "record/meters.h"
#include "record/ring_server.h"
#include "record/selection.h"
#include "record/target.h"
#include "record/watch.h"
#include "trace/convert/finish.h"

enum { OWN_CHANNEL_CAPACITY = 256 * 1024 };

struct recorder {
    struct session session;
    struct watch watch;
    struct run_folder folder;
    struct record_result *result;
};

static struct recorder *active;

/* A large machine needs CPUs x events descriptors. The command, already forked, keeps its limit. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static int hold_target(struct recorder *recorder)
{
    const struct record_options *options = recorder->session.options;
    struct watch *watch = &recorder->watch;
    if (options->command) {
        int error = launch_hold(&watch->launch, options->command, options->user);
        if (error)
            return error;
        /* The command alone decides when the pipes and files that it inherited are closed. */
        int *connection = options->job_hooks ? &options->job_hooks->connection : &(int){-1};
        files_keep_only((int *[]){&watch->launch.socket, connection}, 2);
    }
    if (options->job_hooks)
        options->job_hooks->after_fork();
    raise_descriptor_limit();
    int error = target_open(&recorder->session, watch->launch.pid);
    if (error || (error = relay_open(&watch->relay)))
        return error;
    if (options->command)
        witness_start(&watch->relay.witness);
    guard_start();
    return 0;
}

static int check_formulas(struct session *session)
{
    array_for_each (definition, &session->options->selection.formulas) {
        CLEANUP(formula_free) struct formula formula = {0};
        int error = formula_parse(&formula, *definition, &session->metric_names);
        if (error == -ENOENT && session->has_unnamed_metrics)
            return 0;
        if (error == -ENOENT)
            return fail(ENOENT,
                        "%s\nFor a metric that the program itself gives, use `metrihost "
                        "report --derive`.",
                        fail_message());
        if (error)
            return error;
        strings_add(&session->metric_names, formula.name);
    }
    return 0;
}

static int interrupted(void)
{
    return fail(EINTR, "interrupted before the start; nothing was run or recorded");
}

static int prepare(struct recorder *recorder)
{
    struct session *session = &recorder->session;
    int error = hold_target(recorder);
    if (error || (error = run_folder_claim(&recorder->folder, session->options, &session->journal)))
        return error;
    journal_open_channel(session->journal, &session->channel, OWN_CHANNEL_CAPACITY);
    session_record_facts(session);
    other_clocks_prepare(session);

    error = sampling_prepare(session);
    array_for_each (request, &session->options->selection.plugins)
        if (!error && !wait_interruption())
            error = worker_prepare(session, request);
    if (wait_interruption())
        return interrupted();
    if (!error && session->options->job_hooks)
        error = session->options->job_hooks->add_sources(session);
    if (!error)
        error = meters_prepare(session);
    if (session_is_node(session))
        return error;
    if (!error && session->options->live)
        live_prepare(session);
    if (!error && session->options->command)
        error = ring_server_prepare(session);
    if (!error)
        error = regions_prepare(session);
    if (!error)
        error = markers_prepare(session);
    if (!error && session->inside.count)
        error = agent_prepare(session);
    if (!error)
        processes_prepare(session);
    if (!error)
        conditions_prepare(session);
    if (!error)
        placement_prepare(session);
    if (!error)
        error = stacks_prepare(session);
    return error ? error : check_formulas(session);
}

static int measure(struct recorder *recorder, struct record_result *result)
{
    struct session *session = &recorder->session;
    struct watch *watch = &recorder->watch;
    journal_drain(session->journal);
    drainer_start(&watch->drainer, session->journal);
    uint64_t cpu_before = clock_read(CLOCK_PROCESS_CPUTIME_ID);
    sources_begin(session);
    if (wait_interruption())
        return interrupted();

    /* From here to the last readings, any delay of ours would pass for the command's. */
    guard_pause(watch->launch.pid != 0);
    uint64_t start = clock_now();
    if (watch->launch.pid)
        launch_release(&watch->launch, &session->environment);
    result->started = true;
    channel_number_fact(&session->channel, FACT_STARTED, start);
    array_for_each (source, &session->sources)
        if ((*source)->methods->run)
            (*source)->methods->run(*source, start);
    drainer_order(&watch->drainer); /* from now on, there is a run to recover */

    uint64_t duration = session->options->duration_ns;
    watch_measuring(watch, duration ? start + duration : UINT64_MAX);

    channel_number_fact(&session->channel, FACT_ENDED, clock_now());
    bool command_ended =
        watch->news.state == LAUNCH_EXITED && session->target.kind == METRIHOST_TARGET_COMMAND;
    sources_stop(session, command_ended ? &watch->news.usage : NULL);
    uint64_t cpu = clock_read(CLOCK_PROCESS_CPUTIME_ID) - cpu_before;
    guard_pause(watch->launch.pid && watch->news.state != LAUNCH_EXITED);
    session->is_hurried = relay_was_just_asked_to_end(&watch->relay);
    journal_expect_kill(session->journal); /* while a source keeps us waiting */
    drainer_order(&watch->drainer);
    array_for_each (source, &session->sources)
        if ((*source)->methods->finish)
            (*source)->methods->finish(*source);
    channel_number_fact(&session->channel, FACT_OWN_CPU_NS, cpu + session->helpers_cpu_ns);

    int error = watch->launch.pid ? launch_exec_error(&watch->launch) : 0;
    if (error)
        result->status = error == -ENOENT ? 127 : 126;
    return error ? error : agent_watch_refusal(session->agents);
}

static void free_sources(struct session *session)
{
    array_for_each (source, &session->sources)
        (*source)->methods->free(*source);
    free(session->sources.items);
    session->sources.items = NULL;
    session->sources.count = 0;
}

static int write_archive(struct recorder *recorder, struct record_result *result)
{
    struct session *session = &recorder->session;
    const struct launch_news *news = &recorder->watch.news;
    if (news->state == LAUNCH_EXITED)
        channel_number_fact(&session->channel, FACT_EXIT_STATUS, (uint64_t)news->status);
    if (news->state == LAUNCH_EXITED && news->signal)
        channel_number_fact(&session->channel, FACT_SIGNAL, (uint64_t)news->signal);
    journal_drain(session->journal);
    if (journal_found_damage(session->journal))
        channel_problem(&session->channel, METRIHOST_LOSS, "metrihost",
                        "a process overwrote its buffer of samples; its later data is lost");
    /* After a drain of its own: where this is in the file, so is everything else. */
    channel_fact(&session->channel, FACT_FINISHED, "1");
    journal_drain(session->journal);

    struct run_folder *folder = &recorder->folder;
    int error = run_folder_restore(folder);
    if (error)
        return fail_context(error, "the command deleted the run's folder");
    CLEANUP(files_close) int journal = journal_into_fd(&session->journal);
    error = finish_journal(folder->fd, journal, &result->losses);
    if (error == -EINTR)
        return fail(EINTR,
                    "interrupted while writing the trace. Nothing is lost: `metrihost recover %s` "
                    "finishes it",
                    folder->path);
    if (error)
        return fail(-error,
                    "cannot write the trace: %s. What fitted is kept: make room, then run "
                    "`metrihost recover %s`",
                    fail_message(), folder->path);
    return 0;
}

static void await_command(struct recorder *recorder)
{
    struct watch *watch = &recorder->watch;
    watch_until_exit(watch);
    guard_pause(false);
    recorder->result->status = watch->news.status;
    recorder->result->signal = watch->news.signal;
}

/*
 * Out of memory, we still owe the command its signals, and the user its status. Any thread may come
 * here, and the others go on meanwhile.
 */
static void give_up(void)
{
    if (!active)
        return;
    active->watch.is_out_of_memory = true;
    if (active->result->started)
        await_command(active);
    else
        run_folder_abandon(&active->folder);
}

static void free_recorder(struct recorder *recorder)
{
    active = NULL;
    struct session *session = &recorder->session;
    free_sources(session);
    witness_dismiss(&recorder->watch.relay.witness);
    launch_dismiss(&recorder->watch.launch);
    drainer_end(&recorder->watch.drainer);
    target_close(session);
    journal_free(session->journal);
    run_folder_free(&recorder->folder);
    array_for_each (request, &session->inside)
        plugin_request_free(request);
    free(session->inside.items);
    strings_free(&session->metric_names);
    strings_free(&session->environment);
    free(session->link);
}

int record_run(const struct record_options *options, struct record_result *result)
{
    CLEANUP(free_recorder)
    struct recorder recorder = {
        .session.options = options,
        .watch = {.session = &recorder.session},
        .result = result,
    };
    *result = (struct record_result){0};
    active = &recorder;
    at_quick_exit(give_up);
    if (session_is_node(&recorder.session))
        wait_tell_with(NULL); /* it has no standard error */
    int error = prepare(&recorder);
    if (!error)
        error = measure(&recorder, result);
    bool is_needless = session_is_node(&recorder.session) && !recorder.session.metric_names.count;
    if (error || is_needless) {
        result->started = false;
        run_folder_abandon(&recorder.folder);
        return error;
    }
    free_sources(&recorder.session);
    drainer_end(&recorder.watch.drainer);
    /* A signal that has ended the wait for a source is used up, so the trace is still written. */
    relay_attend(&recorder.watch.relay, recorder.watch.launch.pid);
    if (recorder.watch.news.state == LAUNCH_EXITED)
        witness_release(&recorder.watch.relay.witness);
    error = write_archive(&recorder, result);
    await_command(&recorder);
    result->folder = xstrdup(recorder.folder.path);
    return error;
}
