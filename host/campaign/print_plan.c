#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "base/screen.h"
#include "campaign/plan.h"
#include "campaign/print.h"
#include "campaign/template.h"

enum { BLOCKS_SHOWN = 3 };

#define say(screen, ...) screen_paragraph(screen, STYLE_PLAIN, "", __VA_ARGS__)

static char *describe_knobs(const struct configuration *configuration)
{
    CLEANUP(strings_free) struct strings parts = {0};
    array_for_each (name, &configuration->knobs)
        strings_format(&parts, "%s %s", *name, facts_text(&configuration->parameters, *name));
    return strings_join(&parts, ", ");
}

static void write_planned(const struct screen *screen, const struct plan *plan, size_t index)
{
    const struct configuration *configuration = &plan->configurations.items[index];
    char **word = configuration->words.items;
    bool is_script = configuration->words.count == 3 && strcmp(word[0], "/bin/sh") == 0 &&
                     strcmp(word[1], "-c") == 0;
    AUTO_FREE char *words = template_quote(&configuration->words);
    AUTO_FREE char *environment = template_quote(&configuration->environment);
    AUTO_FREE char *machine = describe_knobs(configuration);
    AUTO_FREE char *port = xasprintf("on port %u of localhost", configuration->port);
    const char *baseline = plan->configurations.items[configuration->baseline].name;
    const char *details[][2] = {
        {"   runs         ", is_script ? NULL : words},
        {"   /bin/sh runs ", is_script ? word[2] : NULL},
        {"   environment  ", *environment ? environment : NULL},
        {"   launcher     ", configuration->launcher},
        {"   machine      ", *machine ? machine : NULL},
        {"   server       ", configuration->server},
        {"   ready        ", configuration->port ? port : configuration->ready},
        {"   prepare      ", configuration->prepare},
        {"   cleanup      ", configuration->cleanup},
        {"   against      ", configuration->baseline == index ? NULL : baseline},
    };
    screen_paragraph(screen, STYLE_BOLD, "", "%zu. %s", index + 1, configuration->name);
    for (size_t i = 0; i < COUNT_OF(details); i++)
        if (details[i][1])
            screen_paragraph(screen, STYLE_DIM, details[i][0], "%s", details[i][1]);
}

static void write_order(const struct screen *screen, const struct plan *plan)
{
    if (!plan->seed_given) {
        say(screen, "The order is drawn at the start; give a seed to fix it.");
        return;
    }
    size_t count = plan->stages.items->members.count, blocks = plan->stages.items->blocks;
    struct order order = {.plan = plan};
    CLEANUP(strings_free) struct strings numbers = {0};
    for (size_t run = 0; run < MIN(blocks, BLOCKS_SHOWN) * count; run++) {
        strings_format(&numbers, "%s%zu", run && run % count == 0 ? "| " : "",
                       order_configuration(&order, run) + 1);
    }
    AUTO_FREE char *joined = strings_join(&numbers, " ");
    say(screen, "Order, with seed %" PRIu64 ": %s%s", plan->seed, joined,
        plan_total_runs(plan) > numbers.count ? " | ..." : "");
}

void campaign_write_plan(FILE *out, const struct plan *plan, const char *folder)
{
    struct screen screen = screen_for(out);
    size_t count = plan->configurations.count, warmups = count * plan->warmup;
    for (size_t i = 0; i < count; i++)
        write_planned(&screen, plan, i);
    fputc('\n', out);
    if (plan_total_runs(plan) > plan->runs * count)
        say(&screen,
            "%zu runs, so that each of %zu configurations shares %" PRIu64
            " blocks with its baseline.",
            plan_total_runs(plan), count, plan->runs);
    else
        say(&screen, "%zu run%s: %" PRIu64 " of each of %zu configuration%s, after %zu warm-up%s.",
            plan_total_runs(plan), text_plural(plan_total_runs(plan)), plan->runs, count,
            text_plural(count), warmups, text_plural(warmups));
    if (plan->setup)
        say(&screen, "Setup: %s", plan->setup);
    if (plan->teardown)
        say(&screen, "Teardown: %s", plan->teardown);
    if (plan->warmup_ns)
        say(&screen, "Warm-ups go on for %gs.", (double)plan->warmup_ns / 1e9);
    if (plan->quiet_cpus)
        say(&screen, "Each run waits until others use %g%% of a CPU or less.",
            100 * plan->quiet_cpus);
    if (plan->cool_celsius)
        say(&screen, "Each run waits until the processor is at %g C or less.", plan->cool_celsius);
    double cooldown = (double)plan->cooldown_ns / 1e9;
    if (cooldown > 0)
        say(&screen, "Cool-down: %gs before each, %s in all.", cooldown,
            words_duration(cooldown * (double)(plan_total_runs(plan) + warmups)).text);
    if (plan->timeout_ns)
        say(&screen, "Time-out: %gs.", (double)plan->timeout_ns / 1e9);
    if (plan->region)
        say(&screen, "Region: %s", plan->region);
    array_for_each (region, &plan->regions)
        say(&screen, "Region: %s", *region);
    const struct strings *chosen[] = {&plan->events, &plan->sets,     &plan->plugins,
                                      &plan->meters, &plan->captures, &plan->derive};
    for (size_t i = 0; i < COUNT_OF(chosen); i++)
        array_for_each (text, chosen[i])
            say(&screen, "Measures: %s", *text);
    array_for_each (list, &plan->energy_from)
        say(&screen, "Energy from: %s", *list);
    say(&screen, "Samples every %gs; idle power is taken for %gs at a time.",
        (double)plan->interval_ns / 1e9, (double)plan->idle_ns / 1e9);
    write_order(&screen, plan);
    say(&screen, "Folder: %s", folder);
}
