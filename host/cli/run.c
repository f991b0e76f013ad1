#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <metrihost/extension.h>

#include "base/quantity.h"
#include "base/wait.h"
#include "cli/command.h"
#include "cli/progress.h"
#include "common/clock.h"
#include "common/fail.h"
#include "job/job.h"
#include "record/meters.h"
#include "record/plugin_thread.h"
#include "record/record.h"
#include "record/relay.h"
#include "record/selection.h"
#include "record/stacks/rate.h"
#include "record/target.h"
#include "report/report.h"
#include "trace/convert/finish.h"

#define SHORTEST_INTERVAL_NS (10 * NS_PER_US)

enum {
    PLUGIN = OPTION_LONG,
    METER,
    ENERGY_FROM,
    SET,
    DERIVE,
    STACKS,
    DURATION,
    USER,
    REGION_INCLUDE,
    REGION_EXCLUDE,
    REGION_DEPTH
};

static struct record_options options = {.interval_ns = 10 * NS_PER_MS,
                                        .plugin_timeout_ns = PLUGIN_DEFAULT_TIMEOUT_NS};
static bool live, quiet;

static const struct command_option option_table[] = {
    {"event", 'e', "LIST", "what to measure; +LIST adds to the defaults", .is_repeatable = true},
    {"plugin", PLUGIN, "NAME[=TOKEN]", "a Score-P plugin, by name or path; one token each time",
     .is_repeatable = true},
    {"meter", METER, "NAME:UNIT=SOURCE", "a meter, from exec:COMMAND, file:PATH or serial:DEVICE",
     .is_repeatable = true},
    {"energy-from", ENERGY_FROM, "LIST", "the domains, sensors or meters whose sum is `energy`",
     .is_repeatable = true},
    {"set", SET, "NAME", "a set of events and formulas, or its path; +NAME adds",
     .is_repeatable = true},
    {"derive", DERIVE, "NAME=FORMULA", "a metric computed from others", .is_repeatable = true},
    {"interval", 'i', "TIME", "between samples, such as 100us or 2.5s (default 10ms)"},
    {"output", 'o', "DIR", "a new or empty folder (default: named after the command)",
     .text = &options.folder},
    {"per-thread", 0, NULL, "a timeline and totals for every thread too",
     .flag = &options.per_thread},
    {"arguments", 0, NULL, "store whole command lines of processes, not only files",
     .flag = &options.whole_arguments},
    {"stacks", STACKS, "[=HZ]", "sample call stacks (default: 99 Hz with the default metrics)"},
    {"no-stacks", 0, NULL, "sample no call stacks", .flag = &options.no_stacks},
    {"pid", 'p', "LIST", "measure running processes instead, with commas between",
     .is_repeatable = true},
    {"all", 'a', NULL, "measure the whole machine instead", .flag = &options.system_wide},
    {"cgroup", 0, "PATH", "measure a container, service or job step instead",
     .text = &options.cgroup},
    {"duration", DURATION, "TIME", "stop measuring after this long; a command runs on"},
    {"user", USER, "[NAME]", "run the command as this user, or as the one who called sudo"},
    {"no-signals", 0, NULL, "read plugins inside the command only at starts and ends",
     .flag = &options.no_signals},
    {"plugin-timeout", 0, "TIME", "give up on a plugin's call (default 10s; 0: never)",
     .duration = &options.plugin_timeout_ns},
    {"markers", 0, NULL, "take NVTX, Kokkos, OpenMP and other markers as regions",
     .flag = &options.regions.takes_markers},
    {"region-counters", 0, NULL, "read each thread's counters at regions' boundaries",
     .flag = &options.regions.reads_counters},
    {"region-include", REGION_INCLUDE, "LIST",
     "record only the regions that match, as 'io_*,solve'", .is_repeatable = true},
    {"region-exclude", REGION_EXCLUDE, "LIST", "leave out the regions that match",
     .is_repeatable = true},
    {"region-depth", REGION_DEPTH, "N", "record only the outermost N levels of regions"},
    {"live", 0, NULL, "show current values every second", .flag = &live},
    {"quiet", 'q', NULL, "print no summary", .flag = &quiet},
    {0},
};

static int take_user(const char *name)
{
    if (name && *name == '-')
        return fail(EINVAL, "--user: '%s' is no login name", name);
    options.user = name ? name : getenv("SUDO_USER");
    return options.user ? 0 : fail(EINVAL, "--user needs a login name, except under sudo");
}

static int add_pid(const char *text)
{
    uint64_t number;
    int error = parse_count(text, 1, INT_MAX, &number);
    if (error)
        return fail_context(error, "--pid");
    array_for_each (pid, &options.pids)
        if (*pid == (pid_t)number)
            return 0;
    if (options.pids.count == METRIHOST_MOST_PIDS)
        return fail(E2BIG, "--pid takes up to %d processes; -a measures the whole machine",
                    METRIHOST_MOST_PIDS);
    *array_push(&options.pids) = (pid_t)number;
    return 0;
}

/* Also as pidof and pgrep print them. */
static int add_pids(const char *list)
{
    CLEANUP(strings_free) struct strings words = {0};
    strings_split(&words, list, ", \n");
    int error = words.count ? 0 : fail(EINVAL, "--pid: give the id of a process, as `ps` shows it");
    array_for_each (word, &words)
        if (!error)
            error = add_pid(*word);
    return error;
}

static int add_patterns(struct strings *patterns, const char *list)
{
    if (!list[strspn(list, ",")])
        return fail(EINVAL, "a filter of regions is empty; give names or patterns, as 'io_*'");
    strings_split(patterns, list, ",");
    return 0;
}

