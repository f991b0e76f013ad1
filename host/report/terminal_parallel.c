/* The sections on threads, processes, nodes and ranks. */
#include <inttypes.h>

#include "report/sheet.h"

enum { BRIEF_THREADS = 5, FULL_THREADS = 20, THREAD_METRICS = 6, BRIEF_NODES = 8, FULL_NODES = 64 };

/* The one that they are ranked by, and then the first others that they have. */
static size_t choose_columns(const struct summary *summary, const struct thread_summary *threads,
                             size_t count, size_t *columns)
{
    size_t chosen = 0;
    if (summary->busy_metric >= 0)
        columns[chosen++] = (size_t)summary->busy_metric;
    for (size_t metric = 0; metric < summary->metrics.count && chosen < THREAD_METRICS; metric++)
        for (size_t i = 0; i < count && (ptrdiff_t)metric != summary->busy_metric; i++)
            if (summary_thread_metric(&threads[i], metric)) {
                columns[chosen++] = metric;
                break;
            }
    return chosen;
}

static void add_thread(struct sheet *sheet, const struct thread_summary *thread, bool is_process)
{
    int64_t id = is_process ? thread->pid : thread->tid;
    struct table *table = &sheet->table;
    if (id < 0)
        table_add_row(table, "%s%s%s", thread->name, is_process ? "" : " of ",
                      is_process ? "" : thread->process);
    else if (thread->rank >= 0)
        table_add_row(table, "%s (%" PRId64 ", rank %" PRId64 ")", thread->name, id, thread->rank);
    else
        table_add_row(table, "%s (%" PRId64 ")", thread->name, id);
}

static void print_busiest(struct sheet *sheet, const struct thread_summary *threads, size_t count,
                          bool are_processes)
{
    const struct summary *summary = sheet->summary;
    /* Those that only mark regions have no figures, and come last. */
    while (count && threads[count - 1].metrics.count == 0)
        count--;
    size_t most = sheet->full ? FULL_THREADS : BRIEF_THREADS, shown = count < most ? count : most;
    size_t columns[THREAD_METRICS];
    size_t column_count = choose_columns(summary, threads, shown, columns);
    if (count < 2 || column_count == 0 || threads[0].metrics.count == 0)
        return;
    const char *titles[THREAD_METRICS + 1] = {0};
    for (size_t i = 0; i < column_count; i++)
        titles[i] = summary->metrics.items[columns[i]].definition.name;
    table_add_heading(&sheet->table, are_processes ? "Busiest processes" : "Busiest threads",
                      titles);
    for (const struct thread_summary *thread = threads; thread < threads + shown; thread++) {
        add_thread(sheet, thread, are_processes);
        for (size_t i = 0; i < column_count; i++) {
            const struct thread_metric *entry = summary_thread_metric(thread, columns[i]);
            if (entry)
                sheet_figure(sheet, STYLE_PLAIN,
                             sheet_value(&summary->metrics.items[columns[i]], &entry->figures),
                             &entry->figures.quality);
            else
                table_add_text(&sheet->table, STYLE_PLAIN, "-");
        }
    }
    table_print(&sheet->table, &sheet->screen);
    sheet_more(sheet, count, shown);
    sheet_flush(sheet);
}

void sheet_threads(struct sheet *sheet)
{
    const struct summary *summary = sheet->summary;
    print_busiest(sheet, summary->threads.items, summary->threads.count, false);
    bool adds_nothing = summary->processes.count == summary->threads.count;
    if (summary->threads.count == 0 || (sheet->full && !adds_nothing))
        print_busiest(sheet, summary->processes.items, summary->processes.count, true);
}

void sheet_spread(struct sheet *sheet, const struct spread *spread, const char *unit)
{
    sheet_plain(sheet, quantity_of(spread->mean, unit));
    sheet_plain(sheet, quantity_of(spread->min, unit));
    sheet_plain(sheet, quantity_of(spread->max, unit));
    table_add_text(&sheet->table, STYLE_DIM, spread->min_at);
    table_add_text(&sheet->table, STYLE_DIM, spread->max_at);
    sheet_plain(sheet, quantity_of(spread->deviation, unit));
}

static void print_nodes(struct sheet *sheet)
{
    const struct job_summary *job = &sheet->summary->job;
    size_t count = job->nodes.count, most = sheet->full ? FULL_NODES : BRIEF_NODES;
    /* If not all fit, those with no figure come first, as they need a look; then the hungriest. */
    AUTO_FREE double *joules = xcalloc(count, sizeof *joules);
    for (size_t i = 0; count > most && i < count; i++)
        joules[i] = isnan(job->nodes.items[i].joules) ? INFINITY : job->nodes.items[i].joules;
    AUTO_FREE size_t *order = order_by_weight(joules, count);
    bool has_energy = sheet->summary->energy.measured;
    table_add_heading(&sheet->table, count > most && has_energy ? "Hungriest nodes" : "Nodes",
                      has_energy ? TITLES("energy", "mean", "ranks", "memory")
                                 : TITLES("ranks", "memory"));
    for (size_t i = 0; i < count && i < most; i++) {
        const struct node_summary *node = &job->nodes.items[order[i]];
        table_add_row(&sheet->table, "%s", node->host);
        if (has_energy) {
            sheet_figure(sheet, STYLE_PLAIN, quantity_of(node->joules, "J"), &node->quality);
            sheet_plain(sheet, quantity_of(node->mean_watts, "W"));
        }
        sheet_plain(sheet, sheet_count(node->ranks));
        sheet_plain(sheet, quantity_of(node->peak_bytes, "B"));
    }
    table_print(&sheet->table, &sheet->screen);
    sheet_more(sheet, count, most);
    if (job->joules.count > 1 && !isnan(job->imbalance))
        screen_paragraph(&sheet->screen, STYLE_PLAIN, "",
                         "Imbalance: %s used %s more than the mean", job->joules.max_at,
                         quantity_percent(100 * job->imbalance).text);
    sheet_flush(sheet);
}

static void add_spreads(struct sheet *sheet, bool of_nodes)
{
    array_for_each (metric, &sheet->summary->metrics) {
        if (metric->spread.count < 2 || (metric->scope >= SCOPE_HOST) != of_nodes)
            continue;
        if (of_nodes)
            sheet_heading_once(sheet, "Over nodes", SPREAD_TITLES);
        table_add_row(&sheet->table, "%s", metric->definition.name);
        sheet_spread(sheet, &metric->spread, metric->definition.unit);
    }
}

void sheet_job(struct sheet *sheet)
{
    const struct job_summary *job = &sheet->summary->job;
    if (job->ranks == 0)
        return;
    bool has_memory = job->nodes.count && !isnan(job->nodes.items[0].peak_bytes);
    if (sheet->quiet ? sheet->summary->energy.measured && job->nodes.count > 1
                     : sheet->summary->energy.measured || has_memory)
        print_nodes(sheet);
    if (job->seconds.count > 1 && !sheet->quiet) {
        table_add_heading(&sheet->table, "Over ranks", SPREAD_TITLES);
        table_add_row(&sheet->table, "elapsed time");
        sheet_spread(sheet, &job->seconds, "s");
        add_spreads(sheet, false);
    }
    if (sheet->full)
        add_spreads(sheet, true);
    sheet_flush(sheet);
}
