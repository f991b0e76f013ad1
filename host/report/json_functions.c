#include "report/report.h"

static void write_error(struct json_writer *json, const char *key, uint64_t part, uint64_t whole)
{
    json_write_rounded(json, key, round(1e6 * profile_error(part, whole)) / 1e6);
}

/* Sums of many periods end in noise. */
static void write_seconds(struct json_writer *json, const char *key, double seconds)
{
    json_write_double(json, key, round(1e6 * seconds) / 1e6);
}

static void write_shares(struct json_writer *json, const char *key,
                         const struct profile_shares *shares)
{
    json_begin_array(json, key);
    array_for_each (share, shares) {
        json_begin_object(json, NULL);
        json_write_text(json, "name", share->name);
        json_write_integer(json, "samples", share->samples);
        write_seconds(json, "seconds", share->seconds);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_counts(struct json_writer *json, const char *key, const struct summary *summary,
                         const struct profile_cost *cost)
{
    json_begin_object(json, key);
    for (size_t i = 0; cost->counts && i < summary->profile.counters.count; i++) {
        size_t metric = summary->profile.counters.items[i].metric;
        if (cost->counts[i] != 0)
            json_write_rounded(json, summary->metrics.items[metric].definition.name,
                               cost->counts[i]);
    }
    json_end_object(json);
}

static void write_waiting(struct json_writer *json, const struct profile *profile)
{
    json_begin_array(json, "mpi");
    array_for_each (rank, &profile->ranks) {
        json_begin_object(json, NULL);
        json_write_known(json, "rank", rank->rank);
        json_write_known(json, "pid", rank->pid);
        json_write_integer(json, "samples", rank->samples);
        write_seconds(json, "seconds", rank->seconds);
        write_seconds(json, "mpi_seconds", rank->mpi_seconds);
        write_shares(json, "calls", &rank->calls);
        json_end_object(json);
    }
    json_end_array(json);
    json_begin_array(json, "openmp");
    array_for_each (thread, &profile->threads) {
        json_begin_object(json, NULL);
        json_write_known(json, "rank", thread->rank);
        json_write_known(json, "pid", thread->pid);
        json_write_known(json, "tid", thread->tid);
        write_seconds(json, "seconds", thread->seconds);
        write_seconds(json, "barrier_seconds", thread->barrier_seconds);
        write_seconds(json, "asleep_seconds", thread->asleep_seconds);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_stacks(struct json_writer *json, const struct summary *summary)
{
    const struct profile *profile = &summary->profile;
    if (!json_begin_object_if(json, "stacks", profile->sampled))
        return;
    json_write_integer(json, "samples", profile->all.samples);
    json_write_double(
        json, "whole",
        profile_share(profile, profile->all.samples - profile->cut - profile->without_stack));
    json_write_integer(json, "cut", profile->cut);
    json_write_integer(json, "without_stack", profile->without_stack);
    json_write_integer(json, "lost", profile->lost);
    json_write_double(json, "period_seconds", profile->period_seconds);
    write_seconds(json, "seconds", profile->all.seconds);
    write_seconds(json, "unsampled_seconds", profile->unsampled_seconds);
    json_write_bool(json, "user_only", profile->user_only);
    json_write_double(json, "joules", profile->all.joules);
    json_write_double(json, "idle_joules", profile->idle.joules);
    json_write_text(json, "estimate",
                    profile->has_energy || profile->counters.count
                        ? "each interval's joules and counts are divided among its samples"
                        : NULL);
    const char *partial = profile->has_energy ? summary->energy.quality.partial : NULL;
    if (profile->region_is_partial)
        partial = "some calls of the region are not in the timeline";
    json_write_text(json, "partial", partial);
    if (!profile->is_narrowed)
        write_counts(json, "idle_metrics", summary, &profile->idle);
    json_begin_array(json, "bursty_metrics");
    array_for_each (counter, &profile->counters)
        if (!profile_counter_is_spread(counter))
            json_write_text(json, NULL, summary->metrics.items[counter->metric].definition.name);
    json_end_array(json);
    write_shares(json, "modules", &profile->modules);
    if (profile->options.function) {
        write_shares(json, "callees", &profile->callees);
        write_shares(json, "lines", &profile->lines);
    }
    write_waiting(json, profile);
    json_end_object(json);
}

static void write_function(struct json_writer *json, const struct summary *summary,
                           const struct profile_function *function)
{
    const struct profile *profile = &summary->profile;
    json_begin_object(json, NULL);
    json_write_text(json, "name", function->name);
    json_write_nonempty(json, "module", function->module);
    json_write_nonempty(json, "file", function->file);
    json_write_known(json, "line", function->line ? (int64_t)function->line : -1);
    write_seconds(json, "self_seconds", function->self.seconds);
    write_seconds(json, "seconds", function->total.seconds);
    json_write_double(json, "self_share", profile_share(profile, function->self.samples));
    write_error(json, "self_share_error", function->self.samples, profile->all.samples);
    json_write_double(json, "share", profile_share(profile, function->total.samples));
    write_error(json, "share_error", function->total.samples, profile->all.samples);
    json_write_integer(json, "self_samples", function->self.samples);
    json_write_integer(json, "samples", function->total.samples);
    json_write_double(json, "self_joules", function->self.joules);
    json_write_double(json, "joules", function->total.joules);
    write_counts(json, "self_metrics", summary, &function->self);
    write_counts(json, "metrics", summary, &function->total);
    write_shares(json, "callers", &function->callers);
    json_end_object(json);
}

void json_functions(struct json_writer *json, const struct summary *summary)
{
    write_stacks(json, summary);
    json_begin_array(json, "functions");
    array_for_each (function, &summary->profile.functions)
        write_function(json, summary, *function);
    json_end_array(json);
}
