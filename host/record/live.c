/* The source that decodes the journal as it is written, to show current values during a run. */
#include <pthread.h>

#include "record/session.h"
#include "trace/convert/decoder.h"

#define SHOW_EVERY_NS NS_PER_S

struct timed_value {
    double value;
    uint64_t time; /* 0 if there is none */
};

struct live_metric {
    const struct recorded_column *column; /* that had its latest value */
    struct timed_value latest;            /* for a relative metric, the sum so far */
    struct timed_value shown;
};

struct live {
    struct source source;
    struct session *session;
    pthread_mutex_t lock; /* any thread may drain the journal */
    struct recording recording;
    struct decoder decoder;
    ARRAY(struct live_metric) metrics; /* by the metric's index */
    uint64_t start, next_show;
};

static int follow_sample(void *context, const struct recorded_stream *stream,
                         const struct record_timed *sample)
{
    struct live *live = context;
    for (size_t i = 0; stream->scope != SCOPE_THREAD && i < stream->column_count; i++) {
        const struct metric *metric = stream->columns[i].metric;
        struct live_metric *state = array_at(&live->metrics, metric->index);
        uint8_t flags = sample_flags(sample, stream->column_count, i);
        if (flags & METRIHOST_VALUE_MISSING || sample->time < state->latest.time)
            continue;
        double value = value_as_double(metric->type, sample_values(sample)[i]);
        if (metric->mode == MODE_RELATIVE)
            value += state->latest.value;
        state->column = &stream->columns[i];
        state->latest = (struct timed_value){value, sample->time};
        if (!state->shown.time || flags & METRIHOST_VALUE_RESTART)
            state->shown = state->latest;
    }
    return 0;
}

static void follow_block(void *context, const struct journal_block *block)
{
    struct live *live = context;
    if (block->producer & JOURNAL_GUEST)
        return;
    pthread_mutex_lock(&live->lock);
    decoder_take_block(&live->decoder, block);
    pthread_mutex_unlock(&live->lock);
}

/* A level as it is; a count as its rate since it was last shown. NaN if there is nothing new. */
static struct live_value current_value(struct live_metric *state)
{
    const struct metric *metric = state->column->metric;
    struct quality quality = column_quality(state->column);
    bool is_rate = metric->mode != MODE_ABSOLUTE;
    double seconds = (double)(state->latest.time - state->shown.time) / NS_PER_S;
    double value = state->latest.value;
    if (is_rate)
        value = seconds ? (value - state->shown.value) / seconds : NAN;
    state->shown = state->latest;
    return (struct live_value){
        .name = metric->stored_name,
        .unit = metric->unit,
        .value = quality.invalid ? NAN : metric_scale(metric, value),
        .is_rate = is_rate,
        .is_estimate = quality.estimate,
    };
}

static void run(struct source *source, uint64_t start)
{
    struct live *live = (struct live *)source;
    live->start = start;
    live->next_show = start + SHOW_EVERY_NS;
}

static void attend(struct source *source)
{
    struct live *live = (struct live *)source;
    uint64_t now = clock_now();
    if (now < live->next_show)
        return;
    live->next_show = now + SHOW_EVERY_NS - JOURNAL_DRAIN_PERIOD_NS / 2;
    journal_collect(live->session->journal);

    ARRAY(struct live_value) values = {0};
    pthread_mutex_lock(&live->lock);
    array_for_each (metric, &live->metrics)
        if (metric->latest.time)
            *array_push(&values) = current_value(metric);
    pthread_mutex_unlock(&live->lock);
    live->session->options->live((double)(now - live->start) / NS_PER_S, values.items,
                                 values.count);
    free(values.items);
}

static void free_live(struct source *source)
{
    struct live *live = (struct live *)source;
    journal_observe(live->session->journal, NULL, NULL);
    decoder_end(&live->decoder);
    recording_free(&live->recording);
    free(live->metrics.items);
    free(live);
}

void live_prepare(struct session *session)
{
    static const struct source_methods methods = {.run = run, .attend = attend, .free = free_live};
    struct live *live = xcalloc(1, sizeof *live);
    *live = (struct live){
        .source = {&methods, -1},
        .session = session,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .recording = recording_in(-1),
        .decoder = {.recording = &live->recording, .keep = follow_sample, .context = live},
    };
    journal_observe(session->journal, follow_block, live);
    session_add_source(session, &live->source);
}
