#include "campaign/runner.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "campaign/entry.h"
#include "campaign/outcome.h"
#include "campaign/supervisor.h"
#include "common/clock.h"
#include "common/fail.h"

enum { RECORDER_TROUBLE = 125, CANNOT_EXECUTE = 126, NOT_FOUND = 127 };

struct finished {
    struct ending ending;
    char *complaint; /* from its standard error */
    char *details;   /* the same without headings */
};

static void finished_free(struct finished *finished)
{
    free(finished->complaint);
    free(finished->details);
}

/* If the guard was killed too, what is left of a run still holds the lock on its standard error. */
static int wait_for_orphans(struct runner *runner)
{
    CLEANUP(files_close) int fd = open(runner->errors_path, O_RDWR | O_CLOEXEC);
    for (int tries = 0; fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK;) {
        if (++tries > 30)
            return fail(EBUSY,
                        "a run of the killed campaign is still going, and would disturb this one; "
                        "wait for it, or find it with `fuser -v %s`",
                        runner->errors_path);
        if (tries == 10)
            runner->supervisor.tell_wait(runner->supervisor.context,
                                         "the last run of the killed campaign to end");
        int error = supervisor_sleep(&runner->supervisor, 100 * NS_PER_MS, NULL);
        if (error)
            return error;
    }
    return 0;
}

int runner_start(struct runner *runner)
{
    const struct folder *folder = runner->folder;
    runner->program = files_installed("bin/metrihost");
    runner->errors_path = xasprintf("%s/running.stderr", folder->path);
    runner->errors = -1;
    runner->thermometer = machine_open_thermometer();
    int error = supervisor_start(&runner->supervisor, folder->lock, FOLDER_GUARD_BYTE);
    return error ? error : wait_for_orphans(runner);
}

void runner_stop(struct runner *runner)
{
    supervisor_stop(&runner->supervisor);
    if (runner->errors >= 0 && files_is_at(runner->errors, runner->errors_path))
        unlink(runner->errors_path);
    files_close(&runner->errors);
    files_close(&runner->thermometer);
    free(runner->program);
    free(runner->errors_path);
}

static int open_errors(struct runner *runner, int flags)
{
    runner->errors = open(runner->errors_path, O_RDWR | O_APPEND | O_CLOEXEC | flags, 0666);
    return runner->errors < 0 ? -errno : 0;
}

/* Making a file is a tenth of our cost of a run, so it is reused unless a process still locks it.
 */
static void release_errors(struct runner *runner, bool may_serve_again)
{
    files_close(&runner->errors);
    if (may_serve_again && !open_errors(runner, 0) && !flock(runner->errors, LOCK_EX | LOCK_NB))
        return;
    files_close(&runner->errors);
    unlink(runner->errors_path);
}

/* Standard error is kept as `keep_as`, unless that is NULL, if the command fails. */
static int execute(struct runner *runner, struct child child, bool shown, const char *keep_as,
                   struct finished *finished)
{
    int error = folder_check_in_place(runner->folder);
    if (error)
        return error;
    if (runner->errors < 0) {
        unlink(runner->errors_path);
        if (open_errors(runner, O_CREAT))
            return fail(errno, "cannot write %s: %m", runner->errors_path);
    }
    flock(runner->errors, child.may_leave_processes ? LOCK_UN : LOCK_EX);
    /* Standard output is for the results. */
    child.output = shown ? STDERR_FILENO : -1;
    child.errors = shown ? STDERR_FILENO : runner->errors;
    error = supervisor_run(&runner->supervisor, &child, &finished->ending);
    if (folder_check_in_place(runner->folder))
        return -ESTALE;
    bool is_empty = lseek(runner->errors, 0, SEEK_END) == 0;
    bool failed = finished->ending.status || finished->ending.timed_out;
    finished->complaint = failed ? complaint_read(runner->errors, true) : xstrdup("");
    finished->details = failed ? complaint_read(runner->errors, false) : xstrdup("");
    if (!error && failed && keep_as && !is_empty)
        rename(runner->errors_path, keep_as);
    release_errors(runner, is_empty && !child.may_leave_processes);
    return error;
}

