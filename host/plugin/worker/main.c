/* The process in which a foreign plugin runs, so that its faults cost it alone. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fail.h"
#include "plugin/hosted.h"
#include "plugin/worker/protocol.h"

static struct worker_page *page;
static struct hosted hosted;
static void *library;

/* If the recorder is gone, so is our purpose. */
static void say(char word)
{
    if (TEMP_FAILURE_RETRY(send(WORKER_SOCKET_FD, &word, 1, MSG_NOSIGNAL)) != 1)
        _exit(EXIT_FAILURE);
}

static bool wait_for_room(struct channel *channel)
{
    uint64_t before = channel->ring.memory->taken;
    say(WORKER_NEEDS_ROOM);
    while (channel->ring.memory->taken == before && before != channel->ring.position)
        nanosleep(&(struct timespec){.tv_nsec = 100 * NS_PER_US}, NULL);
    return true;
}

static struct channel open_channel(enum worker_ring index)
{
    return (struct channel){
        .ring = ring_over((char *)page + WORKER_RING_OFFSET(index), WORKER_RING_CAPACITY),
        .make_room = wait_for_room,
    };
}

/* Reports a step, and returns whether to take the next. */
static bool step_done(int error)
{
    if (error)
        snprintf(page->refusal, sizeof page->refusal, "%s", fail_message());
    fflush(NULL);
    say(WORKER_DONE);
    char word;
    return !error && TEMP_FAILURE_RETRY(recv(WORKER_SOCKET_FD, &word, 1, 0)) == 1;
}

static void *(*current_exception_type)(void);

/* An exception that finds no handler ends in abort, like a failed assertion. */
static void note_abort(int number)
{
    page->threw = current_exception_type() != NULL;
    signal(SIGABRT, SIG_DFL);
    raise(SIGABRT);
}

static int load(const char *name, const char *file)
{
    struct plugin *plugin = &hosted.driver.plugin;
    int error;
    WATCHED(&page->activity, CALLBACK_CONSTRUCTOR,
            error = plugin_open(plugin, name, file, &library));
    if (error)
        return error;
    current_exception_type = dlsym(library, "__cxa_current_exception_type");
    if (current_exception_type)
        signal(SIGABRT, note_abort); // NOLINT(bugprone-signal-handler): the process is ending
    WATCHED(&page->activity, CALLBACK_GET_INFO, error = plugin_read_tables(plugin, library));
    if (error || (error = plugin_validate(plugin)))
        return error;

    page->is_async = plugin_is_async(plugin);
    page->scope = counters_scope_of(plugin);
    if (!realpath(plugin->path, page->path))
        snprintf(page->path, sizeof page->path, "%s", file);
    return 0;
}

static int prepare(char **tokens)
{
    const struct plugin *plugin = &hosted.driver.plugin;
    if (plugin->info.plugin_version > SCOREP_METRIC_PLUGIN_VERSION)
        channel_problem(&hosted.channel, METRIHOST_WARNING, plugin->name,
                        "it is written for version %u of the plugin interface, and is run as "
                        "version %d",
                        plugin->info.plugin_version, SCOREP_METRIC_PLUGIN_VERSION);
    int error = hosted_initialize(&hosted, &page->target);
    for (char **token = tokens; !error && *token; token++)
        error = driver_add_token(&hosted.driver, *token, NULL);
    if (error || (error = hosted_add_counters(&hosted, false)) || (error = hosted_start(&hosted)))
        return error;

    size_t length = 0;
    for (size_t i = 0; i < hosted.counters.count && length < sizeof page->metric_names; i++)
        length += (size_t)snprintf(page->metric_names + length, sizeof page->metric_names - length,
                                   "%s\n", hosted.counters.items[i].metric->properties.name);
    return 0;
}

static void tick(void *context, uint64_t now)
{
    hosted_tick(&hosted, now);
}

static void run(void)
{
    const struct plugin *plugin = &hosted.driver.plugin;
    /* An ASYNC plugin ticks only to be drained early. */
    page->schedule.period_ns = plugin->info.sync == SCOREP_METRIC_ASYNC
                                   ? NS_PER_S / 4
                                   : plugin_period(plugin, page->target.interval_ns);
    schedule_run(&page->schedule, tick, NULL);
    counters_count_missed(&hosted.counters, page->schedule.missed_ticks);
    hosted_read_last(&hosted, page->command_ended ? &page->usage : NULL);
    hosted_end(&hosted);
}

static void ignore_signal(int number)
{
}

/* A batch system signals every process of a job; our end is the recorder's to decide. */
static void outlive_job_signals(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGPIPE};
    /* A handler, since programs that the plugin starts would inherit SIG_IGN. */
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        signal(numbers[i], ignore_signal);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

int main(int argc, char **argv)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    page = mmap(NULL, WORKER_MEMORY_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, WORKER_MEMORY_FD, 0);
    if (argc < 3 || page == MAP_FAILED) {
        fputs("metrihost-worker is started by `metrihost run`\n", stderr);
        return EXIT_FAILURE;
    }
    close(WORKER_MEMORY_FD);
    fcntl(WORKER_SOCKET_FD, F_SETFD, FD_CLOEXEC);
    outlive_job_signals();
    hosted.driver.activity = &page->activity;
    hosted.channel = open_channel(WORKER_RING_SAMPLES);
    hosted.thread_channel = open_channel(WORKER_RING_THREADS);

    if (step_done(load(argv[1], argv[2])) && step_done(prepare(argv + 3))) {
        hosted_begin(&hosted);
        if (step_done(0)) {
            run();
            say(WORKER_DONE);
        }
    }
    hosted_finalize(&hosted);
    fflush(NULL);
    /* Not exit: destructors of plugins are known to hang, and all is saved. */
    _exit(EXIT_SUCCESS);
}
