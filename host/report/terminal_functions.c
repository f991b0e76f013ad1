/* The sections on call stacks: functions, their callers and counters, and waiting. */
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "report/sheet.h"

enum {
    FEWEST_SAMPLES = 20, /* below which the summary after a run says nothing of functions */
    BRIEF_FUNCTIONS = 3,
    FULL_FUNCTIONS = 15,
    INCLUSIVE_FUNCTIONS = 10,
    FUNCTIONS_WITH_CALLERS = 5,
    FULL_SHARES = 12,
    MOST_WAITING = 16,
    COUNTERS_A_TABLE = 4,
};

/* Where no function stands out, as in a build, the table of programs says more. */
static bool shows_functions(const struct sheet *sheet)
{
    const struct profile *profile = &sheet->summary->profile;
    if (sheet->full)
        return profile->all.samples > 0;
    return profile->all.samples >= FEWEST_SAMPLES &&
           (sheet->summary->tasks.programs.count < 2 || profile->ranks.count ||
            profile_share(profile, profile->functions.items[0]->self.samples) >= 0.05);
}

static struct quantity percent_of(uint64_t part, uint64_t whole)
{
    return quantity_percent(100 * (double)part / (double)whole);
}

static void add_share(struct sheet *sheet, uint64_t part, uint64_t whole)
{
    sheet_plain(sheet, percent_of(part, whole));
    table_add_figure(&sheet->table, STYLE_DIM, "",
                     quantity_percent(100 * profile_error(part, whole)));
}

static void add_time(struct sheet *sheet, enum style style, uint64_t samples, double seconds)
{
    bool is_timed = !isnan(sheet->summary->profile.all.seconds);
    table_add_figure(&sheet->table, style, "",
                     is_timed ? sheet_seconds(seconds) : sheet_count(samples));
}

static void add_joules(struct sheet *sheet, double joules)
{
    table_add_figure(&sheet->table, STYLE_PLAIN, "~", quantity_of(joules, "J"));
}

/* A function with no symbol is named after its module already. */
static void add_name(struct sheet *sheet, const struct profile_function *function)
{
    enum { LONGEST_WITH_MODULE = 40 };
    bool has_room = sheet->screen.width == SIZE_MAX ||
                    strlen(function->name) + strlen(function->module) < LONGEST_WITH_MODULE;
    if (sheet->full && has_room && !text_starts_with(function->name, function->module))
        table_add_row(&sheet->table, "%s  (%s)", function->name, function->module);
    else
        table_add_row(&sheet->table, "%s", function->name);
}

static char *describe_choice(const struct summary *summary)
{
    const struct profile_options *options = &summary->profile.options;
    CLEANUP(strings_free) struct strings words = {0};
    strings_add(&words, "Functions");
    if (options->has_pid)
        strings_format(&words, "of process %" PRId64, options->pid);
    if (options->has_rank)
        strings_format(&words, "of rank %" PRId64, options->rank);
    if (summary->region)
        strings_format(&words, "in %s", summary->region);
    return strings_join(&words, " ");
}

static void add_idle_energy(struct sheet *sheet)
{
    const struct profile *profile = &sheet->summary->profile;
    double least = sheet->full ? 0 : profile->all.joules / 100;
    if (!(profile->idle.joules > least))
        return;
    table_add_row(&sheet->table,
                  profile->user_only ? "(idle, or in the kernel)" : "(nothing of it ran)");
    for (int column = 0; column < 4; column++)
        table_add_text(&sheet->table, STYLE_PLAIN, "");
    add_joules(sheet, profile->idle.joules);
}

static void add_costs(struct sheet *sheet, const struct profile_cost *self,
                      const struct profile_cost *total)
{
    const struct profile *profile = &sheet->summary->profile;
    add_time(sheet, STYLE_BOLD, self->samples, self->seconds);
    add_share(sheet, self->samples, profile->all.samples);
    add_time(sheet, STYLE_PLAIN, total->samples, total->seconds);
    if (profile->has_energy)
        add_joules(sheet, self->joules);
}

static bool is_minor(const struct sheet *sheet, const struct profile_cost *cost)
{
    return sheet->cut >= CUT_ROWS || profile_share(&sheet->summary->profile, cost->samples) < 0.02;
}

