#include "selftest/runner.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "common/clock.h"
#include "common/fail.h"

enum { RUN_TROUBLE = 125, TIMEOUT_SECONDS = 60 };

static void remove_folder(void *context)
{
    const struct selftest_runner *runner = context;
    files_remove_tree(runner->folder);
}

int selftest_runner_start(struct selftest_runner *runner)
{
    const char *parent = files_temporary_folder();
    /* The guard must know the name before the folder exists, or a kill could leave it behind. */
    *runner = (struct selftest_runner){
        .supervisor = {.after_kill = remove_folder, .context = runner},
        .folder = xasprintf("%s/metrihost-selftest-%d-%" PRIx64, parent, getpid(), clock_now()),
        .lock = memfd_create("lock", MFD_CLOEXEC),
    };
    int error = supervisor_start(&runner->supervisor, runner->lock, 0);
    if (!error && mkdir(runner->folder, 0700) < 0)
        error = fail(errno, "cannot make a folder in %s: %m; set TMPDIR to another", parent);
    if (error) {
        free(runner->folder);
        runner->folder = NULL;
    }
    return error;
}

void selftest_runner_stop(struct selftest_runner *runner)
{
    if (runner->folder)
        remove_folder(runner);
    supervisor_stop(&runner->supervisor);
    files_close(&runner->lock);
    free(runner->folder);
}

static void write_command(struct strings *words, struct workload_request request, const char *trace)
{
    AUTO_FREE char *program = files_installed("bin/metrihost");
    AUTO_FREE char *workload = files_module(WORKLOAD_PROGRAM);
    strings_add(words, program);
    strings_split(words, "run --quiet --output", " ");
    strings_add(words, trace);
    strings_split(words, or_empty(request.options), " ");
    strings_add(words, "--");
    strings_add(words, workload);
    strings_add(words, request.work);
    strings_format(words, "%" PRIu64, request.amount);
}

static double read_answer(int output)
{
    char text[32] = "";
    return pread(output, text, sizeof text - 1, 0) > 0 ? strtod(text, NULL) : NAN;
}

static int explain_failure(struct ending ending, int errors, const char *trace)
{
    if (ending.timed_out)
        return fail(EIO, "`metrihost run` did not end within %d s", TIMEOUT_SECONDS);
    AUTO_FREE char *said = complaint_read(errors, false);
    /* A run that is refused leaves no folder. */
    if (ending.status == RUN_TROUBLE && access(trace, F_OK) != 0)
        return fail(ENOTSUP, "%s", said);
    return fail(EIO, "`metrihost run` ended with status %d%s%s", ending.status, *said ? ": " : "",
                said);
}

int workload_record(struct selftest_runner *runner, struct workload_request request,
                    struct workload_run *run)
{
    AUTO_FREE char *trace = xasprintf("%s/run", runner->folder);
    CLEANUP(files_close) int output = memfd_create("output", MFD_CLOEXEC);
    CLEANUP(files_close) int errors = memfd_create("errors", MFD_CLOEXEC);
    if (output < 0 || errors < 0)
        return fail(EIO, "cannot keep the output of a run: %s", strerror(errno));
    CLEANUP(strings_free) struct strings words = {0}, environment = {0};
    write_command(&words, request, trace);
    /* Under srun or mpirun, each rank tests its own node and joins no job. */
    strings_add(&environment, "METRIHOST_RANKS=1");
    struct child child = {.words = &words,
                          .environment = &environment,
                          .output = output,
                          .errors = errors,
                          .timeout_ns = TIMEOUT_SECONDS * NS_PER_S};
    struct ending ending;
    int error = supervisor_run(&runner->supervisor, &child, &ending);
    if (error)
        return error == -EINTR ? error : -EIO;
    if (ending.status || ending.timed_out)
        error = explain_failure(ending, errors, trace);
    else if (summary_read(trace, NULL, &run->summary))
        error = -EIO;
    run->answer = read_answer(output);
    return files_remove_tree(trace) ? -EIO : error;
}

void workload_run_free(struct workload_run *run)
{
    summary_free(&run->summary);
}

int workload_check_metric(const struct metric_summary *metric)
{
    if (!metric)
        return fail(EIO, "the trace lacks a metric that `metrihost run` accepted");
    const struct figures *figures = &metric->figures;
    const char *name = metric->definition.name;
    if (figures->quality.invalid)
        return fail(EIO, "%s is invalid: %s", name, figures->quality.invalid);
    if (figures->quality.partial)
        return fail(ENOTSUP, "%s is partial: %s", name, figures->quality.partial);
    if (isnan(figures->total) && isnan(figures->max))
        return fail(EIO, "%s has no figure", name);
    return 0;
}
