#include "campaign/runner.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/files.h"
#include "campaign/outcome.h"
#include "common/clock.h"
#include "common/fail.h"

enum { RECORDER_TROUBLE = 125, CANNOT_EXECUTE = 126, NOT_FOUND = 127 };

struct finished {
    struct ending ending;
    char *complaint, *details; /* from its standard error, with and without headings */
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
    if (!error)
        error = captures_parse(&runner->captures, &runner->plan->captures);
    return error ? error : wait_for_orphans(runner);
}

void runner_stop(struct runner *runner)
{
    supervisor_stop(&runner->supervisor);
    if (runner->errors >= 0 && files_is_at(runner->errors, runner->errors_path))
        unlink(runner->errors_path);
    files_close(&runner->errors);
    files_close(&runner->thermometer);
    captures_free(&runner->captures);
    free(runner->program);
    free(runner->errors_path);
}

static int open_errors(struct runner *runner, int flags)
{
    runner->errors = open(runner->errors_path, O_RDWR | O_APPEND | O_CLOEXEC | flags, 0666);
    return runner->errors < 0 ? -errno : 0;
}

/* Making a file is a tenth of our cost of a run, so one that no process locks is reused. */
static void release_errors(struct runner *runner, bool may_serve_again)
{
    files_close(&runner->errors);
    if (may_serve_again && !open_errors(runner, 0) && !flock(runner->errors, LOCK_EX | LOCK_NB))
        return;
    files_close(&runner->errors);
    unlink(runner->errors_path);
}

/* What becomes of a command's output. */
struct output_use {
    bool is_shown, is_captured;
    const char *keep_as; /* where its standard error goes if it fails, or NULL */
};

/* A pipe would need a reader that works during the measurement. */
static int open_nameless_file(const struct runner *runner)
{
    AUTO_FREE char *path = xasprintf("%s/running.stdout", runner->folder->path);
    unlink(path);
    int fd = open(path, O_RDWR | O_APPEND | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0)
        return fail(errno, "cannot write %s: %m", path);
    unlink(path);
    return fd;
}

static void capture_from(struct runner *runner, int fd, bool is_shown)
{
    FILE *stream = must(fdopen(fcntl(fd, F_DUPFD_CLOEXEC, 0), "r"));
    rewind(stream);
    captures_scan(&runner->captures, stream);
    rewind(stream);
    char bytes[BUFSIZ];
    for (size_t size; is_shown && (size = fread(bytes, 1, sizeof bytes, stream)) > 0;)
        fwrite(bytes, 1, size, stderr);
    fclose(stream);
}

static int execute(struct runner *runner, struct child child, struct output_use use,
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
    CLEANUP(files_close) int output = use.is_captured ? open_nameless_file(runner) : -1;
    if (use.is_captured && output < 0)
        return output;
    /* Standard output is for the results. */
    bool shown_at_once = use.is_shown && !use.is_captured;
    child.output = shown_at_once ? STDERR_FILENO : output;
    child.errors = shown_at_once ? STDERR_FILENO : runner->errors;
    error = supervisor_run(&runner->supervisor, &child, &finished->ending);
    if (folder_check_in_place(runner->folder))
        return -ESTALE;
    if (!error && use.is_captured) {
        capture_from(runner, runner->errors, use.is_shown);
        capture_from(runner, output, use.is_shown);
    }
    bool is_empty = lseek(runner->errors, 0, SEEK_END) == 0;
    bool failed = finished->ending.status || finished->ending.timed_out;
    finished->complaint = failed ? complaint_read(runner->errors, true) : xstrdup("");
    finished->details = failed ? complaint_read(runner->errors, false) : xstrdup("");
    if (!error && failed && use.keep_as && !is_empty)
        rename(runner->errors_path, use.keep_as);
    release_errors(runner, is_empty && !child.may_leave_processes);
    return error;
}