static char *describe_failure(const struct finished *finished)
{
    const char *said = or_empty(finished->complaint);
    return xasprintf("exit status %d%s%s", finished->ending.status, *said ? ": " : "", said);
}

static void add_shell(struct strings *words, const char *script)
{
    strings_split(words, "/bin/sh -c", " ");
    strings_add(words, script);
}

int runner_script(struct runner *runner, struct script script,
                  const struct configuration *configuration)
{
    if (!script.text)
        return 0;
    AUTO_FREE char *checked = NULL, *what = xasprintf("the %s command", script.what);
    int error = script_with_checks(script.text, script.on_failure, &checked);
    if (error)
        return fail_context(error, "%s", what);
    CLEANUP(strings_free) struct strings words = {0};
    add_shell(&words, checked);
    struct child child = {
        .words = &words,
        .environment = configuration ? &configuration->environment : &(struct strings){0},
        .timeout_ns = script.timeout_ns,
        .may_leave_processes = true,
        .what = what,
    };
    CLEANUP(finished_free) struct finished finished = {0};
    error = execute(runner, child, runner->show_output, NULL, &finished);
    if (!error && finished.ending.timed_out)
        return fail(ETIMEDOUT, "%s took too long", what);
    if (error || !finished.ending.status)
        return error;
    AUTO_FREE char *failure = describe_failure(&finished);
    return fail(ECANCELED, "%s failed with %s", what, failure);
}

static void add_each(struct strings *words, const char *option, const struct strings *values)
{
    array_for_each (value, values) {
        if (option)
            strings_add(words, option);
        strings_add(words, *value);
    }
}

static void add_duration(struct strings *words, const char *option, uint64_t ns)
{
    AUTO_FREE char *value = xasprintf("%" PRIu64 "ns", ns);
    strings_add(words, option);
    strings_add(words, value);
}

static void add_launcher(struct strings *words, const struct configuration *configuration)
{
    AUTO_FREE char *script = xasprintf("%s \"$@\"", configuration->launcher);
    add_shell(words, script);
    strings_add(words, "launcher");
    /* mpirun does not carry the environment to other nodes. */
    if (configuration->environment.count)
        strings_add(words, "env");
    add_each(words, NULL, &configuration->environment);
}

static void add_what_to_measure(struct strings *words, const struct runner *runner)
{
    const struct plan *plan = runner->plan;
    /* `run` records energy by itself only if it is asked for nothing. Asking twice is harmless. */
    if (plan_chooses_metrics(plan) && runner->energy_source == SOURCE_TOTAL)
        strings_split(words, "-e energy", " ");
    add_each(words, "-e", &plan->events);
    add_each(words, "--plugin", &plan->plugins);
    add_each(words, "--derive", &plan->derive);
    add_each(words, "--set", &plan->sets);
    if (plan->per_thread)
        strings_add(words, "--per-thread");
    if (plan->user) {
        strings_add(words, "--user");
        strings_add(words, plan->user);
    }
}

/* A script that cannot be followed is here the user's own `sh -c`, and runs as it is. */
static void add_command(struct strings *words, const struct strings *command)
{
    AUTO_FREE char *checked = NULL;
    if (script_is_shell_call(command))
        script_with_checks(command->items[2], FAILURE_STOPS, &checked);
    strings_add(words, "--");
    for (size_t i = 0; i < command->count; i++)
        strings_add(words, i == 2 && checked ? checked : command->items[i]);
}

static void add_recording(struct strings *words, const struct runner *runner,
                          enum runner_purpose purpose, const struct configuration *configuration,
                          const char *path)
{
    if (configuration->launcher)
        add_launcher(words, configuration);
    strings_add(words, runner->program);
    strings_split(words, "run -q -o", " ");
    strings_add(words, path);
    add_duration(words, "-i", runner->plan->interval_ns);
    if (runner->plan->plugin_timeout_given)
        add_duration(words, "--plugin-timeout", runner->plan->plugin_timeout_ns);
    if (purpose == FOR_TOTAL_PROBE) {
        strings_split(words, "-e energy -- /bin/sh -c :", " ");
        return;
    }
    if (purpose == FOR_IDLE && runner->energy_source == SOURCE_TOTAL) {
        strings_split(words, "-e energy -a", " ");
        add_duration(words, "--duration", runner->plan->idle_ns);
        return;
    }
    add_what_to_measure(words, runner);
    if (purpose == FOR_METER_PROBE) {
        strings_split(words, "-- /bin/sh -c :", " ");
    } else if (purpose == FOR_IDLE) {
        /* A meter's plugin may need a command to run beside. */
        AUTO_FREE char *sleep = xasprintf("-- sleep %.3f", (double)runner->plan->idle_ns / 1e9);
        strings_split(words, sleep, " ");
    } else {
        add_command(words, &configuration->words);
    }
}

