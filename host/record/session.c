#include "record/session.h"

#include <stdlib.h>
#include <string.h>

#include "model/facts.h"

void session_add_source(struct session *session, struct source *source)
{
    *array_push(&session->sources) = source;
}

void session_run_inside(struct session *session, const char *name, const char *library,
                        const char *token)
{
    session->has_unnamed_metrics = true;
    array_for_each (request, &session->inside) {
        if (strcmp(request->name, name) == 0) {
            strings_add(&request->tokens, token);
            return;
        }
    }
    struct plugin_request *request = array_push(&session->inside);
    *request = (struct plugin_request){.name = xstrdup(name), .library = xstrdup(library)};
    strings_add(&request->tokens, token);
}

void session_setenv(struct session *session, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *variable = xvasprintf(format, arguments);
    va_end(arguments);
    strings_add(&session->environment, variable);
}

bool session_is_node(const struct session *session)
{
    return session->options->job_hooks && session->options->job_hooks->is_node;
}

bool session_covers(const struct session *session, enum scope scope)
{
    const struct job_hooks *job = session->options->job_hooks;
    if (!job)
        return true;
    if (scope == SCOPE_RUN && session->target.kind == METRIHOST_TARGET_SYSTEM)
        scope = SCOPE_HOST;
    if (scope == SCOPE_HOST || session_is_node(session))
        return scope == SCOPE_HOST && session_is_node(session);
    return scope != SCOPE_ONCE || job->is_first_rank;
}

bool session_spans_nodes(const struct session *session)
{
    return session->options->job_hooks && session->options->job_hooks->spans_nodes;
}

void session_start_schedule(const struct session *session, struct schedule *schedule,
                            uint64_t start)
{
    schedule->is_given = session->options->is_interval_given;
    schedule->spans_nodes = session_spans_nodes(session);
    schedule->start = start;
}

void session_record_ticks(struct session *session, const struct schedule *schedule)
{
    if (session->ticks_recorded || schedule->period_ns != session->options->interval_ns)
        return;
    channel_number_fact(&session->channel, FACT_TICKS, schedule->ticks);
    channel_number_fact(&session->channel, FACT_MISSED_TICKS, schedule->missed_ticks);
    if (schedule->longest_period_ns > schedule->period_ns)
        channel_number_fact(&session->channel, FACT_LONGEST_INTERVAL_NS,
                            schedule->longest_period_ns);
    session->ticks_recorded = true;
}

/* Whoever sent the signal wants an end soon; but a whole run's samples are worth the wait. */
uint64_t session_final_timeout(const struct session *session, bool holds_samples)
{
    const uint64_t hurried = 3 * NS_PER_S;
    uint64_t timeout = session->options->plugin_timeout_ns;
    if (!session->is_hurried || holds_samples)
        return timeout;
    return timeout && timeout < hurried ? timeout : hurried;
}

size_t session_ring_capacity(uint64_t period_ns, size_t metric_count)
{
    enum { LARGEST = 32 * 1024 * 1024 };
    uint64_t ticks = (JOURNAL_LONGEST_DRAIN_PERIOD_NS + 2 * JOURNAL_DRAIN_PERIOD_NS) / period_ns;
    size_t needed = ticks * (sizeof(struct record_timed) + metric_count * (sizeof(uint64_t) + 1));
    size_t capacity = CHANNEL_MIN_CAPACITY;
    while (capacity < needed && capacity < LARGEST)
        capacity *= 2;
    return capacity;
}
