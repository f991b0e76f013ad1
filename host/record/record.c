#include "record/record.h"

#include <errno.h>
#include <stdlib.h>

#include "analysis/formula.h"
#include "base/fail.h"
#include "base/files.h"
#include "record/agent.h"
#include "record/facts.h"
#include "record/folder.h"
#include "record/inbox.h"
#include "record/sampling.h"
#include "record/selection.h"
#include "record/watch.h"
#include "record/worker.h"
#include "trace/finish.h"

enum { OWN_CHANNEL_CAPACITY = 256 * 1024 };

struct recorder {
    struct session session;
    struct watch watch;
    struct run_folder folder;
};

/* A large machine needs CPUs x events descriptors. The command, already forked, keeps its limit. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static int find_target(struct recorder *recorder)
{
    const struct record_options *options = recorder->session.options;
    struct watch *watch = &recorder->watch;
    int error = options->command ? launch_hold(&watch->launch, options->command, options->user) : 0;
    if (!error)
        error = relay_open(&watch->relay);
    if (!error && options->attach_pid)
        error = watch_attach(watch, options->attach_pid);
    recorder->session.target = (struct metrihost_target){
        .size = sizeof(struct metrihost_target),
        .kind = options->attach_pid    ? METRIHOST_TARGET_PROCESS
                : options->system_wide ? METRIHOST_TARGET_SYSTEM
                                       : METRIHOST_TARGET_COMMAND,
        .pid =
            options->attach_pid || options->system_wide ? options->attach_pid : watch->launch.pid,
        .interval_ns = options->interval_ns,
        .per_thread = options->per_thread,
    };
    return error;
}

static int check_formulas(struct session *session)
{
    array_for_each (definition, &session->options->selection.formulas) {
        CLEANUP(formula_free) struct formula formula = {0};
        int error = formula_parse(&formula, *definition, &session->metric_names);
        if (error == -ENOENT && session->inside.count)
            return 0; /* plugins inside the target name their metrics only there */
        if (error)
            return error;
        strings_add(&session->metric_names, formula.name);
    }
    return 0;
}

static int prepare(struct recorder *recorder)
{
    struct session *session = &recorder->session;
    int error = find_target(recorder);
    if (error || (error = run_folder_claim(&recorder->folder, session->options, &session->journal)))
        return error;
    raise_descriptor_limit();
    journal_open_channel(session->journal, &session->channel, OWN_CHANNEL_CAPACITY);
    facts_record_request(session);
    facts_record_machine(session);

    error = sampling_prepare(session);
    array_for_each (request, &session->options->selection.plugins)
        error = error ? error : worker_prepare(session, request);
    if (!error && session->options->command)
        error = inbox_prepare(session);
    if (!error && session->inside.count)
        error = agent_prepare(session);
    return error ? error : check_formulas(session);
}

static int measure(struct recorder *recorder, struct record_result *result)
{
    struct session *session = &recorder->session;
    struct watch *watch = &recorder->watch;
    uint64_t cpu_before = clock_read(CLOCK_PROCESS_CPUTIME_ID);
    for (size_t i = session->sources.count; i-- > 0;)
        if (session->sources.items[i]->methods->begin)
            session->sources.items[i]->methods->begin(session->sources.items[i]);

    uint64_t start = clock_now();
    if (watch->launch.pid)
        launch_release(&watch->launch, &session->environment);
    channel_number_fact(&session->channel, "started", start);
    journal_drain(session->journal);
    array_for_each (source, &session->sources)
        if ((*source)->methods->run)
            (*source)->methods->run(*source, start);

    uint64_t duration = session->options->duration_ns;
    watch_measuring(watch, duration ? start + duration : UINT64_MAX);

    channel_number_fact(&session->channel, "ended", clock_now());
    bool command_ended =
        watch->news.state == LAUNCH_EXITED && session->target.kind == METRIHOST_TARGET_COMMAND;
    array_for_each (source, &session->sources)
        if ((*source)->methods->stop)
            (*source)->methods->stop(*source, command_ended ? &watch->news.usage : NULL);
    uint64_t cpu = clock_read(CLOCK_PROCESS_CPUTIME_ID) - cpu_before;
    array_for_each (source, &session->sources)
        if ((*source)->methods->finish)
            (*source)->methods->finish(*source);
    channel_number_fact(&session->channel, "own_cpu_ns", cpu + session->helpers_cpu_ns);

    int error = watch->launch.pid ? launch_exec_error(&watch->launch) : 0;
    if (error)
        result->status = error == -ENOENT ? 127 : 126;
    return error;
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
        channel_number_fact(&session->channel, "exit_status", (uint64_t)news->status);
    if (news->state == LAUNCH_EXITED && news->signal)
        channel_number_fact(&session->channel, "signal", (uint64_t)news->signal);
    journal_drain(session->journal);
    if (journal_found_damage(session->journal))
        channel_problem(&session->channel, METRIHOST_LOSS, "metrihost",
                        "a process overwrote its buffer of samples; its later data is lost");
    /* After a drain of its own: where this is in the file, so is everything else. */
    channel_fact(&session->channel, "finished", "1");
    journal_drain(session->journal);

    struct run_folder *folder = &recorder->folder;
    int error = run_folder_restore(folder);
    if (error)
        return fail_context(error, "the command deleted the run's folder");
    CLEANUP(files_close) int journal = journal_into_fd(&session->journal);
    error = finish_journal(folder->fd, journal, &result->losses);
    if (error)
        return fail(-error,
                    "cannot write the trace: %s. What fitted is kept: make room, then run "
                    "`metrihost recover %s`",
                    fail_message(), folder->path);
    return 0;
}

static void free_recorder(struct recorder *recorder)
{
    struct session *session = &recorder->session;
    free_sources(session);
    launch_dismiss(&recorder->watch.launch);
    files_close(&recorder->watch.attached_fd);
    journal_free(session->journal);
    run_folder_free(&recorder->folder);
    array_for_each (request, &session->inside)
        plugin_request_free(request);
    free(session->inside.items);
    strings_free(&session->metric_names);
    strings_free(&session->environment);
}

int record_run(const struct record_options *options, struct record_result *result)
{
    CLEANUP(free_recorder)
    struct recorder recorder = {
        .session.options = options,
        .watch = {.session = &recorder.session, .attached_fd = -1},
    };
    *result = (struct record_result){0};
    int error = prepare(&recorder);
    if (!error)
        error = measure(&recorder, result);
    if (error) {
        if (recorder.session.journal)
            run_folder_abandon(&recorder.folder);
        return error;
    }
    result->started = true;
    result->folder = xstrdup(recorder.folder.path);

    free_sources(&recorder.session);
    error = write_archive(&recorder, result);
    watch_command_end(&recorder.watch);
    if (options->command) {
        result->status = recorder.watch.news.status;
        result->signal = recorder.watch.news.signal;
    }
    return error;
}

void record_result_free(struct record_result *result)
{
    free(result->folder);
    strings_free(&result->losses);
}
