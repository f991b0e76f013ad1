#include "campaign/engine.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "campaign/entry.h"
#include "campaign/plan.h"
#include "campaign/runner.h"
#include "common/clock.h"
#include "common/fail.h"

/* After a signal, so that a clean-up that hangs cannot hold the campaign. */
static const uint64_t LAST_CLEANUP_NS = 10 * NS_PER_S;

struct configuration_state {
    bool idle_is_due; /* for its idle group, at the next turn of any member */
    bool warmed_up;
    char *failure; /* of its last warm-up that gave nothing */
};

struct engine {
    const struct plan *plan;
    struct folder *folder;
    const struct engine_options *options;
    struct runner runner;
    char *unclean;    /* a link that names the configuration whose clean-up is due */
    bool meter_known; /* a run since the start had the folder's meter */
    size_t turns_taken, turns_left, idles_left;
    struct configuration_state *states; /* by configuration */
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

static void announce(const struct engine *engine, struct step step, const struct log_entry *entry)
{
    step.seconds_left = seconds_left(engine);
    step.entry = entry;
    engine->options->watch(engine->options->context, &step);
}

static void announce_wait(void *engine, const char *what)
{
    announce(engine, (struct step){.kind = STEP_WAIT, .waiting_for = what}, NULL);
}

static void set_started(struct log_entry *entry)
{
    uint64_t now = clock_read(CLOCK_REALTIME);
    struct tm parts;
    char text[48];
    strftime(text, sizeof text, "%FT%T", gmtime_r(&(time_t){now / NS_PER_S}, &parts));
    entry->started =
        texts_format(&entry->texts, "%s.%03dZ", text, (int)(now % NS_PER_S / NS_PER_MS));
}

static int log_machine(struct engine *engine, struct log_entry *entry)
{
    set_started(entry);
    entry->celsius = machine_celsius(engine->runner.thermometer);
    machine_describe(entry, &engine->plan->programs);
    return folder_append(engine->folder, entry);
}

static int cool_and_record(struct engine *engine, struct step step, enum runner_purpose purpose,
                           const struct configuration *configuration, const char *trace,
                           struct log_entry *entry)
{
    int error =
        supervisor_sleep(&engine->runner.supervisor, engine->plan->cooldown_ns, "the cool-down");
    /* So that the run is shown again, in place of the wait. */
    announce(engine, step, NULL);
    entry->configuration = entry_keep(entry, configuration->name);
    entry->session = engine->folder->sessions;
    set_started(entry);
    return error ? error : runner_record(&engine->runner, purpose, configuration, trace, entry);
}

static int measure_idle(struct engine *engine, const struct configuration *configuration)
{
    struct step step = {.kind = STEP_IDLE};
    CLEANUP(entry_free) struct log_entry entry = entry_new(ENTRY_IDLE);
    AUTO_FREE char *trace = xasprintf("idle/%03zu", engine->folder->idles + 1);
    entry.number = engine->folder->runs;
    int error = cool_and_record(engine, step, FOR_IDLE, configuration, trace, &entry);
    if (!error)
        error = folder_append(engine->folder, &entry);
    engine->states[configuration->idle_group].idle_is_due = false;
    engine->idles_left -= engine->idles_left > 0;
    if (!error)
        announce(engine, step, &entry);
    return error;
}

static bool takes_idle_power(const struct engine *engine)
{
    return engine->runner.energy_source != SOURCE_NONE && engine->plan->idle_ns;
}

static bool leads_idle_group(const struct plan *plan, size_t index)
{
    return plan->configurations.items[index].idle_group == index;
}

/*
 * What `prepare` sets holds only until the clean-up, and it may not work twice without a run in
 * between. So the idle power of such a group is taken within its next turn.
 */
static void ask_for_idle_in_turns(struct engine *engine)
{
    for (size_t i = 0; i < engine->plan->configurations.count; i++)
        engine->states[i].idle_is_due =
            takes_idle_power(engine) && engine->plan->configurations.items[i].prepare;
}

static int measure_idle_groups(struct engine *engine)
{
    const struct plan *plan = engine->plan;
    ask_for_idle_in_turns(engine);
    int error = 0;
    for (size_t i = 0; !error && takes_idle_power(engine) && i < plan->configurations.count; i++)
        if (leads_idle_group(plan, i) && !plan->configurations.items[i].prepare)
            error = measure_idle(engine, &plan->configurations.items[i]);
    return error;
}

static int pause_between_blocks(struct engine *engine, enum log_kind kind)
{
    CLEANUP(entry_free) struct log_entry entry = entry_new(kind);
    int error = measure_idle_groups(engine);
    return error ? error : log_machine(engine, &entry);
}

/* A different meter from the start of a session would spoil all its runs, so that stops it. */
static int check_meter(struct engine *engine, struct log_entry *entry)
{
    const char *before = engine->folder->meter, *now = or_empty(entry->meter);
    if (entry->status != RUN_OK || entry_lacks_energy(entry))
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
    entry_exclude(entry, RUN_INVALID, "%s", fail_message());
    return 0;
}

static int clean_up(struct engine *engine, const struct configuration *configuration)
{
    if (!configuration->cleanup)
        return 0;
    struct script script = {
        .what = "cleanup",
        .text = configuration->cleanup,
        .on_failure = FAILURE_GOES_ON,
        .timeout_ns = engine->runner.supervisor.interrupted_by ? LAST_CLEANUP_NS : 0,
    };
    int error = runner_script(&engine->runner, script, configuration);
    if (error != -EINTR && error != -ETIMEDOUT)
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
    int error = clean_up(engine, &engine->plan->configurations.items[index]);
    if (error == -EINTR || error == -ETIMEDOUT)
        return error;
    unlink(engine->unclean);
    return 0;
}

static int prepare(struct engine *engine, const struct configuration *configuration)
{
    AUTO_FREE char *index = xasprintf("%td", configuration - engine->plan->configurations.items);
    if (configuration->cleanup && symlink(index, engine->unclean) < 0)
        return fail(errno, "cannot write %s: %m", engine->unclean);
    struct script script = {.what = "prepare", .text = configuration->prepare};
    return runner_script(&engine->runner, script, configuration);
}

/* Stops a plan that would give nothing, while it can still be mended. */
static int check_warm_up(struct engine *engine, struct step step, const struct log_entry *entry)
{
    bool is_invalid = entry->status == RUN_INVALID;
    if (engine->plan->region && is_invalid && isnan(entry_number(entry, VALUE_SECONDS)))
        return fail(ECANCELED, "%s", entry->reason);
    struct configuration_state *state =
        &engine->states[step.configuration - engine->plan->configurations.items];
    state->warmed_up |= entry->status == RUN_OK;
    if (!state->warmed_up) {
        free(state->failure);
        state->failure = xasprintf("%s%s", entry->reason,
                                   is_invalid && entry_lacks_energy(entry)
                                       ? "; to compare without energy, set no-energy"
                                       : "");
    }
    return 0;
}

/* One run or warm-up, with the commands around it. */
static int take_turn(struct engine *engine, struct step step)
{
    const struct configuration *configuration = step.configuration;
    bool counts = step.kind == STEP_RUN;
    announce(engine, step, NULL);
    uint64_t begun = clock_now();

    CLEANUP(entry_free) struct log_entry entry = entry_new(counts ? ENTRY_RUN : ENTRY_WARMUP);
    AUTO_FREE char *trace = counts ? xasprintf("runs/%06zu", step.number) : xstrdup("trial");
    entry.number = step.number;
    entry.block = counts ? order_block(engine->plan, step.number - 1) + 1
                         : (step.number - 1) / engine->plan->configurations.count + 1;
    int error = prepare(engine, configuration);
    if (!error)
        error = cool_and_record(engine, step, counts ? FOR_RESULT : FOR_WARMUP, configuration,
                                trace, &entry);
    if (!error)
        error = check_meter(engine, &entry);
    if (!error && !counts)
        error = check_warm_up(engine, step, &entry);
    if (!error)
        error = folder_append(engine->folder, &entry);
    if (!error && engine->states[configuration->idle_group].idle_is_due) {
        uint64_t idle_begun = clock_now();
        error = measure_idle(engine, configuration);
        begun += clock_now() - idle_begun;
    }
    if (!error)
        error = clean_up(engine, configuration);
    if (error)
        return error == -EINTR ? error
                               : fail_context(error, "stopped at '%s'", configuration->name);

    engine->turns_ns += clock_now() - begun;
    engine->turns_taken++;
    engine->turns_left--;
    announce(engine, step, &entry);
    return 0;
}

static int begin_session(struct engine *engine)
{
    const struct plan *plan = engine->plan;
    CLEANUP(entry_free) struct log_entry entry = entry_new(ENTRY_START);
    AUTO_FREE char *runs = xasprintf("%s/runs", engine->folder->path);
    AUTO_FREE char *idle = xasprintf("%s/idle", engine->folder->path);
    if (plan->setup)
        announce(engine, (struct step){.kind = STEP_SETUP}, NULL);
    int error = files_make_folders(runs);
    if (!error)
        error = clean_up_interrupted_turn(engine);
    if (!error)
        error = runner_script(&engine->runner,
                              (struct script){.what = "setup", .text = plan->setup}, NULL);
    if (!error && !plan->no_energy)
        error = runner_probe_energy(&engine->runner, &entry);
    if (!error)
        error = log_machine(engine, &entry);
    if (!error)
        announce(engine, (struct step){.kind = STEP_START}, &entry);
    if (error || !takes_idle_power(engine))
        return error;

    size_t rounds = engine->folder->runs < plan_total_runs(plan) ? 2 : 1;
    for (size_t run = engine->folder->runs + 1; run < plan_total_runs(plan); run++)
        rounds += order_pauses_before(plan, run);
    for (size_t i = 0; i < plan->configurations.count; i++)
        engine->idles_left += leads_idle_group(plan, i) ? rounds : 0;
    return files_make_folders(idle);
}

/* Whether any comparison, or without one any configuration, can be expected to give a result. */
static bool has_prospect(const struct engine *engine)
{
    const struct plan *plan = engine->plan;
    bool compares = plan_comparisons(plan) > 0;
    for (size_t i = 0; i < plan->configurations.count; i++) {
        size_t baseline = plan->configurations.items[i].baseline;
        if ((baseline != i || !compares) && engine->states[i].warmed_up &&
            engine->states[baseline].warmed_up)
            return true;
    }
    return false;
}

static int warm_up(struct engine *engine)
{
    const struct configuration *configurations = engine->plan->configurations.items;
    size_t count = engine->plan->configurations.count, warmups = engine->plan->warmup * count;
    struct step step = {.kind = STEP_WARMUP, .count = warmups};
    int error = 0;
    while (!error && step.number < warmups) {
        step.configuration = &configurations[step.number++ % count];
        error = take_turn(engine, step);
    }
    if (error || !warmups || engine->folder->runs)
        return error;
    /* A first run may fail for being the first, so each gets another try. */
    for (size_t i = 0; !error && i < count && !has_prospect(engine); i++) {
        if (engine->states[i].warmed_up)
            continue;
        engine->turns_left++;
        step.count = ++step.number;
        step.configuration = &configurations[i];
        error = take_turn(engine, step);
    }
    for (size_t i = 0; !error && i < count && !has_prospect(engine); i++)
        if (!engine->states[i].warmed_up)
            return fail(ECANCELED, "every warm-up failed for '%s', so nothing can be compared: %s",
                        configurations[i].name, engine->states[i].failure);
    return error;
}

static int run_the_rest(struct engine *engine)
{
    const struct plan *plan = engine->plan;
    const struct configuration *configurations = plan->configurations.items;
    size_t first = engine->folder->runs, total = plan_total_runs(plan);
    size_t warmups = plan->warmup * plan->configurations.count;
    engine->turns_left = warmups + total - first;

    /* A machine that resumes is as cold as one that begins. */
    int error = measure_idle_groups(engine);
    if (!error)
        error = warm_up(engine);
    CLEANUP(order_free) struct order order = order_new(plan);
    for (size_t run = first; !error && run < total; run++) {
        if (run > first && order_pauses_before(plan, run))
            error = pause_between_blocks(engine, ENTRY_PAUSE);
        if (run == total - plan->configurations.count)
            ask_for_idle_in_turns(engine);
        struct step step = {.kind = STEP_RUN, .number = run + 1, .count = total};
        step.configuration = &configurations[order_configuration(&order, run)];
        if (!error)
            error = take_turn(engine, step);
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
    AUTO_FREE struct configuration_state *states =
        xcalloc(plan->configurations.count, sizeof *states);
    struct engine engine = {
        .plan = plan,
        .folder = folder,
        .options = options,
        .runner = {.plan = plan,
                   .folder = folder,
                   .show_output = options->show_output,
                   .supervisor = {.tell_wait = announce_wait, .context = &engine}},
        .unclean = unclean,
        .states = states,
    };
    int error = runner_start(&engine.runner);
    if (!error)
        error = begin_session(&engine);
    if (!error && folder->runs < plan_total_runs(plan)) {
        error = run_the_rest(&engine);
        error = error ? give_up(&engine, error) : 0;
    }
    if (!error)
        error = pause_between_blocks(&engine, ENTRY_END);
    *signal = engine.runner.supervisor.interrupted_by;
    runner_stop(&engine.runner);
    for (size_t i = 0; i < plan->configurations.count; i++)
        free(states[i].failure);
    return error;
}