static int take_option(const struct command_option *option, const char *value)
{
    int error = 0;
    switch (option->key) {
    case 'e':
        return selection_add_events(&options.selection, value);
    case PLUGIN:
        return selection_add_plugin(&options.selection, value);
    case METER:
        return meters_add(&options.selection, value);
    case ENERGY_FROM:
        return meters_add_energy_from(&options.selection.energy_from, value);
    case SET:
        return selection_add_set(&options.selection, value);
    case DERIVE:
        strings_add_once(&options.selection.formulas, value);
        return 0;
    case 'i':
        options.is_interval_given = true;
        error = parse_duration(value, &options.interval_ns);
        if (!error && options.interval_ns < SHORTEST_INTERVAL_NS)
            return fail(ERANGE, "'%s' is too short; the shortest interval is 10us", value);
        return error ? fail_context(error, "--interval") : 0;
    case STACKS:
        options.no_stacks = false;
        options.stacks_hz = STACKS_DEFAULT_HZ;
        error = value ? parse_count(value, 1, STACKS_MOST_HZ, &options.stacks_hz) : 0;
        return error ? fail_context(error, "--stacks") : 0;
    case 'p':
        return add_pids(value);
    case DURATION:
        error = parse_duration(value, &options.duration_ns);
        if (!error && !options.duration_ns)
            error = fail(ERANGE, "give a time above 0, or leave the option out");
        return error ? fail_context(error, "--duration") : 0;
    case USER:
        return take_user(value);
    case REGION_INCLUDE:
        return add_patterns(&options.regions.included, value);
    case REGION_EXCLUDE:
        return add_patterns(&options.regions.excluded, value);
    default:
        error = parse_count(value, 1, CALL_DEEPEST, &options.regions.depth);
        return error ? fail_context(error, "--region-depth") : 0;
    }
}

static void offer_calling_user(void)
{
    const char *caller = getenv("SUDO_USER");
    if (!caller || geteuid() != 0 || !options.command || options.user || quiet)
        return;
    sighandler_t inherited = signal(SIGPIPE, SIG_IGN); /* the command is yet to inherit it */
    fprintf(stderr, "metrihost: the command runs as root; add --user to run it as %s\n", caller);
    signal(SIGPIPE, inherited);
}

/* Returns whether the trace could be read back. */
static bool print_summary(const char *folder)
{
    CLEANUP(summary_free) struct summary *summary = NULL;
    struct progress_line line;
    struct summary_options wanted = {.buckets = TERMINAL_BUCKETS,
                                     .progress = progress_begin(&line, "Summing up")};
    int error = summary_read(folder, &wanted, &summary);
    progress_end(&line);
    if (error)
        return command_fail(false);
    /* In one piece, so that it does not mingle with what other processes print. */
    AUTO_FREE char *buffer = xcalloc(BUFSIZ, 1);
    setvbuf(stderr, buffer, _IOFBF, BUFSIZ);
    terminal_report(stderr, summary, TERMINAL_BRIEF);
    fflush(stderr);
    setvbuf(stderr, NULL, _IONBF, 0);
    return true;
}

static struct record_result result;

/* So that a shell's loop or script ends too. */
static void die_if_interrupted(void)
{
    if (wait_interruption())
        relay_die_of(wait_interruption());
}

static int end_as_the_command_did(bool lost)
{
    if (result.signal)
        relay_die_of(result.signal);
    die_if_interrupted();
    return result.status == 0 && lost ? EXIT_TROUBLE : result.status;
}

static void end_without_memory(void)
{
    if (result.started)
        fputs("metrihost: `metrihost recover` on the run's folder saves what was recorded\n",
              stderr);
    fflush(stderr);
    _exit(end_as_the_command_did(true));
}

static int run(void)
{
    struct job_part part;
    int is_rank = job_detect(&part);
    if (is_rank < 0)
        return command_fail(EXIT_TROUBLE);
    if (is_rank)
        live_line_name_rank(&part);
    else
        offer_calling_user();
    at_quick_exit(end_without_memory);
    if (!quiet || isatty(STDERR_FILENO)) {
        wait_tell_with(command_tell);
        finish_show_with(progress_show_writing);
    }
    int error = is_rank ? job_record(&options, &part, &result) : record_run(&options, &result);
    live_line_clear();
    if (!result.started) {
        int status = command_fail(result.status ? result.status : EXIT_TROUBLE);
        die_if_interrupted();
        return status;
    }

    bool lost = error || result.losses.count;
    if (error)
        command_fail(EXIT_TROUBLE);
    else if (!quiet && result.folder)
        lost |= !print_summary(result.folder);
    else
        array_for_each (loss, &result.losses)
            command_tell(*loss);

    return end_as_the_command_did(lost);
}

static int run_main(int count, char **operands)
{
    options.command = count ? operands : NULL;
    const char *contradiction = target_contradiction(&options);
    if (contradiction)
        return command_misused(&run_command, "%s", contradiction);
    if (selection_add_environment(&options.selection))
        return command_fail(EXIT_TROUBLE);
    selection_complete(&options.selection);
    meters_select(&options.selection);
    options.live = live ? live_line_show : NULL;
    options.tell = quiet ? NULL : command_tell;
    return run();
}

const struct command run_command = {
    .name = "run",
    .summary = "record a command, and print a summary",
    .usage = "[OPTIONS] -- COMMAND...",
    .options = option_table,
    .examples = "metrihost run -- make -j8\n"
                "metrihost run -e cycles,instructions,energy -i 1ms -o trace -- ./app input\n"
                "metrihost run --plugin ./libwatts.so=watts --per-thread -- ./app\n"
                "metrihost run -p 4242 --duration 30s",
    .wraps_program = true,
    .take = take_option,
    .main = run_main,
};
