#include "cli/campaigns.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/files.h"
#include "base/outfile.h"
#include "campaign/engine.h"
#include "campaign/knobs.h"
#include "campaign/print.h"
#include "campaign/runner.h"
#include "campaign/template.h"

static void tell_each(const char *lead, const struct strings *sentences)
{
    array_for_each (sentence, sentences) {
        AUTO_FREE char *text = xasprintf("--fail-if %s: %s", lead, *sentence);
        command_tell(text);
    }
}

int campaigns_close_gate(const struct gate *gate)
{
    fflush(stdout);
    tell_each("did not trip", &gate->doubts);
    tell_each("cannot judge", &gate->obstacles);
    tell_each("tripped", &gate->trips);
    if (gate->trips.count)
        return EXIT_TRIPPED;
    return gate->obstacles.count ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* A launcher's nodes, or the machine after the setup, may have what this one lacks. */
static int try_metrics(const struct plan *plan)
{
    if (knobs_check(plan))
        return command_fail(EXIT_USAGE);
    int error = plan_chooses_metrics(plan) || plan->derive.count || plan->meters.count ||
                        plan->energy_from.count
                    ? runner_try_metrics(plan)
                    : 0;
    if (!error)
        return EXIT_SUCCESS;
    bool may_differ = plan->setup || plan->configurations.items->launcher || error == -ENOENT;
    return command_fail(may_differ ? EXIT_SUCCESS : EXIT_USAGE);
}

static int show_plan(struct plan *plan, const struct campaigns_options *options)
{
    size_t done;
    int refusal = folder_peek(options->output, plan, &done);
    if (options->json) {
        struct json_writer json = {.stream = stdout};
        json_begin_object(&json, NULL);
        plan_encode(&json, plan, SEED_AS_NULL);
        json_end_object(&json);
        putchar('\n');
    } else {
        campaign_write_plan(stdout, plan, options->output);
        if (done && !refusal)
            printf("It has %zu of these runs already.\n", done);
    }
    fflush(stdout);
    if (refusal)
        command_fail(EXIT_SUCCESS);
    return try_metrics(plan);
}

static int store_results(const struct results *results)
{
    /* results.json comes last, because it marks the folder as finished. */
    static const struct {
        const char *name;
        int (*write)(FILE *out, const struct results *results);
    } files[] = {
        {"runs.csv", campaign_write_csv},
        {"results.md", campaign_write_markdown},
        {"results.tex", campaign_write_latex},
        {"results.json", campaign_write_json},
    };
    int error = 0;
    for (size_t i = 0; !error && i < COUNT_OF(files); i++) {
        AUTO_FREE char *path = xasprintf("%s/%s", results->path, files[i].name);
        CLEANUP(outfile_discard) struct outfile out = {0};
        error = outfile_open(&out, path);
        if (!error)
            error = files[i].write(out.stream, results);
        if (!error)
            error = outfile_commit(&out);
    }
    return error;
}

int campaigns_store_results(const char *folder)
{
    CLEANUP(results_free) struct results results;
    int error = results_read(folder, NULL, &results);
    return error ? error : store_results(&results);
}

static int finish_runs(const struct plan *plan, struct folder *folder,
                       const struct campaigns_options *options, const struct gate *gate)
{
    size_t total = plan_total_runs(plan);
    if (folder->runs >= total && folder->ended) {
        fprintf(stderr,
                "metrihost: %s is finished, and these are its results; to add to them, raise "
                "runs; to measure again, give a new folder with -o\n",
                options->output);
        return 0;
    }
    struct campaign_progress progress = campaign_progress_begin(plan, folder->runs, options);
    struct engine_options engine = {.show_output = options->show_output,
                                    .gate = gate,
                                    .watch = campaign_progress_show,
                                    .context = &progress};
    int signal = 0, error = engine_run(plan, folder, &engine, &signal);
    campaign_progress_end(&progress);
    if (!error)
        return 0;
    command_fail(EXIT_FAILURE);
    if (folder->runs)
        fprintf(stderr,
                "metrihost: %zu of %zu runs are in %s; the same command goes on from there\n",
                folder->runs, total, options->output);
    /* A shell's loop stops only if we die of the signal. */
    if (signal && signal != SIGQUIT)
        raise(signal);
    return error;
}

/* If standard error were closed, the log could get its number, and the progress with it. */
static void fill_standard_descriptors(void)
{
    int fd;
    while ((fd = open("/dev/null", O_RDWR)) >= 0 && fd <= STDERR_FILENO) {
    }
    files_close(&fd);
}

int campaigns_run(struct plan *plan, const struct campaigns_options *given)
{
    /* No shell has seen the folder of a campaign file, or of --output=~/results. */
    AUTO_FREE char *path = template_expand_tilde(given->output);
    struct campaigns_options expanded = *given, *options = &expanded;
    expanded.output = path;
    fill_standard_descriptors();
    CLEANUP(gate_free) struct gate gate = {0};
    if (gate_add_rules(&gate, &options->rules))
        return command_fail(EXIT_USAGE);
    if (options->dry_run)
        return show_plan(plan, options);
    CLEANUP(folder_close) struct folder folder;
    if (folder_open(&folder, options->output, plan))
        return command_fail(EXIT_USAGE);
    if (finish_runs(plan, &folder, options, &gate))
        return EXIT_FAILURE;

    CLEANUP(results_free) struct results results;
    if (results_read(options->output, NULL, &results))
        return command_fail(EXIT_FAILURE);
    int status = store_results(&results) ? command_fail(EXIT_FAILURE) : EXIT_SUCCESS;
    if ((options->json ? campaign_write_json : campaign_write_text)(stdout, &results))
        return command_fail(EXIT_FAILURE);
    fflush(stdout);
    if (!options->quiet && !status)
        fprintf(stderr, "\nTraces, runs.csv and tables are in %s\n", options->output);
    if (results.excluded)
        fprintf(stderr, "metrihost: %zu of %zu runs failed or are invalid\n", results.excluded,
                results.runs);
    gate_judge_results(&gate, &results);
    int verdict = campaigns_close_gate(&gate);
    if (verdict)
        return verdict;
    return results.excluded ? EXIT_FAILURE : status;
}
