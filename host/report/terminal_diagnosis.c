/* The sections on where the time went, on ranks, and on findings. */
#include <inttypes.h>

#include "report/sheet.h"

enum { FULL_THREADS = 20, BRIEF_RANKS = 4, FULL_RANKS = 32, TIME_PARTS = 5 };

static double percent_in(const struct time_split *split, size_t part)
{
    const double parts[TIME_PARTS] = {split->computing, split->kernel, split->queued,
                                      split->blocked, split->asleep};
    return 100 * parts[part] / time_split_sum(split);
}

static void add_shares(struct sheet *sheet, const struct time_split *split)
{
    for (size_t i = 0; i < TIME_PARTS; i++)
        sheet_plain(sheet, quantity_percent(percent_in(split, i)));
}

static void print_time_line(const struct sheet *sheet, const struct time_split *split)
{
    static const char *const words[TIME_PARTS] = {"computing", "in the kernel", "waiting for a CPU",
                                                  "blocked on I/O", "asleep"};
    CLEANUP(strings_free) struct strings shares = {0};
    for (size_t i = 0; i < TIME_PARTS; i++)
        if (percent_in(split, i) >= 0.5)
            strings_format(&shares, "%.0f%% %s", percent_in(split, i), words[i]);
    fputc('\n', sheet->screen.out);
    sheet_list(sheet, STYLE_PLAIN, "Time: ", &shares, ", ");
}

void sheet_time_split(struct sheet *sheet)
{
    const struct summary *summary = sheet->summary;
    if (!summary->diagnosis.has_times)
        return;
    if (!sheet->full) {
        print_time_line(sheet, &summary->diagnosis.times);
        return;
    }
    table_add_heading(&sheet->table, "Where the time went",
                      TITLES("computing", "kernel", "queued", "I/O", "asleep", "on CPUs"));
    table_add_row(&sheet->table, "the run");
    add_shares(sheet, &summary->diagnosis.times);
    size_t shown = 0;
    array_for_each (listed, &summary->tasks.threads) {
        const struct task_thread *thread = &listed->thread;
        if (!thread_is_busy(thread, summary->seconds) || shown++ >= FULL_THREADS)
            continue;
        if (listed->origin.rank >= 0)
            table_add_row(&sheet->table, "%s (%d, rank %" PRId64 ")", thread->name, thread->tid,
                          listed->origin.rank);
        else
            table_add_row(&sheet->table, "%s (%d)", thread->name, thread->tid);
        struct time_split split = thread_time_split(thread);
        add_shares(sheet, &split);
        table_add_text(&sheet->table, STYLE_DIM, thread->used_cpus ? thread->used_cpus : "-");
    }
    sheet_flush(sheet);
}

void sheet_bound(const struct sheet *sheet)
{
    const struct bound *bound = &sheet->summary->diagnosis.bound;
    if (bound->kind == BOUND_UNKNOWN)
        return;
    if (sheet->full)
        fputc('\n', sheet->screen.out);
    screen_paragraph(&sheet->screen, STYLE_PLAIN, "", "%s", bound->text);
}

/* The first failure, then the outliers, then the rest. */
static int interest_of(const struct summary *summary, const struct rank_summary *rank)
{
    const struct job_failure *failure = &summary->job.failure;
    return failure->label && failure->rank == rank->rank ? 2 : rank->is_outlier;
}

static void add_rank(struct sheet *sheet, const struct rank_summary *rank)
{
    bool has_mpi = sheet->summary->profile.ranks.count > 0;
    bool failed_first = interest_of(sheet->summary, rank) == 2;
    table_add_row(&sheet->table, "%s%s%s", rank->label,
                  sheet->summary->job.nodes.count > 1 ? " on " : "",
                  sheet->summary->job.nodes.count > 1 ? rank->host : "");
    sheet_plain(sheet, sheet_seconds(rank->seconds));
    sheet_plain(sheet, sheet_seconds(rank->cpu_seconds));
    sheet_plain(sheet, quantity_of(rank->peak_bytes, "B"));
    if (has_mpi)
        sheet_plain(sheet, sheet_seconds(rank->mpi_seconds));
    if (failed_first || rank->is_outlier)
        table_add_text(&sheet->table, failed_first ? STYLE_ERROR : STYLE_WARNING,
                       failed_first ? "failed first" : "outlier");
}

void sheet_ranks(struct sheet *sheet)
{
    const struct summary *summary = sheet->summary;
    size_t count = summary->diagnosis.ranks.count, shown = 0;
    size_t most = sheet->full ? FULL_RANKS : BRIEF_RANKS;
    if (count < 2)
        return;
    table_add_heading(
        &sheet->table, "Ranks",
        TITLES("elapsed", "CPU time", "memory", summary->profile.ranks.count ? "in MPI" : NULL));
    for (int interest = count > most ? 2 : 0; interest >= 0; interest--)
        array_for_each (rank, &summary->diagnosis.ranks)
            if ((count <= most || interest_of(summary, rank) == interest) && shown++ < most)
                add_rank(sheet, rank);
    sheet_flush(sheet);
    sheet_more(sheet, count, most);
}

void sheet_findings(const struct sheet *sheet)
{
    const struct diagnosis *diagnosis = &sheet->summary->diagnosis;
    if (diagnosis->findings.count)
        fputc('\n', sheet->screen.out);
    array_for_each (finding, &diagnosis->findings) {
        AUTO_FREE char *stake = finding->seconds > 0
                                    ? xasprintf(" At stake: about %.*f s.",
                                                finding->seconds < 10 ? 1 : 0, finding->seconds)
                                    : xstrdup("");
        screen_paragraph(&sheet->screen, STYLE_WARNING, "Finding: ", "%s%s", finding->text, stake);
    }
}
