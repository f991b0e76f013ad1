/* The passes over the stack samples: a host at a time, since its ranks share its energy. */
#include "analysis/profile/profile_builder.h"

#include <errno.h>
#include <inttypes.h>

#include "base/quantity.h"
#include "common/clock.h"
#include "common/fail.h"
#include "model/roles.h"
#include "model/stacks.h"

int profile_choose(struct profile_options *options, bool is_rank, const char *text)
{
    uint64_t number;
    int error = parse_count(text, 0, INT32_MAX, &number);
    if (error)
        return fail_context(error, is_rank ? "--rank" : "--pid");
    if (is_rank) {
        options->has_rank = true;
        options->rank = (int64_t)number;
    } else {
        options->has_pid = true;
        options->pid = (int64_t)number;
    }
    return 0;
}

static struct profiled_thread *thread_of(struct profile_builder *builder,
                                         const struct trace_sampled_thread *sampled)
{
    struct profiled_thread **slot = array_at(&builder->threads, sampled->index);
    if (*slot)
        return *slot;
    struct profiled_thread *thread = *slot = xcalloc(1, sizeof *thread);
    thread->thread = sampled;
    thread->rank = builder->part->rank;
    if (sampled->location && sampled->location->process->mpi_rank >= 0)
        thread->rank = sampled->location->process->mpi_rank;
    const struct profile_options *options = &builder->profile->options;
    thread->is_chosen = (!options->has_pid || options->pid == sampled->pid) &&
                        (!options->has_rank || options->rank == thread->rank);
    /* Staggered, so that threads with a few samples each are thinned out fairly. */
    thread->unweighed_ns = thread->uncounted_ns =
        (uint64_t)(fmod((double)sampled->index * M_SQRT1_2, 1) * (double)builder->period_ns);
    charging_add_thread(builder, thread);
    return thread;
}

/* Shares need samples of one weight, so closer ones are thinned out to the longest period. */
static bool thin_out(const struct profile_builder *builder, uint64_t *left_out_ns,
                     struct trace_stack *stack)
{
    if (!stack->period_ns)
        return true;
    *left_out_ns += stack->period_ns;
    if (*left_out_ns < builder->period_ns)
        return false;
    *left_out_ns -= builder->period_ns;
    stack->period_ns = builder->period_ns;
    return true;
}

static int weigh_sample(void *context, const struct trace_stack *stored)
{
    struct profile_builder *builder = context;
    struct profiled_thread *thread = thread_of(builder, stored->thread);
    struct trace_stack stack = *stored;
    if (thin_out(builder, &thread->unweighed_ns, &stack) &&
        span_holds(&builder->summary->span, stack.time))
        charging_weigh(thread, &stack);
    return 0;
}

static bool is_in_region(const struct profile_builder *builder, struct profiled_thread *thread,
                         uint64_t time)
{
    if (!thread->knows_regions)
        region_ranges_add_thread(builder, thread);
    thread->knows_regions = true;
    return !builder->summary->options->region || region_ranges_hold(thread, time);
}

static int count_sample(void *context, const struct trace_stack *stored)
{
    struct profile_builder *builder = context;
    struct profiled_thread *thread = thread_of(builder, stored->thread);
    struct trace_stack sample = *stored, *stack = &sample;
    if (!thin_out(builder, &thread->uncounted_ns, stack) || !thread->is_chosen ||
        !span_holds(&builder->summary->span, stack->time) ||
        !is_in_region(builder, thread, stack->time))
        return 0;
    struct tree_node *node = tree_node_of(builder, stack);
    double seconds = stack->period_ns ? (double)stack->period_ns / NS_PER_S : NAN;
    node->public.self.samples++;
    node->public.self.seconds += seconds;
    double joules_before = node->public.self.joules;
    charging_charge(builder, thread, stack, &node->public.self);
    if (builder->profile->options.breakdown)
        breakdown_count(builder, thread, node, stack->time,
                        &(struct profile_cost){.seconds = seconds,
                                               .joules = node->public.self.joules - joules_before});
    waiting_count(builder, thread, &node->meaning, stack->time, seconds);
    return 0;
}

static bool may_have_stacks(void *context, const struct trace_location *location)
{
    const struct profile_builder *builder = context;
    return location->is_thread && (!location->process || builder->summary->summary->foreign);
}

static int read_stacks(struct profile_builder *builder, const struct part *part,
                       int (*take)(void *context, const struct trace_stack *stack))
{
    builder->part = part;
    struct trace_visitor visitor = {.context = builder, .wants = may_have_stacks, .stack = take};
    return trace_read_some(builder->summary->trace, part->locations.items, part->locations.count,
                           &visitor);
}

static int count_part(struct profile_builder *builder, const struct part *part)
{
    struct profile *profile = builder->profile;
    if (profile->options.has_rank && part->rank >= 0 && part->rank != profile->options.rank)
        return 0;
    const struct facts *facts = &builder->summary->trace->runs.items[part->run]->facts;
    profile->lost += (uint64_t)facts_number(facts, FACT_STACKS_LOST, 0);
    profile->user_only |= facts_number(facts, FACT_STACKS_USER_ONLY, 0) == 1;
    profile->rebound |= facts_number(facts, FACT_STACKS_REBOUND, 0) == 1;
    builder->part = part;
    bool needs_regions = builder->summary->options->region || profile->options.breakdown;
    int error = needs_regions ? region_ranges_read(builder) : 0;
    if (!error)
        error = read_stacks(builder, part, count_sample);
    region_ranges_drop(builder);
    return error;
}

