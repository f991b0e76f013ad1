#include <stdlib.h>

#include "common/fail.h"
#include "record/session.h"
#include "record/worker_process.h"

struct worker {
    struct source source; /* its fd is the process's socket */
    struct worker_process process;
    struct session *session;
    const char *name;
    struct worker_page *page;
    struct ring rings[WORKER_RING_COUNT];
    bool has_begun;
};

static void report_fault(void *context, const struct worker_fault *fault)
{
    struct worker *worker = context;
    bool is_saved = worker->process.may_exit;
    const char *cost = "its metrics end there";
    if (is_saved)
        cost = "its data was already saved";
    else if (!worker->has_begun)
        cost = "its metrics are lost";
    else if (worker->page->is_async)
        cost = "the samples that it had not delivered are lost";
    channel_problem(&worker->session->channel, is_saved ? METRIHOST_WARNING : METRIHOST_LOSS,
                    worker->name, "the plugin %s in %s; %s", fault->what,
                    callback_name(fault->callback), cost);
}

static void make_room(void *context)
{
    struct worker *worker = context;
    journal_collect(worker->session->journal);
}

static void begin(struct source *source)
{
    worker_process_order_step(&((struct worker *)source)->process);
}

static struct reading_time await_first(struct source *source)
{
    struct worker *worker = (struct worker *)source;
    worker->has_begun = worker_process_await_step(&worker->process);
    worker->page->renews_first = false;
    source->fd = worker->process.socket;
    return worker->has_begun ? worker->page->first : (struct reading_time){0};
}

static void renew_first(struct source *source)
{
    struct worker *worker = (struct worker *)source;
    worker->page->renews_first = true;
    worker_process_order_step(&worker->process);
}

static void run(struct source *source, uint64_t start)
{
    struct worker *worker = (struct worker *)source;
    session_start_schedule(worker->session, &worker->page->schedule, start);
    worker_process_order_step(&worker->process);
}

static void attend(struct source *source)
{
    struct worker *worker = (struct worker *)source;
    worker_process_attend(&worker->process);
    source->fd = worker->process.socket;
}

static void stop(struct source *source, const struct rusage *usage)
{
    struct worker *worker = (struct worker *)source;
    if (usage)
        worker->page->usage = *usage;
    worker->page->command_ended = usage != NULL;
    schedule_stop(&worker->page->schedule);
}

static void finish(struct source *source)
{
    struct worker *worker = (struct worker *)source;
    source->fd = -1;
    worker->process.timeout_ns = session_final_timeout(worker->session, worker->page->is_async);
    if (worker_process_await_step(&worker->process)) {
        journal_drain(worker->session->journal);
        if (!worker->page->is_async)
            session_record_ticks(worker->session, &worker->page->schedule);
        worker_process_dismiss(&worker->process);
    }
    worker->session->helpers_cpu_ns += worker->process.cpu_ns;
}

static void free_worker(struct source *source)
{
    struct worker *worker = (struct worker *)source;
    worker_process_dismiss(&worker->process);
    for (size_t i = 0; worker->page && i < WORKER_RING_COUNT; i++)
        journal_detach(worker->session->journal, &worker->rings[i]);
    worker_process_close(&worker->process);
    free(worker);
}

static int start(struct worker *worker, const struct plugin_request *request)
{
    int error = worker_process_open(&worker->process, WORKER_MEMORY_SIZE);
    if (error)
        return error;
    worker->page = (struct worker_page *)worker->process.status;
    worker->page->target = worker->session->target;
    /* These are addresses in this process. */
    worker->page->target.orphans = NULL;
    worker->page->target.cgroup_folder = NULL;
    for (size_t i = 0; i < WORKER_RING_COUNT; i++) {
        worker->rings[i] =
            ring_over((char *)worker->page + WORKER_RING_OFFSET(i), WORKER_RING_CAPACITY);
        journal_attach(worker->session->journal, &worker->rings[i]);
    }
    return worker_process_start(&worker->process, WORKER_MODE_RECORD, request->name,
                                request->library, request->tokens.items);
}

static int set_up(struct worker *worker, const struct plugin_request *request)
{
    struct session *session = worker->session;
    int error = start(worker, request);
    if (error || !worker_process_await_step(&worker->process) ||
        (error = worker_process_refusal(&worker->process)))
        return error;
    if (!session_covers(session, scope_decode(worker->page->scope))) {
        session->has_unnamed_metrics |= worker->page->scope == SCOREP_METRIC_ONCE;
        worker_process_dismiss(&worker->process);
        return 0;
    }
    if (worker->page->scope <= SCOREP_METRIC_PER_PROCESS) {
        AUTO_FREE char *path = WORKER_TEXT(worker->page->status.path);
        array_for_each (token, &request->tokens)
            session_run_inside(session, request->name, path, *token);
        worker_process_dismiss(&worker->process);
        return 0;
    }
    worker_process_order_step(&worker->process);
    if (!worker_process_await_step(&worker->process) ||
        (error = worker_process_refusal(&worker->process)))
        return error;
    AUTO_FREE char *names = WORKER_TEXT(worker->page->metric_names);
    strings_split(&session->metric_names, names, "\n");
    return 0;
}

int worker_prepare(struct session *session, const struct plugin_request *request)
{
    static const struct source_methods methods = {
        .begin = begin,
        .await_first = await_first,
        .renew_first = renew_first,
        .run = run,
        .attend = attend,
        .stop = stop,
        .finish = finish,
        .free = free_worker,
    };
    struct worker *worker = xcalloc(1, sizeof *worker);
    *worker = (struct worker){
        .source = {.methods = &methods, .fd = -1, .pace = SOURCE_SLOW},
        .session = session,
        .name = request->name,
    };
    worker->process = (struct worker_process){
        .timeout_ns = session->options->plugin_timeout_ns,
        .context = worker,
        .make_room = make_room,
        .report = report_fault,
        .socket = -1,
    };
    session_add_source(session, &worker->source);
    int error = set_up(worker, request);
    return error ? fail_context(error, "plugin %s", request->name) : 0;
}