static char *describe_failure(const struct finished *finished)
{
    const char *said = or_empty(finished->complaint);
    return xasprintf("exit status %d%s%s", finished->ending.status, *said ? ": " : "", said);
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
    script_add_shell_call(&words, checked);
    struct child child = {
        .words = &words,
        .environment = configuration ? &configuration->environment : &(struct strings){0},
        .timeout_ns = script.timeout_ns,
        .may_leave_processes = true,
        .what = what,
    };
    CLEANUP(finished_free) struct finished finished = {0};
    error = execute(runner, child, (struct output_use){.is_shown = runner->show_output}, &finished);
    if (!error && finished.ending.timed_out)
        return fail(ETIMEDOUT, "%s took too long", what);
    if (error || !finished.ending.status)
        return error;
    AUTO_FREE char *failure = describe_failure(&finished);
    return fail(ECANCELED, "%s failed with %s", what, failure);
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
    bool was_chosen = plan_chooses_metrics(runner->plan), has_total = energy_total(summary);
    if (runner->plan->no_energy || (!has_total && (!was_chosen || purpose == FOR_TOTAL_PROBE)))
        summary->energy.measured = summary->energy.valid = false;
    else if (!has_total && meter_adopt(summary))
        entry->no_energy = entry_keep(entry, fail_message());
    /* The probe is too short for a valid figure, but shows what the total lacks. */
    if (purpose == FOR_TOTAL_PROBE)
        runner->always_partial = summary->energy.quality.partial;
    outcome_add(entry, summary,
                (struct outcome_rules){.keeps_domains = was_chosen || runner->plan->meters.count,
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

static bool ran_here(const struct summary *summary)
{
    char here[HOST_NAME_MAX + 1] = "";
    gethostname(here, sizeof here - 1);
    const char *host = facts_text(&summary->facts, FACT_MACHINE_HOSTNAME);
    return summary->job.nodes.count <= 1 && (!host || strcmp(host, here) == 0);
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

    if (!error && is_of_command(purpose) && runner->plan->configurations.items->knobs.count &&
        !ran_here(summary))
        return fail(ECANCELED, "the launcher ran it on another node, but 'machine' sets only this "
                               "one; use the launcher's own options, such as srun --cpu-freq");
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

/* Each is read by itself, so that it shares its energy with no region around or within it. */
static void add_regions(struct runner *runner, const char *path, struct log_entry *entry)
{
    for (size_t i = 0; entry->status == RUN_OK && i < runner->plan->regions.count; i++) {
        struct summary_options options = {.region = runner->plan->regions.items[i]};
        CLEANUP(summary_free) struct summary *summary = NULL;
        CLEANUP(entry_free) struct log_entry part = entry_new(entry->kind);
        if (summary_read(path, &options, &summary))
            entry_exclude(&part, RUN_INVALID, "%s", fail_message());
        else
            add_figures(runner, FOR_RESULT, summary, &part);
        entry_add_part(entry, options.region, &part);
    }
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
    invocation_of_run(&words, runner, purpose, configuration, path);
    bool is_probe = purpose == FOR_TOTAL_PROBE || purpose == FOR_METER_PROBE;
    struct child child = {.words = &words,
                          .environment = &configuration->environment,
                          .timeout_ns = is_of_command(purpose) ? runner->plan->timeout_ns : 0,
                          .what = is_probe ? "a first reading of energy" : NULL};
    entry->celsius = machine_celsius(runner->thermometer);
    CLEANUP(finished_free) struct finished finished = {0};
    struct output_use use = {.is_shown = is_of_command(purpose) && runner->show_output,
                             .is_captured = is_of_command(purpose) && runner->captures.count,
                             .keep_as = purpose == FOR_RESULT ? errors_path : NULL};
    error = execute(runner, child, use, &finished);
    if (!error)
        error = add_outcome(runner, purpose, path, &finished, entry);
    if (!error && is_of_command(purpose))
        add_regions(runner, path, entry);
    if (!error && use.is_captured)
        captures_give(&runner->captures, entry);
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

/* A name that is unknown may still be one that the program itself counts. */
static int try_formulas(const struct plan *plan, const struct captures *captures,
                        struct log_entry *trial)
{
    array_for_each (capture, captures)
        entry_set_value(trial, (struct run_value){.name = capture->name, .number = NAN});
    int error = derived_add(trial, plan, plan->configurations.items, &plan->derive);
    return error == -ENOENT ? fail_context(error, "unless a run itself brings it") : error;
}

int runner_try_metrics(const struct plan *plan)
{
    AUTO_FREE char *scratch = xasprintf("%s/metrihost-XXXXXX", files_temporary_folder());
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
        if (!error && trial.status != RUN_FAILED)
            error = try_formulas(plan, &runner.captures, &trial);
        runner_stop(&runner);
    }
    files_remove_tree(scratch);
    if (!error && trial.status == RUN_FAILED)
        return fail(EINVAL, "the metrics cannot be recorded here: %s", trial.reason);
    return error;
}
