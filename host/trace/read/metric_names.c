/* Which metrics of several runs are one, and names that tell the others apart. */
#include "trace/read/reader_internal.h"

bool metric_origins_agree(const struct metric_origin *a, const struct metric_origin *b)
{
    if (!a->source || !b->source)
        return true;
    /* Joules add up over nodes, whoever measured them. */
    if (a->is_energy || b->is_energy)
        return a->is_energy == b->is_energy;
    return a->is_node == b->is_node && quirks_sources_agree(a->source, b->source);
}

static bool is_level(const struct metric *metric)
{
    return metric->mode == MODE_ABSOLUTE;
}

static bool are_alike(const struct metric *a, const struct metric *b)
{
    return strcmp(a->unit, b->unit) == 0 && is_level(a) == is_level(b) &&
           metric_origins_agree(&a->origin, &b->origin);
}

/* Energy has the first claim to a name, and then the ranks, whose formulas and regions use it. */
static int by_name_and_claim(const void *left, const void *right)
{
    const struct metric *a = *(struct metric *const *)left;
    const struct metric *b = *(struct metric *const *)right;
    int order = strcmp(a->stored_name, b->stored_name);
    if (order == 0)
        order = b->origin.is_energy - a->origin.is_energy;
    if (order == 0)
        order = a->origin.is_node - b->origin.is_node;
    if (order == 0)
        order = strcmp(or_empty(a->origin.source), or_empty(b->origin.source));
    if (order == 0)
        order = strcmp(a->unit, b->unit);
    return order ? order : is_level(a) - is_level(b);
}

/* Another run may have had the same clash, and have stored this very metric under the new name. */
static bool is_free(const struct trace *trace, const char *name, const struct metric *wanting)
{
    array_for_each (metric, &trace->metrics)
        if (strcmp((*metric)->name, name) == 0 && !are_alike(*metric, wanting))
            return false;
    return true;
}

static const char *new_name(const struct trace *trace, const struct metric *metric)
{
    struct texts **texts = &trace->reader->texts;
    const char *source = or_empty(metric->origin.source);
    const char *stem =
        texts_format(texts, "%s%s%s", source, *source ? ":" : "", metric->stored_name);
    const char *name = stem;
    for (int number = 2; !is_free(trace, name, metric); number++)
        name = texts_format(texts, "%s#%d", stem, number);
    return name;
}

void metric_names_assign(struct trace *trace)
{
    size_t count = trace->metrics.count;
    AUTO_FREE struct metric **sorted = xcalloc(count, sizeof *sorted);
    for (size_t i = 0; i < count; i++)
        sorted[i] = trace->metrics.items[i];
    qsort(sorted, count, sizeof *sorted, by_name_and_claim);
    for (size_t first = 0, i = 1; i < count; i++) {
        if (strcmp(sorted[i]->stored_name, sorted[first]->stored_name) != 0) {
            first = i;
            continue;
        }
        size_t twin = first;
        while (twin < i && !are_alike(sorted[twin], sorted[i]))
            twin++;
        sorted[i]->name = twin < i ? sorted[twin]->name : new_name(trace, sorted[i]);
    }
}