/* After a run, MPI's insides are one row: their names are cryptic, and would hide the program's. */
static void print_self(struct sheet *sheet)
{
    const struct profile *profile = &sheet->summary->profile;
    AUTO_FREE char *title = describe_choice(sheet->summary);
    table_add_heading(&sheet->table, title,
                      TITLES(isnan(profile->all.seconds) ? "samples" : "self", "share", "+/-",
                             "inclusive", profile->has_energy ? "self energy" : NULL));
    bool joins_mpi = !sheet->full && profile_share(profile, profile->in_mpi.samples) >= 0.02;
    size_t shown = 0, most = sheet->full ? FULL_FUNCTIONS : BRIEF_FUNCTIONS - joins_mpi;
    array_for_each (at, &profile->functions) {
        const struct profile_function *function = *at;
        if (shown == most || !function->self.samples ||
            (!sheet->full && shown && is_minor(sheet, &function->self)))
            break;
        if (joins_mpi && 2 * function->self_in_mpi > function->self.samples)
            continue;
        shown++;
        add_name(sheet, function);
        add_costs(sheet, &function->self, &function->total);
    }
    if (joins_mpi) {
        table_add_row(&sheet->table, "(in MPI)");
        add_costs(sheet, &profile->in_mpi, &profile->in_mpi);
    }
    add_idle_energy(sheet);
    sheet_flush(sheet);
}

/* "a 70%, b 25%": the largest, as far as `columns` go. The caller frees it. */
static char *list_shares(const struct profile_shares *shares, uint64_t whole, size_t columns)
{
    CLEANUP(strings_free) struct strings parts = {0};
    size_t used = 0;
    array_for_each (share, shares) {
        double percent = 100 * (double)share->samples / (double)whole;
        AUTO_FREE char *part =
            xasprintf("%s %.0f%%", *share->name ? share->name : "unknown", percent);
        used += strlen(part) + strlen(", ");
        if (parts.count && (percent < 1 || used > columns))
            break;
        strings_add(&parts, part);
    }
    return strings_join(&parts, ", ");
}

static void print_libraries(struct sheet *sheet)
{
    enum { BRIEF_COLUMNS = 66, FULL_COLUMNS = 200 };
    const struct profile *profile = &sheet->summary->profile;
    if (profile->modules.count == 1 && !*profile->modules.items->name)
        return;
    AUTO_FREE char *list = list_shares(&profile->modules, profile->all.samples,
                                       sheet->full ? FULL_COLUMNS : BRIEF_COLUMNS);
    screen_paragraph(&sheet->screen, STYLE_PLAIN, "By library: ", "%s", list);
}

static const char *why_unsampled(const struct profile *profile)
{
    if (2 * (double)profile->lost * profile->period_seconds > profile->unsampled_seconds)
        return "lost samples";
    if (profile->rebound)
        return profile->user_only ? "system time, short processes, a rank's move to other CPUs"
                                  : "a rank's move to other CPUs, short threads and processes";
    return profile->user_only ? "system time, short processes" : "short threads and processes";
}

/* After a run, only what is large enough to bend the shares. */
static void print_sampling(struct sheet *sheet)
{
    const struct profile *profile = &sheet->summary->profile;
    uint64_t least = sheet->full ? 0 : profile->all.samples / 20;
    CLEANUP(strings_free) struct strings parts = {0};
    if (sheet->full)
        strings_format(&parts, "%s sample%s", sheet_count(profile->all.samples).text,
                       text_plural(profile->all.samples));
    if (profile->lost > least)
        strings_format(&parts, "%s samples were lost", sheet_count(profile->lost).text);
    if (profile->cut > least)
        strings_format(&parts, "%s lack their outer frames",
                       percent_of(profile->cut, profile->all.samples).text);
    double unsampled = profile->unsampled_seconds;
    if (unsampled >
        fmax(profile->all.seconds / (sheet->full ? 50 : 10), 5 * profile->period_seconds))
        strings_format(&parts, "%s of CPU time has no stack (%s)", sheet_seconds(unsampled).text,
                       why_unsampled(profile));
    if (profile->region_is_partial)
        strings_format(&parts, "the region's calls that are not in the timeline are left out");
    if (profile->has_energy && shows_functions(sheet))
        strings_format(
            &parts, "~ estimate: the energy of each %s is divided among its samples",
            quantity_trimmed(sheet_seconds(ceil(1000 * profile->interval_seconds) / 1000)).text);
    sheet_list(sheet, STYLE_DIM, "Stacks: ", &parts, "; ");
}

