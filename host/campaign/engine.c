#include "campaign/engine.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fail.h"
#include "base/files.h"
#include "campaign/machine.h"
#include "campaign/order.h"
#include "campaign/outcome.h"
#include "campaign/runner.h"

struct engine {
    const struct plan *plan;
    struct folder *folder;
    const struct engine_options *options;
    struct runner runner;
    char *unclean;    /* a link that names the configuration whose clean-up is due */
    bool meter_known; /* a run since the start had the folder's meter */
    size_t turns_taken, turns_left, idles_left, failed_warmups;
    uint64_t turns_ns;
};

static double seconds_left(const struct engine *engine)
{
    if (!engine->turns_taken)
        return NAN;
    const struct plan *plan = engine->plan;
    double turn_ns = (double)engine->turns_ns / (double)engine->turns_taken;
    return (turn_ns * (double)engine->turns_left +
            (double)engine->idles_left * (double)(plan->idle_ns + plan->cooldown_ns)) /
           NS_PER_S;
}

static void announce(const struct engine *engine, struct step step, json_object *entry)
{
    step.seconds_left = seconds_left(engine);
    step.entry = entry;
    engine->options->watch(engine->options->context, &step);
}

static void set_started(json_object *entry)
{
    uint64_t now = clock_read(CLOCK_REALTIME);
    struct tm parts;
    char text[48];
    size_t length =
        strftime(text, sizeof text, "%FT%T", gmtime_r(&(time_t){now / NS_PER_S}, &parts));
    snprintf(text + length, sizeof text - length, ".%03dZ", (int)(now % NS_PER_S / NS_PER_MS));
    field_set_text(entry, "started", text);
}

static json_object *new_entry(const char *kind)
{
    json_object *entry = must(json_object_new_object());
    field_set_text(entry, "kind", kind);
    return entry;
}

static int log_machine(struct engine *engine, json_object *entry)
{
    set_started(entry);
    field_set_number(entry, "celsius", machine_celsius(engine->runner.thermometer));
    machine_add_conditions(entry);
    json_object_object_add(entry, "machine", machine_settings(&engine->plan->programs));
    return folder_append(engine->folder, entry);
}

static int cool_and_record(struct engine *engine, enum runner_purpose purpose,
                           const struct configuration *configuration, const char *trace,
                           json_object *entry)
{
    int error = supervisor_sleep(&engine->runner.supervisor, engine->plan->cooldown_ns);
    field_set_count(entry, "session", engine->folder->sessions);
    set_started(entry);
    return error ?: runner_record(&engine->runner, purpose, configuration, trace, entry);
}

static int measure_idle(struct engine *engine)
{
    if (!engine->idles_left)
        return 0;
    struct step step = {STEP_IDLE};
    announce(engine, step, NULL);
    AUTO_JSON json_object *entry = new_entry("idle");
    AUTO_FREE char *trace = xasprintf("idle/%03zu", engine->folder->idles + 1);
    field_set_count(entry, "after_run", engine->folder->runs);
    int error = cool_and_record(engine, FOR_IDLE, engine->plan->configurations.items, trace, entry);
    error = error ?: folder_append(engine->folder, entry);
    engine->idles_left--;
    if (!error)
        announce(engine, step, entry);
    return error;
}

static int pause_between_blocks(struct engine *engine, const char *kind)
{
    AUTO_JSON json_object *entry = new_entry(kind);
    return measure_idle(engine) ?: log_machine(engine, entry);
}

/* A different meter from the start of a session would spoil all its runs, so that stops it. */
static int check_meter(struct engine *engine, json_object *entry)
{
    const char *before = engine->folder->meter, *now = stored_json_text(entry, "meter") ?: "";
    if (!field_is(entry, "status", "ok"))
        return 0;
    if (!before || strcmp(before, now) == 0) {
        engine->meter_known = true;
        return 0;
    }
    int error = fail(ECANCELED, "its energy came from %s, but that of earlier runs from %s",
                     *now ? now : "nowhere", *before ? before : "nowhere");
    if (!engine->meter_known)
        return fail_context(error,
                            "the two cannot be compared; restore the access to the counters, "
                            "or give a new folder with -o");
    outcome_exclude(entry, "invalid", fail_message());
    return 0;
}

static int clean_up(struct engine *engine, const struct configuration *configuration)
{
    if (!configuration->cleanup)
        return 0;
    int error = runner_script(&engine->runner, "cleanup", configuration->cleanup, configuration);
    if (error != -EINTR)
        unlink(engine->unclean);
    return error;
}

/* How far the interrupted turn came is unknown, so its clean-up may well fail. */
static int clean_up_interrupted_turn(struct engine *engine)
{
    char text[32] = "";
    if (readlink(engine->unclean, text, sizeof text - 1) < 0)
        return 0;
    size_t index = strtoul(text, NULL, 10) % engine->plan->configurations.count;
    if (clean_up(engine, &engine->plan->configurations.items[index]) == -EINTR)
        return -EINTR;
    unlink(engine->unclean);
    return 0;
}

static int prepare(struct engine *engine, const struct configuration *configuration)
{
    AUTO_FREE char *index = xasprintf("%td", configuration - engine->plan->configurations.items);
    if (configuration->cleanup && symlink(index, engine->unclean) < 0)
        return fail(errno, "cannot write %s: %m", engine->unclean);
    return runner_script(&engine->runner, "prepare", configuration->prepare, configuration);
}