static int count_host(struct profile_builder *builder, const struct part_list *host)
{
    int error = charging_read(builder, host);
    for (size_t i = 0; i < host->count && builder->counters.count && !error; i++)
        error = read_stacks(builder, host->items[i], weigh_sample);
    charging_settle(builder);
    for (size_t i = 0; i < host->count && !error; i++)
        error = count_part(builder, host->items[i]);
    charging_drop(builder);
    return error;
}

static double find_unsampled(const struct summary *summary)
{
    const struct metric_summary *cpu = summary_role(summary, ROLE_CPU_TIME);
    if (!cpu || cpu->scope > SCOPE_RUN || isnan(cpu->figures.total))
        return NAN;
    return fmax(0, cpu->figures.total - summary->profile.all.seconds);
}

static void finish(struct profile_builder *builder)
{
    struct profile *profile = builder->profile;
    const struct summary *summary = builder->summary->summary;
    profile->has_energy &= builder->has_charged_energy || !builder->nodes;
    tree_finish(builder);
    waiting_finish(builder);
    breakdown_finish(builder);
    profile->period_seconds = builder->period_ns ? (double)builder->period_ns / NS_PER_S : NAN;
    profile->is_narrowed = profile->options.has_pid || profile->options.has_rank || summary->region;
    profile->unsampled_seconds = profile->is_narrowed ? NAN : find_unsampled(summary);
    if (!profile->has_energy)
        profile->all.joules = profile->interval_seconds = NAN;
    if (!profile->has_energy || profile->is_narrowed)
        profile->idle.joules = NAN;
    array_for_each (thread, &builder->threads) {
        if (!*thread)
            continue;
        free((*thread)->counters.items);
        free((*thread)->regions.items);
        free((*thread)->mpi_calls.items);
        free((*thread)->bins);
        free(*thread);
    }
    free(builder->threads.items);
}

static int check_function(const struct summary *summary, const char *name)
{
    CLEANUP(strings_free) struct strings names = {0};
    array_for_each (function, &summary->profile.functions) {
        if ((*function)->name == name)
            return 0;
        strings_add(&names, (*function)->name);
    }
    const char *meant = text_suggest(name, &names);
    if (meant)
        return fail(ENOENT, "no sample has a function '%s'; did you mean '%s'?", name, meant);
    return fail(ENOENT, "no sample has a function '%s'. `metrihost report %s --json` lists them",
                name, summary->path);
}

static int check_choice(const struct summary *summary)
{
    const struct profile *profile = &summary->profile;
    const struct profile_options *options = &profile->options;
    if (!profile_is_asked_for(options))
        return 0;
    if (!profile->sampled)
        return fail(ENOENT, "%s has no call stacks; record with --stacks", summary->path);
    if (options->has_pid && profile->all.samples == 0)
        return fail(ENOENT, "no stack sample is of process %" PRId64 "; check --pid", options->pid);
    if (options->has_rank && profile->all.samples == 0)
        return fail(ENOENT, "no stack sample is of rank %" PRId64 "; --rank is for a job's folder",
                    options->rank);
    return options->function ? check_function(summary, options->function) : 0;
}

int profile_read(struct summary_builder *summary)
{
    struct profile *profile = &summary->summary->profile;
    struct profile_builder builder = {
        .summary = summary, .profile = profile, .period_ns = summary->trace->stack_period_ns};
    if (!builder.period_ns)
        builder.period_ns =
            (uint64_t)facts_number(&summary->summary->facts, FACT_STACKS_PERIOD_NS, 0);
    profile->options = summary->options->profile;
    profile->options.function = builder_keep(summary, profile->options.function);
    profile->options.by_line |= profile->options.function != NULL;
    profile->sampled = builder.period_ns || summary->trace->contexts.count;
    int error = 0;
    if (profile->sampled) {
        charging_choose(&builder);
        tree_start(&builder);
        for (size_t i = 0; i < summary->hosts.count && !error; i++)
            error = count_host(&builder, &summary->hosts.items[i]);
        finish(&builder);
    }
    return error ? error : check_choice(summary->summary);
}

void profile_free(struct profile *profile)
{
    array_for_each (node, &profile->nodes) {
        free((*node)->self.counts);
        free((*node)->total.counts);
        free(*node);
    }
    array_for_each (function, &profile->functions) {
        free((*function)->self.counts);
        free((*function)->total.counts);
        free((*function)->callers.items);
        free(*function);
    }
    array_for_each (rank, &profile->ranks)
        free(rank->calls.items);
    breakdown_free(&profile->breakdown);
    free(profile->all.counts);
    free(profile->in_mpi.counts);
    free(profile->idle.counts);
    free(profile->counters.items);
    free(profile->nodes.items);
    free(profile->functions.items);
    free(profile->modules.items);
    free(profile->callees.items);
    free(profile->lines.items);
    free(profile->ranks.items);
    free(profile->threads.items);
}