static bool is_of_command(enum runner_purpose purpose)
{
    return purpose == FOR_WARMUP || purpose == FOR_RESULT;
}

/* Whether every further run would go the same way, so that going on would only use up the plan. */
static bool is_hopeless(enum runner_purpose purpose, struct ending ending, bool has_trace)
{
    if (!is_of_command(purpose) || ending.timed_out)
        return false;
    if (!has_trace && (ending.status == 0 || ending.status == RECORDER_TROUBLE))
        return true;
    return purpose == FOR_WARMUP &&
           (!has_trace || ending.status == CANNOT_EXECUTE || ending.status == NOT_FOUND);
}

static void add_figures(struct runner *runner, enum runner_purpose purpose, struct summary *summary,
                        struct log_entry *entry)
{
    bool was_chosen = plan_chooses_metrics(runner->plan), has_total = meter_has_total(summary);
    if (runner->plan->no_energy || (!has_total && (!was_chosen || purpose == FOR_TOTAL_PROBE)))
        summary->energy.measured = summary->energy.valid = false;
    else if (!has_total && meter_adopt(summary))
        entry->no_energy = entry_keep(entry, fail_message());
    /* The probe is too short for a valid figure, but shows what the total lacks. */
    if (purpose == FOR_TOTAL_PROBE)
        runner->always_partial = summary->energy.quality.partial;
    outcome_add(entry, summary,
                (struct outcome_rules){.keeps_domains = was_chosen,
                                       .always_partial = runner->always_partial});
}

static int give_up_on(const struct finished *finished, int read_error)
{
    if (!finished->ending.status)
        return read_error;
    AUTO_FREE char *failure = describe_failure(finished);
    bool from_launcher = read_error && finished->ending.status < RECORDER_TROUBLE;
    return fail(ECANCELED, "%s%s", from_launcher ? "the launcher left no whole trace: " : "",
                failure);
}

/* `summary` is NULL if there is no trace. */
static void set_status(const struct runner *runner, struct finished command,
                       const struct summary *summary, struct log_entry *entry)
{
    /* A launcher may hide a rank's failure, and the recorder's own trouble is not the command's. */
    int *status = &command.ending.status;
    if (summary && summary->exit_status >= 0 && (!*status || *status == RECORDER_TROUBLE))
        *status = (int)summary->exit_status;

    AUTO_FREE char *failure = describe_failure(&command);
    if (command.ending.timed_out)
        entry_exclude(entry, RUN_TIMEOUT, "stopped at the time-out of %gs",
                      (double)runner->plan->timeout_ns / 1e9);
    else if ((entry->exit_status = *status))
        entry_exclude(entry, RUN_FAILED, "%s", failure);
}

static int add_outcome(struct runner *runner, enum runner_purpose purpose, const char *path,
                       const struct finished *finished, struct log_entry *entry)
{
    struct ending ending = finished->ending;
    CLEANUP(summary_free) struct summary *summary = NULL;
    struct summary_options options = {.region =
                                          is_of_command(purpose) ? runner->plan->region : NULL};
    int error = summary_read(path, &options, &summary);
    if (is_hopeless(purpose, ending, !error))
        return give_up_on(finished, error);

    set_status(runner, *finished, error ? NULL : summary, entry);
    if (error)
        entry_exclude(entry, RUN_INVALID, "%s", fail_message());
    else
        add_figures(runner, purpose, summary, entry);
    /* The recorder exits with this status after any loss, and outcome_add has judged those. */
    bool is_judged = ending.status == RECORDER_TROUBLE && !error && !summary->complete;
    if (ending.status && !is_judged) {
        AUTO_FREE char *reason = describe_failure(finished);
        entry_exclude(entry, RUN_INVALID, "%s", reason);
    }
    if (purpose == FOR_TOTAL_PROBE && *or_empty(finished->details))
        entry->no_energy = entry_keep(entry, finished->details);
    entry->left_processes = ending.left_processes;
    return 0;
}