/* Stops a plan that would give nothing, while it can still be mended. */
static int check_warm_up(struct engine *engine, struct step step, json_object *entry)
{
    const char *reason = stored_json_text(entry, "reason");
    json_object *values = field_get(entry, "values", json_type_object);
    if (engine->plan->region && field_is(entry, "status", "invalid") &&
        isnan(stored_json_number(values, "seconds")))
        return fail(ECANCELED, "%s", reason);
    engine->failed_warmups += field_is(entry, "status", "failed");
    if (engine->failed_warmups == step.count)
        return fail(ECANCELED, "every warm-up failed, this one with %s", reason);
    return 0;
}

/* One run or warm-up, with the commands around it. */
static int take_turn(struct engine *engine, struct step step)
{
    const struct configuration *configuration = step.configuration;
    bool counts = step.kind == STEP_RUN;
    announce(engine, step, NULL);
    uint64_t begun = clock_now();

    AUTO_JSON json_object *entry = new_entry(counts ? "run" : "warmup");
    AUTO_FREE char *trace = counts ? xasprintf("runs/%06zu", step.number) : xstrdup("trial");
    field_set_count(entry, counts ? "run" : "warmup", step.number);
    field_set_count(entry, "block", (step.number - 1) / engine->plan->configurations.count + 1);
    field_set_text(entry, "configuration", configuration->name);
    int error = prepare(engine, configuration);
    error = error
                ?: cool_and_record(engine, counts ? FOR_RESULT : FOR_WARMUP, configuration, trace,
                                   entry);
    error = error ?: check_meter(engine, entry);
    if (!error && !counts)
        error = check_warm_up(engine, step, entry);
    error = error ?: folder_append(engine->folder, entry);
    error = error ?: clean_up(engine, configuration);
    if (error)
        return error == -EINTR ? error
                               : fail_context(error, "stopped at '%s'", configuration->name);

    engine->turns_ns += clock_now() - begun;
    engine->turns_taken++;
    engine->turns_left--;
    announce(engine, step, entry);
    return 0;
}

static int begin_session(struct engine *engine)
{
    const struct plan *plan = engine->plan;
    AUTO_JSON json_object *entry = new_entry("start");
    AUTO_FREE char *runs = xasprintf("%s/runs", engine->folder->path);
    AUTO_FREE char *idle = xasprintf("%s/idle", engine->folder->path);
    if (plan->setup)
        announce(engine, (struct step){STEP_SETUP}, NULL);
    int error = files_make_folders(runs) ?: clean_up_interrupted_turn(engine);
    error = error ?: runner_script(&engine->runner, "setup", plan->setup, NULL);
    if (!error && !plan->no_energy)
        error = runner_probe_energy(&engine->runner, entry);
    error = error ?: log_machine(engine, entry);
    if (!error)
        announce(engine, (struct step){STEP_START}, entry);
    if (error || !engine->runner.has_energy || !plan->idle_ns)
        return error;

    engine->idles_left = engine->folder->runs < plan_total_runs(plan) ? 2 : 1;
    for (size_t run = engine->folder->runs + 1; run < plan_total_runs(plan); run++)
        engine->idles_left += order_pauses_before(plan, run);
    return files_make_folders(idle);
}

static int run_the_rest(struct engine *engine)
{
    const struct plan *plan = engine->plan;
    const struct configuration *configurations = plan->configurations.items;
    size_t first = engine->folder->runs, total = plan_total_runs(plan);
    size_t warmups = plan->warmup * plan->configurations.count;
    engine->turns_left = warmups + total - first;

    /* A machine that resumes is as cold as one that begins. */
    int error = measure_idle(engine);
    for (size_t i = 0; !error && i < warmups; i++)
        error = take_turn(engine, (struct step){STEP_WARMUP, i + 1, warmups,
                                                &configurations[i % plan->configurations.count]});
    CLEANUP(order_free) struct order order = order_new(plan);
    for (size_t run = first; !error && run < total; run++) {
        if (run > first && order_pauses_before(plan, run))
            error = pause_between_blocks(engine, "pause");
        const struct configuration *next = &configurations[order_configuration(&order, run)];
        error = error ?: take_turn(engine, (struct step){STEP_RUN, run + 1, total, next});
    }
    return error;
}

/* What `prepare` changed must not stay changed because the campaign stopped. */
static int give_up(struct engine *engine, int error)
{
    AUTO_FREE char *cause = xstrdup(fail_message());
    clean_up_interrupted_turn(engine);
    return fail(-error, "%s", cause);
}

int engine_run(const struct plan *plan, struct folder *folder, const struct engine_options *options,
               int *signal)
{
    AUTO_FREE char *unclean = xasprintf("%s/cleanup-due", folder->path);
    struct engine engine = {plan, folder, options, .unclean = unclean};
    int error = runner_start(&engine.runner, plan, folder, options->show_output);
    error = error ?: begin_session(&engine);
    if (!error && folder->runs < plan_total_runs(plan)) {
        error = run_the_rest(&engine);
        error = error ? give_up(&engine, error) : 0;
    }
    error = error ?: pause_between_blocks(&engine, "end");
    *signal = engine.runner.supervisor.interrupted_by;
    runner_stop(&engine.runner);
    return error;
}
