#include "analysis/summary_builder.h"

#include "common/clock.h"

const char *builder_keep(struct summary_builder *builder, const char *text)
{
    return texts_keep(&builder->summary->texts, text);
}

void builder_problem(struct summary_builder *builder, enum metrihost_severity severity,
                     const char *source, const char *text, const char *at)
{
    struct problem added = {severity, builder_keep(builder, source), builder_keep(builder, text),
                            at};
    if (severity == METRIHOST_LOSS)
        builder->summary->complete = false;
    array_for_each (known, &builder->summary->problems)
        if (known->text == added.text && known->source == added.source &&
            known->severity == added.severity) {
            known->repeats += at != known->at;
            return;
        }
    *array_push(&builder->summary->problems) = added;
}

double part_seconds(const struct summary_builder *builder, const struct part *part)
{
    const struct span *span = &builder->span;
    return (double)(span_cut(span, part->ended) - span_cut(span, part->started)) / NS_PER_S;
}

void builder_progress(const struct summary_builder *builder, double of_totals, double of_regions)
{
    double first = builder->trace->regions.count ? 1.0 / 3 : 1;
    const struct trace_progress *progress = &builder->options->progress;
    if (progress->report)
        progress->report(progress->context, first * of_totals + (1 - first) * fmin(of_regions, 1));
}