int runner_record(struct runner *runner, enum runner_purpose purpose,
                  const struct configuration *configuration, const char *trace,
                  struct log_entry *entry)
{
    AUTO_FREE char *path = xasprintf("%s/%s", runner->folder->path, trace);
    AUTO_FREE char *errors_path = xasprintf("%s.stderr", path);
    int error = files_remove_tree(path);
    if (error)
        return error;
    unlink(errors_path);

    CLEANUP(strings_free) struct strings words = {0};
    add_recording(&words, runner, purpose, configuration, path);
    bool is_probe = purpose == FOR_TOTAL_PROBE || purpose == FOR_METER_PROBE;
    struct child child = {.words = &words,
                          .environment = &configuration->environment,
                          .timeout_ns = is_of_command(purpose) ? runner->plan->timeout_ns : 0,
                          .what = is_probe ? "a first reading of energy" : NULL};
    entry->celsius = machine_celsius(runner->thermometer);
    CLEANUP(finished_free) struct finished finished = {0};
    error = execute(runner, child, is_of_command(purpose) && runner->show_output,
                    purpose == FOR_RESULT ? errors_path : NULL, &finished);
    if (!error)
        error = add_outcome(runner, purpose, path, &finished, entry);
    if (is_probe || purpose == FOR_WARMUP)
        return error ? error : files_remove_tree(path);
    entry->trace = entry_keep(entry, trace);
    return error;
}

int runner_probe_energy(struct runner *runner, struct log_entry *start)
{
    const struct configuration *first = runner->plan->configurations.items;
    CLEANUP(entry_free) struct log_entry total = entry_new(ENTRY_OTHER), meter = total;
    int error = runner_record(runner, FOR_TOTAL_PROBE, first, "trial", &total);
    if (!error && !total.meter && plan_chooses_metrics(runner->plan))
        error = runner_record(runner, FOR_METER_PROBE, first, "trial", &meter);
    if (total.meter || meter.meter)
        runner->energy_source = total.meter ? SOURCE_TOTAL : SOURCE_METER;
    else if (total.no_energy || meter.no_energy)
        start->no_energy = entry_keep(start, meter.no_energy ? meter.no_energy : total.no_energy);
    else
        start->no_energy = "no counter here counts towards a total";
    return error;
}

int runner_try_metrics(const struct plan *plan)
{
    const char *parent = getenv("TMPDIR");
    AUTO_FREE char *scratch = xasprintf("%s/metrihost-XXXXXX", parent ? parent : "/tmp");
    if (!mkdtemp(scratch))
        return fail(errno, "cannot make %s to try the metrics in: %m", scratch);
    CLEANUP(folder_close) struct folder folder;
    struct plan empty = {.runs = 1};
    struct runner runner = {.plan = plan, .folder = &folder};
    struct configuration here = {.environment = plan->configurations.items->environment};
    CLEANUP(entry_free) struct log_entry total = entry_new(ENTRY_OTHER), trial = total;
    int error = folder_open(&folder, scratch, &empty);
    if (!error) {
        error = runner_start(&runner);
        /* A formula may use the energy that a campaign adds. */
        if (!error && !plan->no_energy)
            error = runner_record(&runner, FOR_TOTAL_PROBE, &here, "trial", &total);
        runner.energy_source = total.meter ? SOURCE_TOTAL : SOURCE_NONE;
        if (!error)
            error = runner_record(&runner, FOR_METER_PROBE, &here, "trial", &trial);
        runner_stop(&runner);
    }
    files_remove_tree(scratch);
    if (!error && trial.status == RUN_FAILED)
        return fail(EINVAL, "the metrics cannot be recorded here: %s", trial.reason);
    return error;
}