static void add_inclusive(struct sheet *sheet, const struct profile_function *function)
{
    add_name(sheet, function);
    add_time(sheet, STYLE_BOLD, function->total.samples, function->total.seconds);
    add_share(sheet, function->total.samples, sheet->summary->profile.all.samples);
}

/* A function that passes all its time on to one other, as _start does, says nothing new. */
static void print_inclusive(struct sheet *sheet)
{
    const struct profile *profile = &sheet->summary->profile;
    size_t count = profile->functions.count;
    AUTO_FREE double *samples = xcalloc(count, sizeof *samples);
    array_for_each (function, &profile->functions)
        if ((*function)->total.samples > (*function)->self.samples)
            samples[(*function)->index] = (double)(*function)->total.samples;
    array_for_each (node, &profile->nodes) {
        const struct profile_function *caller = (*node)->parent ? (*node)->parent->function : NULL;
        if (caller && caller != (*node)->function &&
            (double)(*node)->total.samples > 0.97 * (double)caller->total.samples)
            samples[caller->index] = 0;
    }
    AUTO_FREE size_t *order = order_by_weight(samples, count);
    for (size_t i = 0; i < MIN(count, INCLUSIVE_FUNCTIONS) && samples[order[i]] > 0; i++) {
        const struct profile_function *function = profile->functions.items[order[i]];
        sheet_heading_once(
            sheet, "With what they call",
            TITLES("inclusive", "share", "+/-", profile->has_energy ? "energy" : NULL));
        add_inclusive(sheet, function);
        if (profile->has_energy)
            add_joules(sheet, function->total.joules);
    }
    sheet_flush(sheet);
}

static void add_shares(struct sheet *sheet, const struct profile_shares *shares, const char *indent,
                       size_t most)
{
    for (size_t i = 0; i < MIN(shares->count, most); i++) {
        const struct profile_share *share = &shares->items[i];
        table_add_row(&sheet->table, "%s%s", indent, share->name);
        add_time(sheet, STYLE_PLAIN, share->samples, share->seconds);
        add_share(sheet, share->samples, sheet->summary->profile.all.samples);
    }
}

static void print_callers(struct sheet *sheet)
{
    enum { CALLERS_OF_EACH = 3 };
    const struct profile *profile = &sheet->summary->profile;
    const char *asked = profile->options.function;
    array_for_each (at, &profile->functions) {
        const struct profile_function *function = *at;
        bool is_shown = asked ? function->name == asked
                              : function->index < FUNCTIONS_WITH_CALLERS &&
                                    function->self.samples && function->callers.count;
        if (!is_shown)
            continue;
        sheet_heading_once(sheet, "Callers", TITLES("inclusive", "share", "+/-"));
        add_inclusive(sheet, function);
        add_shares(sheet, &function->callers, "  from ", asked ? FULL_SHARES : CALLERS_OF_EACH);
    }
    if (profile->callees.count)
        table_add_heading(&sheet->table, "It calls", TITLES("inclusive", "share", "+/-"));
    add_shares(sheet, &profile->callees, "", FULL_SHARES);
    if (profile->lines.count)
        table_add_heading(&sheet->table, "Its lines", TITLES("self", "share", "+/-"));
    add_shares(sheet, &profile->lines, "", FULL_SHARES);
    sheet_flush(sheet);
}

static double count_of(const struct profile_cost *cost, size_t column)
{
    return cost->counts ? cost->counts[column] : 0;
}

/* Those of profile.counters that one table has. */
struct counter_columns {
    size_t items[COUNTERS_A_TABLE], count;
};

static const struct metric *metric_of(const struct summary *summary, size_t column)
{
    return &summary->metrics.items[summary->profile.counters.items[column].metric].definition;
}

static void add_counts(struct sheet *sheet, const char *name, const struct profile_cost *cost,
                       const struct counter_columns *columns)
{
    table_add_row(&sheet->table, "%s", name);
    for (size_t i = 0; i < columns->count; i++) {
        const char *unit = metric_of(sheet->summary, columns->items[i])->unit;
        table_add_figure(&sheet->table, STYLE_PLAIN, "~",
                         quantity_rough(round(count_of(cost, columns->items[i])), unit));
    }
}

