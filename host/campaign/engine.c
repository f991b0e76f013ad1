#include "campaign/engine.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "campaign/knobs.h"
#include "campaign/outcome.h"
#include "campaign/runner.h"
#include "common/clock.h"
#include "common/fail.h"

/* After a signal, so that a clean-up that hangs cannot hold the campaign. */
static const uint64_t LAST_CLEANUP_NS = 10 * NS_PER_S;

struct configuration_state {
    bool idle_is_due; /* for its idle group, at the next turn of any member */
    bool warmed_up;
    const char *failure; /* of its last warm-up that gave nothing */
};

struct engine {
    const struct plan *plan;
    struct folder *folder;
    const struct engine_options *options;
    struct runner runner;
    struct knobs knobs;
    char *teardown_due;  /* a link that exists while the teardown is due */
    bool formulas_known; /* they fitted a run */
    bool rules_known;    /* likewise */
    char *unclean;       /* a link that names the configuration whose clean-up is due */
    bool any_is_warm;    /* a warm-up was good */
    bool meter_known;    /* a run since the start had the folder's meter */
    size_t turns_taken, turns_left, idles_left;
    struct configuration_state *states; /* by configuration */
    uint64_t turns_ns;
    struct texts *texts;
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

static void restore_after_kill(void *context)
{
    const struct engine *engine = context;
    knobs_recover(engine->folder->path);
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

static int settle(struct engine *engine, struct step step)
{
    int error = settle_wait(&engine->runner);
    /* So that the run is shown again, in place of the wait. */
    announce(engine, step, NULL);
    return error;
}

static int record(struct engine *engine, enum runner_purpose purpose,
                  const struct configuration *configuration, const char *trace,
                  struct log_entry *entry)
{
    entry->configuration = entry_keep(entry, configuration->name);
    entry->session = engine->folder->sessions;
    set_started(entry);
    int error = runner_record(&engine->runner, purpose, configuration, trace, entry);
    if (!error)
        knobs_record(configuration, entry);
    return error;
}

/* The cool-down follows the server's start, which may be heavy work. */
static int record_with_server(struct engine *engine, struct step step, const char *trace,
                              struct log_entry *entry)
{
    bool counts = step.kind == STEP_RUN;
    CLEANUP(server_stop)
    struct server server = {
        .runner = &engine->runner, .configuration = step.configuration, .keeps_trace = counts};
    int error = server_start(&server, trace);
    if (!error)
        error = settle(engine, step);
    if (!error)
        error = server_begin_run(&server);
    if (!error)
        error = record(engine, counts ? FOR_RESULT : FOR_WARMUP, step.configuration, trace, entry);
    return error ? error : server_end_run(&server, entry);
}

/* Only a run shows what the program counts. A slip in a formula stops the first that is good. */
static int add_formulas(struct engine *engine, const struct configuration *configuration,
                        struct log_entry *entry)
{
    int error = derived_add(entry, engine->plan, configuration, &engine->plan->derive);
    if (entry->status != RUN_OK)
        return 0;
    if (error && !engine->formulas_known && !engine->folder->runs)
        return error;
    engine->formulas_known = true;
    return 0;
}

static int measure_idle(struct engine *engine, const struct configuration *configuration)
{
    struct step step = {.kind = STEP_IDLE};
    CLEANUP(entry_free) struct log_entry entry = entry_new(ENTRY_IDLE);
    AUTO_FREE char *trace = xasprintf("idle/%03zu", engine->folder->idles + 1);
    entry.number = engine->folder->runs;
    int error = settle(engine, step);
    if (!error)
        error = record(engine, FOR_IDLE, configuration, trace, &entry);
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
static bool idles_in_turn(const struct configuration *configuration)
{
    return configuration->prepare || configuration->knobs.count;
}

static void ask_for_idle_in_turns(struct engine *engine)
{
    for (size_t i = 0; i < engine->plan->configurations.count; i++)
        engine->states[i].idle_is_due =
            takes_idle_power(engine) && idles_in_turn(&engine->plan->configurations.items[i]);
}

static int measure_idle_groups(struct engine *engine)
{
    const struct plan *plan = engine->plan;
    ask_for_idle_in_turns(engine);
    int error = 0;
    for (size_t i = 0; !error && takes_idle_power(engine) && i < plan->configurations.count; i++)
        if (leads_idle_group(plan, i) && !idles_in_turn(&plan->configurations.items[i]))
            error = measure_idle(engine, &plan->configurations.items[i]);
    return error;
}

static int pause_between_blocks(struct engine *engine, enum log_kind kind)
{
    CLEANUP(entry_free) struct log_entry entry = entry_new(kind);
    int error = knobs_restore(&engine->knobs);
    if (!error)
        error = measure_idle_groups(engine);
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

/* Runs a clean-up or the teardown, which is then no longer due unless it was cut short. */
static int undo(struct engine *engine, struct script script,
                const struct configuration *configuration, const char *due)
{
    script.on_failure = FAILURE_GOES_ON;
    script.timeout_ns = engine->runner.supervisor.interrupted_by ? LAST_CLEANUP_NS : 0;
    int error = runner_script(&engine->runner, script, configuration);
    if (error != -EINTR && error != -ETIMEDOUT)
        unlink(due);
    return error;
}

static int clean_up(struct engine *engine, const struct configuration *configuration)
{
    struct script script = {.what = "cleanup", .text = configuration->cleanup};
    return script.text ? undo(engine, script, configuration, engine->unclean) : 0;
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
    int error = runner_script(&engine->runner, script, configuration);
    return error ? error : knobs_set(&engine->knobs, configuration);
}

/* It runs even if the setup failed half-way. */
static int tear_down(struct engine *engine)
{
    if (readlink(engine->teardown_due, &(char){0}, 1) < 0)
        return 0;
    struct script script = {.what = "teardown", .text = engine->plan->teardown};
    return undo(engine, script, NULL, engine->teardown_due);
}

/* A killed campaign's teardown comes first, and may fail as its clean-up may. */
static int set_up(struct engine *engine)
{
    int error = tear_down(engine);
    if (error == -EINTR)
        return error;
    if (engine->plan->teardown && symlink("setup", engine->teardown_due) < 0)
        return fail(errno, "cannot write %s: %m", engine->teardown_due);
    return runner_script(&engine->runner,
                         (struct script){.what = "setup", .text = engine->plan->setup}, NULL);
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
    engine->any_is_warm |= state->warmed_up;
    if (!state->warmed_up)
        state->failure = texts_format(&engine->texts, "%s%s", entry->reason,
                                      is_invalid && entry_lacks_energy(entry)
                                          ? "; to compare without energy, set no-energy"
                                          : "");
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
        error = record_with_server(engine, step, trace, &entry);
    if (!error)
        error = add_formulas(engine, configuration, &entry);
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
    if (entry.status != RUN_OK || engine->rules_known)
        return 0;
    engine->rules_known = true;
    return gate_check_names(engine->options->gate, &entry);
}

static int begin_session(struct engine *engine)
{
    const struct plan *plan = engine->plan;
    CLEANUP(entry_free) struct log_entry entry = entry_new(ENTRY_START);
    AUTO_FREE char *runs = xasprintf("%s/runs", engine->folder->path);
    AUTO_FREE char *idle = xasprintf("%s/idle", engine->folder->path);
    if (plan->setup)
        announce(engine, (struct step){.kind = STEP_SETUP}, NULL);
    int error = knobs_recover(engine->folder->path);
    if (!error)
        error = files_make_folders(runs);
    if (!error)
        error = clean_up_interrupted_turn(engine);
    if (!error)
        error = set_up(engine);
    if (!error)
        error = settle_check(&engine->runner);
    if (!error)
        error = knobs_open(&engine->knobs, engine->folder->path, plan);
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

static bool is_to_run(const struct engine *engine, size_t configuration)
{
    size_t block = order_block(engine->plan, engine->folder->runs);
    return order_runs_again(engine->plan, block, configuration);
}

static size_t count_to_run(const struct engine *engine)
{
    size_t count = 0;
    for (size_t i = 0; i < engine->plan->configurations.count; i++)
        count += is_to_run(engine, i);
    return count;
}

static int warm_up(struct engine *engine)
{
    const struct configuration *configurations = engine->plan->configurations.items;
    size_t count = engine->plan->configurations.count, in_round = count_to_run(engine);
    struct step step = {.kind = STEP_WARMUP, .count = engine->plan->warmup * in_round};
    uint64_t until = clock_now() + engine->plan->warmup_ns;
    int error = 0;
    while (!error && (step.number < step.count ||
                      (clock_now() < until && (!step.number || engine->any_is_warm)))) {
        if (step.number == step.count) {
            step.count += in_round;
            engine->turns_left += in_round;
        }
        for (size_t i = 0; !error && i < count; i++) {
            if (!is_to_run(engine, i))
                continue;
            step.number++;
            step.configuration = &configurations[i];
            error = take_turn(engine, step);
        }
    }
    if (error || !step.number || engine->folder->runs)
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
    size_t warmups = plan->warmup * count_to_run(engine);
    engine->turns_left = warmups + total - first;

    /* A machine that resumes is as cold as one that begins. */
    int error = measure_idle_groups(engine);
    if (!error)
        error = warm_up(engine);
    struct order order = {.plan = plan};
    for (size_t run = first; !error && run < total; run++) {
        if (run > first && order_pauses_before(plan, run))
            error = pause_between_blocks(engine, ENTRY_PAUSE);
        if (run == total - array_last(&plan->stages)->members.count)
            ask_for_idle_in_turns(engine);
        struct step step = {.kind = STEP_RUN, .number = run + 1, .count = total};
        step.configuration = &configurations[order_configuration(&order, run)];
        if (!error)
            error = take_turn(engine, step);
    }
    return error;
}

/* Nothing that was changed must stay changed because the campaign stopped. */
static int give_up(struct engine *engine, int error, size_t sessions_before)
{
    AUTO_FREE char *cause = xstrdup(fail_message());
    AUTO_FREE char *unrestored = knobs_restore(&engine->knobs) ? xstrdup(fail_message()) : NULL;
    if (engine->folder->sessions > sessions_before)
        clean_up_interrupted_turn(engine);
    tear_down(engine);
    if (unrestored && strcmp(unrestored, cause) != 0)
        return fail(-error, "%s; also, %s", cause, unrestored);
    return fail(-error, "%s", cause);
}

static int run_session(struct engine *engine)
{
    size_t sessions_before = engine->folder->sessions;
    int error = begin_session(engine);
    if (!error && engine->folder->runs < plan_total_runs(engine->plan))
        error = run_the_rest(engine);
    if (!error)
        error = pause_between_blocks(engine, ENTRY_END);
    return error ? give_up(engine, error, sessions_before) : tear_down(engine);
}

int engine_run(const struct plan *plan, struct folder *folder, const struct engine_options *options,
               int *signal)
{
    AUTO_FREE char *unclean = xasprintf("%s/cleanup-due", folder->path);
    AUTO_FREE char *teardown_due = xasprintf("%s/teardown-due", folder->path);
    AUTO_FREE struct configuration_state *states =
        xcalloc(plan->configurations.count, sizeof *states);
    struct engine engine = {
        .plan = plan,
        .folder = folder,
        .options = options,
        .runner = {.plan = plan,
                   .folder = folder,
                   .show_output = options->show_output,
                   .supervisor = {.tell_wait = announce_wait,
                                  .after_kill = restore_after_kill,
                                  .context = &engine}},
        .teardown_due = teardown_due,
        .unclean = unclean,
        .states = states,
    };
    int error = runner_start(&engine.runner);
    if (!error)
        error = run_session(&engine);
    knobs_close(&engine.knobs);
    *signal = engine.runner.supervisor.interrupted_by;
    runner_stop(&engine.runner);
    texts_free(&engine.texts);
    return error;
}