/* Whether it has a tenth of any of these counters. */
static bool counts_much(const struct profile *profile, const struct profile_cost *cost,
                        const struct counter_columns *columns)
{
    for (size_t i = 0; i < columns->count; i++)
        if (count_of(cost, columns->items[i]) > profile->counters.items[columns->items[i]].sum / 10)
            return true;
    return false;
}

static void print_counter_table(struct sheet *sheet, const struct counter_columns *columns)
{
    const struct profile *profile = &sheet->summary->profile;
    const char *titles[COUNTERS_A_TABLE + 1] = {0};
    for (size_t i = 0; i < columns->count; i++)
        titles[i] = metric_of(sheet->summary, columns->items[i])->name;
    table_add_heading(&sheet->table, "Estimated, self", titles);
    array_for_each (function, &profile->functions) {
        const struct profile_cost *self = &(*function)->self;
        if (((*function)->index < 3 && self->samples) || counts_much(profile, self, columns))
            add_counts(sheet, (*function)->name, self, columns);
    }
    if (!profile->is_narrowed && counts_much(profile, &profile->idle, columns))
        add_counts(sheet, "(no sample then)", &profile->idle, columns);
    sheet_flush(sheet);
}

static void print_counters(struct sheet *sheet)
{
    const struct profile *profile = &sheet->summary->profile;
    for (size_t next = 0; next < profile->counters.count;) {
        struct counter_columns columns = {0};
        for (; next < profile->counters.count && columns.count < COUNTERS_A_TABLE; next++)
            if (profile_counter_is_spread(&profile->counters.items[next]))
                columns.items[columns.count++] = next;
        if (columns.count)
            print_counter_table(sheet, &columns);
    }
}

static void add_rest(struct sheet *sheet, size_t count)
{
    if (count > MOST_WAITING)
        table_add_row(&sheet->table, "and %zu more; --json has all", count - MOST_WAITING);
    sheet_flush(sheet);
}

static void print_mpi(struct sheet *sheet)
{
    enum { CALL_COLUMNS = 36 };
    const struct profile *profile = &sheet->summary->profile;
    table_add_heading(&sheet->table, "In MPI", TITLES("time", "share", "+/-", "calls"));
    for (size_t i = 0; i < MIN(profile->ranks.count, MOST_WAITING); i++) {
        const struct mpi_waiting *rank = &profile->ranks.items[i];
        uint64_t samples = 0;
        array_for_each (call, &rank->calls)
            samples += call->samples;
        table_add_row(&sheet->table, "%s", rank->label);
        add_time(sheet, STYLE_BOLD, samples, rank->mpi_seconds);
        add_share(sheet, samples, rank->samples);
        AUTO_FREE char *calls = list_shares(&rank->calls, rank->samples, CALL_COLUMNS);
        table_add_text(&sheet->table, STYLE_PLAIN, calls);
    }
    add_rest(sheet, profile->ranks.count);
}

static void print_barriers(struct sheet *sheet)
{
    const struct profile *profile = &sheet->summary->profile;
    table_add_heading(&sheet->table, "In OpenMP barriers",
                      TITLES("time", "share", "+/-", "asleep"));
    for (size_t i = 0; i < MIN(profile->threads.count, MOST_WAITING); i++) {
        const struct barrier_waiting *thread = &profile->threads.items[i];
        table_add_row(&sheet->table, "%s", thread->label);
        add_time(sheet, STYLE_BOLD, thread->barrier_samples, thread->barrier_seconds);
        add_share(sheet, thread->barrier_samples, thread->samples);
        sheet_plain(sheet, sheet_seconds(thread->asleep_seconds));
    }
    add_rest(sheet, profile->threads.count);
}

void sheet_functions(struct sheet *sheet)
{
    const struct profile *profile = &sheet->summary->profile;
    if (!shows_functions(sheet)) {
        if (sheet->full &&
            profile->unsampled_seconds > 2 * FEWEST_SAMPLES * profile->period_seconds) {
            fputc('\n', sheet->screen.out);
            print_sampling(sheet);
        }
        return;
    }
    print_self(sheet);
    if (sheet->cut < CUT_REMARKS)
        print_libraries(sheet);
    print_sampling(sheet);
    if (!sheet->full || (profile->all.samples < FEWEST_SAMPLES && !profile->options.function))
        return;
    if (!profile->options.function)
        print_inclusive(sheet);
    print_callers(sheet);
    print_counters(sheet);
    if (profile->ranks.count)
        print_mpi(sheet);
    if (profile->threads.count)
        print_barriers(sheet);
}
