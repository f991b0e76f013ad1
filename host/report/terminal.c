#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "common/clock.h"
#include "model/conditions.h"
#include "model/roles.h"
#include "report/sheet.h"

enum {
    FEWEST_SAMPLES_DRAWN = 3,
    LONGEST_COMMAND = 400,
    BRIEF_PROBLEMS = 12,
    FULL_PROBLEMS = 100,
    SCREEN_LINES = 30,
};

static void add_quoted(struct strings *words, const char *word)
{
    static const char safe[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=/.,:@%";
    bool is_plain = *word && !word[strspn(word, safe)];
    const char *quote = is_plain ? "" : strchr(word, '\'') ? "\"" : "'";
    strings_format(words, "%s%s%s", quote, word, quote);
}

static char *describe_target(const struct summary *summary)
{
    const char *target = facts_text(&summary->facts, FACT_TARGET);
    const char *pid = facts_text(&summary->facts, FACT_TARGET_PID);
    if (summary->foreign)
        return xasprintf("Trace by %s", *summary->creator ? summary->creator : "another tool");
    if (text_equals(target, "process"))
        return xasprintf("Process %s", or_empty(pid));
    const char *cgroup = facts_text(&summary->facts, FACT_TARGET_CGROUP);
    if (cgroup)
        return xasprintf("Cgroup %s", cgroup);
    CLEANUP(strings_free) struct strings words = {0};
    if (text_equals(target, "system"))
        strings_add(&words,
                    summary->command.count ? "The whole system, during" : "The whole system");
    array_for_each (word, &summary->command)
        add_quoted(&words, *word);
    return words.count ? strings_join(&words, " ") : xstrdup("A run");
}

static void print_title(const struct sheet *sheet)
{
    const struct screen *screen = &sheet->screen;
    AUTO_FREE char *target = describe_target(sheet->summary);
    AUTO_FREE char *title = printable(target);
    size_t room = screen->width - SCREEN_MARGIN;
    fprintf(screen->out, "\n%*s", SCREEN_MARGIN, "");
    screen_put(screen, STYLE_BOLD, title, room < LONGEST_COMMAND ? room : LONGEST_COMMAND);
    fputc('\n', screen->out);
}

static struct quantity since_start(const struct summary *summary, uint64_t time)
{
    return sheet_seconds((double)(time - summary->started) / NS_PER_S);
}

static void print_outcome(const struct sheet *sheet)
{
    const struct summary *summary = sheet->summary;
    CLEANUP(strings_free) struct strings parts = {0};
    if (summary->windowed)
        strings_format(&parts, "From %s to %s of %s", since_start(summary, summary->from).text,
                       since_start(summary, summary->to).text,
                       since_start(summary, summary->ended).text);
    else
        strings_add(&parts, sheet_seconds(summary->seconds).text);
    size_t nodes = summary->job.nodes.count;
    if (summary->job.ranks)
        strings_format(&parts, "%" PRId64 " rank%s on %zu node%s", summary->job.ranks,
                       text_plural((size_t)summary->job.ranks), nodes, text_plural(nodes));
    const struct job_failure *failure = &summary->job.failure;
    if (failure->label && summary->signal > 0)
        strings_format(&parts, "%s was killed by signal %" PRId64 " at %.1f s (%s, on %s)",
                       failure->label, summary->signal, failure->seconds,
                       strsignal((int)summary->signal), failure->host);
    else if (failure->label)
        strings_format(&parts, "%s ended with exit status %" PRId64 " at %.1f s (on %s)",
                       failure->label, summary->exit_status, failure->seconds, failure->host);
    else if (summary->signal > 0)
        strings_format(&parts, "killed by signal %" PRId64 " (%s)", summary->signal,
                       strsignal((int)summary->signal));
    else if (summary->exit_status >= 0)
        strings_format(&parts, "exit status %" PRId64, summary->exit_status);
    if (!summary->complete)
        strings_add(&parts,
                    facts_text(&summary->facts, FACT_SNAPSHOT) ? "still running" : "INCOMPLETE");
    bool is_amiss = !summary->complete || summary->exit_status > 0;
    sheet_list(sheet, is_amiss ? STYLE_ERROR : STYLE_PLAIN, "", &parts, ", ");
}

/* A machine's counter moves before and after the run too, and may be read early or late. */
static bool covers_another_time(const struct summary *summary, const struct metric_summary *metric)
{
    double gap = fabs(metric->figures.seconds - summary->seconds);
    const struct quality *quality = &metric->figures.quality;
    bool is_told = quality->partial || (quality->estimate && metric->energy != ENERGY_NONE);
    return metric->scope >= SCOPE_HOST && !is_told && gap > 0.005 && gap > 0.02 * summary->seconds;
}

/* The total's reason is a domain's with its name in front: one note serves both. */
static struct quality marks_of(const struct summary *summary, const struct metric_summary *metric)
{
    struct quality quality = metric->figures.quality;
    const char *of_total = summary->energy.quality.estimate;
    if (!quality.estimate || !of_total)
        return quality;
    AUTO_FREE char *named = xasprintf("%s: %s", metric->definition.name, quality.estimate);
    if (strcmp(of_total, named) == 0)
        quality.estimate = of_total;
    return quality;
}

static bool is_fallen_counter(const struct metric_summary *metric)
{
    return metric->kind == METRIC_COUNTER && !isnan(metric->figures.mean);
}

static void add_metric(struct sheet *sheet, const struct metric_summary *metric, const char *indent)
{
    const struct figures *figures = &metric->figures;
    struct table_row *row = table_add_row(&sheet->table, "%s%s", indent, metric->definition.name);
    if (metric->timeline.count && figures->samples >= FEWEST_SAMPLES_DRAWN)
        row->timeline = &metric->timeline;
    if (is_fallen_counter(metric)) {
        sheet_note(sheet, "shown as a level, because it is invalid as a counter: %s",
                   figures->quality.invalid);
        sheet_plain(sheet, quantity_of(figures->mean, metric->definition.unit));
        sheet_plain(sheet, quantity_of(figures->min, metric->definition.unit));
        sheet_plain(sheet, quantity_of(figures->max, metric->definition.unit));
        return;
    }
    struct quantity value = sheet_value(metric, figures);
    struct quality quality = marks_of(sheet->summary, metric);
    sheet_figure(sheet, *indent ? STYLE_PLAIN : STYLE_BOLD, value, &quality);
    if (figures->quality.invalid)
        return;
    if (isnan(figures->total) && isnan(figures->max) && !figures->quality.partial)
        sheet_note(sheet, metric->kind == METRIC_DERIVED
                              ? "no value: it divides by zero, or uses a metric that has none"
                              : "no value: too few readings");
    if (covers_another_time(sheet->summary, metric))
        sheet_note(
            sheet,
            "counted over %s, from its first reading to its last, which is not the run's own time",
            sheet_seconds(figures->seconds).text);
    /* A late tick now and then is normal, and the last lines count those. */
    if (sheet->full && figures->quality.missed > figures->samples / 100)
        sheet_note(sheet, "readings that failed or were skipped: %s",
                   sheet_count(figures->quality.missed).text);
    if (!isnan(figures->min)) {
        sheet_plain(sheet, quantity_of(figures->min, metric->definition.unit));
        sheet_plain(sheet, quantity_of(figures->max, metric->definition.unit));
    } else if (!isnan(figures->rate)) {
        sheet_plain(sheet, quantity_rate(figures->rate, metric->definition.unit));
    }
}

static void add_peak(struct sheet *sheet, double watts)
{
    if (!isnan(watts)) {
        sheet_plain(sheet, quantity_of(watts, "W"));
        return;
    }
    table_add_text(&sheet->table, STYLE_DIM, "unknown");
    sheet_note(sheet, "the run is too short for a peak: that needs 0.1 s and ten updates of every "
                      "counter, or 7 s with a GPU");
}

static bool was_named(const struct summary *summary, const struct metric_summary *metric)
{
    CLEANUP(strings_free) struct strings names = {0};
    strings_split(&names, facts_text(&summary->facts, FACT_BESIDE_DEFAULTS), "\n");
    return strings_contain(&names, metric->definition.name);
}

static void add_energy(struct sheet *sheet)
{
    const struct summary *summary = sheet->summary;
    const struct energy_summary *energy = &summary->energy;
    if (!energy->measured)
        return;
    bool has_peak = !isnan(energy->mean_watts) && summary->job.nodes.count <= 1;
    AUTO_FREE char *heading = energy->route ? xasprintf("Energy (%s)", energy->route) : NULL;
    /* The quiet form has the total among its other rows, unless more was asked for or is amiss. */
    if (sheet->quiet && !*facts_text(&summary->facts, FACT_BESIDE_DEFAULTS) && energy->valid &&
        !energy->quality.partial) {
        array_for_each (metric, &summary->metrics)
            if (metric->energy == ENERGY_TOTAL)
                add_metric(sheet, metric, "");
        return;
    }
    table_add_heading(&sheet->table, heading ? heading : "Energy",
                      TITLES("total", "mean", has_peak ? "peak" : NULL));
    array_for_each (metric, &summary->metrics)
        if (metric->energy == ENERGY_TOTAL) {
            add_metric(sheet, metric, "");
            if (has_peak)
                add_peak(sheet, energy->peak_watts);
        }
    array_for_each (metric, &summary->metrics)
        if (metric->energy == ENERGY_IN_TOTAL)
            add_metric(sheet, metric, "+ ");
    array_for_each (metric, &summary->metrics)
        if (metric->energy == ENERGY_APART) {
            add_metric(sheet, metric, "  ");
            sheet_note(sheet, "not added to the total, which is the sum of the domains with a +");
        }
    if (energy->valid && !sheet->quiet) {
        table_add_row(&sheet->table, "energy x delay");
        sheet_figure(sheet, STYLE_PLAIN, quantity_of(energy->delay_product, "J s"),
                     &energy->quality);
    }
}

/* The quiet form has a few lines for all the defaults that have a role. */
static bool is_left_to_report(const struct sheet *sheet, const struct metric_summary *metric)
{
    if (!sheet->quiet || was_named(sheet->summary, metric))
        return false;
    array_for_each (fact, &sheet->summary->facts)
        if (text_starts_with(fact->key, "role.") &&
            strcmp(fact->value, metric->definition.name) == 0)
            return true;
    return false;
}

static void add_usage_row(struct sheet *sheet, const char *label, const char *role,
                          const char *timeline_role, double least)
{
    const struct metric_summary *metric = summary_role(sheet->summary, role);
    const struct metric_summary *drawn = summary_role(sheet->summary, timeline_role);
    if (!metric || metric->figures.total < least)
        return;
    struct table_row *row = table_add_row(&sheet->table, "%s", label);
    if (drawn && drawn->timeline.count && drawn->figures.samples >= FEWEST_SAMPLES_DRAWN)
        row->timeline = &drawn->timeline;
    sheet_figure(sheet, STYLE_BOLD, sheet_value(metric, &metric->figures),
                 &metric->figures.quality);
    if (!isnan(metric->figures.rate))
        sheet_plain(sheet, quantity_rate(metric->figures.rate, metric->definition.unit));
}

/* The sum over its ranks is what a node must hold. */
static void add_node_memory(struct sheet *sheet)
{
    double fullest = NAN;
    array_for_each (node, &sheet->summary->job.nodes)
        fullest = fmax(fullest, node->peak_bytes);
    if (isnan(fullest))
        return;
    table_add_row(&sheet->table, "peak memory of a node");
    table_add_figure(&sheet->table, STYLE_BOLD, "", quantity_of(fullest, "B"));
}

static void add_usage(struct sheet *sheet)
{
    const double notable_bytes = 1 << 20; /* loading any program reads less */
    const struct summary *summary = sheet->summary;
    table_add_heading(&sheet->table, "Usage", TITLES("total", "rate"));
    add_usage_row(sheet, "CPU time", ROLE_CPU_TIME, ROLE_CPU_TIME, 0);
    if (summary->job.ranks)
        add_node_memory(sheet);
    else if (summary_role(summary, ROLE_PEAK_MEMORY))
        add_usage_row(sheet, "peak memory", ROLE_PEAK_MEMORY, ROLE_MEMORY, 0);
    else
        add_usage_row(sheet, "largest process", ROLE_PEAK_RSS, ROLE_RSS, 0);
    bool has_calls = summary_role(summary, ROLE_IO_READ);
    const char *read = has_calls ? ROLE_IO_READ : ROLE_DISK_READ;
    const char *written = has_calls ? ROLE_IO_WRITE : ROLE_DISK_WRITE;
    add_usage_row(sheet, "read", read, read, notable_bytes);
    add_usage_row(sheet, "written", written, written, notable_bytes);
    add_usage_row(sheet, "received", ROLE_NET_RECEIVE, ROLE_NET_RECEIVE, notable_bytes);
    add_usage_row(sheet, "sent", ROLE_NET_SEND, ROLE_NET_SEND, notable_bytes);
}

enum section { COUNTERS, LEVELS, PEAKS, DERIVED };

static enum section section_of(const struct metric_summary *metric)
{
    if (metric->kind == METRIC_GAUGE || is_fallen_counter(metric))
        return metric->definition.is_peak ? PEAKS : LEVELS;
    /* A formula that gives an amount has a rate. */
    return metric->kind == METRIC_COUNTER || !isnan(metric->figures.rate) ? COUNTERS : DERIVED;
}

static void add_metrics(struct sheet *sheet, enum section section, const char *name,
                        const char *const *titles)
{
    array_for_each (metric, &sheet->summary->metrics) {
        if (is_left_to_report(sheet, metric))
            continue;
        /* Other tools define metrics that they never sample. */
        bool is_unused =
            sheet->summary->foreign && !metric->figures.samples && !metric->timeline.count;
        if (section_of(metric) != section || metric->energy != ENERGY_NONE ||
            (is_unused && !metric->formula))
            continue;
        sheet_heading_once(sheet, name, titles);
        add_metric(sheet, metric, "");
    }
}

static void print_whose_levels(const struct sheet *sheet)
{
    bool of_ranks = false, of_nodes = false;
    array_for_each (metric, &sheet->summary->metrics)
        if (section_of(metric) == LEVELS && metric->spread.count > 1) {
            of_ranks |= metric->scope < SCOPE_HOST;
            of_nodes |= metric->scope >= SCOPE_HOST;
        }
    if (!of_ranks && !of_nodes)
        return;
    const char *whose = of_ranks ? "rank" : "node";
    fputc('\n', sheet->screen.out);
    screen_paragraph(&sheet->screen, STYLE_DIM, "",
                     "Levels are of one %s on average, not their sum",
                     of_ranks && of_nodes ? "rank or node" : whose);
}

/* The gravest first. */
static const struct {
    enum metrihost_severity severity;
    enum style style;
    const char *label;
} severities[] = {
    {METRIHOST_LOSS, STYLE_ERROR, "Lost: "},
    {METRIHOST_WARNING, STYLE_WARNING, "Warning: "},
    {METRIHOST_NOTE, STYLE_DIM, "Note: "},
};

static void print_problem(const struct sheet *sheet, const struct problem *problem,
                          enum style style, const char *label)
{
    CLEANUP(strings_free) struct strings words = {0};
    if (*problem->source && strcmp(problem->source, "metrihost") != 0)
        strings_format(&words, "%s:", problem->source);
    strings_add(&words, problem->text);
    if (problem->at && problem->repeats)
        strings_format(&words, "(%s and %zu more)", problem->at, problem->repeats);
    else if (problem->at)
        strings_format(&words, "(%s)", problem->at);
    sheet_list(sheet, style, label, &words, " ");
}

static void print_problems(const struct sheet *sheet)
{
    const struct summary *summary = sheet->summary;
    if (summary->problems.count)
        fputc('\n', sheet->screen.out);
    size_t most = sheet->full ? FULL_PROBLEMS : BRIEF_PROBLEMS, printed = 0;
    for (size_t i = 0; i < COUNT_OF(severities); i++)
        array_for_each (problem, &summary->problems)
            if (problem->severity == severities[i].severity && printed++ < most)
                print_problem(sheet, problem, severities[i].style, severities[i].label);
    if (printed > most)
        screen_paragraph(&sheet->screen, STYLE_DIM, "", "%zu more are in `report --json`",
                         printed - most);
}

/* Whoever opens the report of a default run looks for these two. */
static void print_absences(const struct sheet *sheet)
{
    const struct summary *summary = sheet->summary;
    const char *energy = facts_text(&summary->facts, FACT_ABSENT_ENERGY);
    const char *stacks = facts_text(&summary->facts, FACT_ABSENT_STACKS);
    if (energy && !summary->energy.measured)
        screen_paragraph(&sheet->screen, STYLE_DIM, "No energy: ", "%s", energy);
    if (stacks && !summary->profile.sampled)
        screen_paragraph(&sheet->screen, STYLE_DIM, "No functions: ", "%s", stacks);
}

static void print_machine(const struct sheet *sheet)
{
    const struct summary *summary = sheet->summary;
    CLEANUP(strings_free) struct strings parts = {0};
    time_t started = (time_t)((summary->started + (uint64_t)summary->wall_offset) / NS_PER_S);
    struct tm local;
    char date[64];
    if (summary->has_wall_time && localtime_r(&started, &local) &&
        strftime(date, sizeof date, "%F %T %Z", &local))
        strings_add(&parts, date);
    static const char *const keys[] = {FACT_MACHINE_HOSTNAME, FACT_MACHINE_CPU,
                                       FACT_MACHINE_KERNEL};
    for (size_t i = summary->job.ranks ? 1 : 0; i < COUNT_OF(keys); i++)
        if (facts_text(&summary->facts, keys[i]))
            strings_add(&parts, facts_text(&summary->facts, keys[i]));
    array_for_each (fact, &summary->facts)
        if (text_starts_with(fact->key, FACT_PREFIX_META))
            strings_format(&parts, "%s=%s", fact->key + strlen(FACT_PREFIX_META), fact->value);
    sheet_list(sheet, STYLE_DIM, "", &parts, ", ");
}

static struct quantity setting(double seconds)
{
    return quantity_trimmed(sheet_seconds(seconds));
}

static void print_recording(const struct sheet *sheet)
{
    const struct summary *summary = sheet->summary;
    CLEANUP(strings_free) struct strings parts = {0};
    bool has_grown = summary->longest_interval_ns > summary->interval_ns;
    if (summary->ticks >= 0 && summary->interval_ns > 0)
        strings_format(
            &parts, "%s tick%s of %s%s%s", sheet_count((uint64_t)summary->ticks).text,
            text_plural((size_t)summary->ticks),
            setting((double)summary->interval_ns / NS_PER_S).text, has_grown ? " to " : "",
            has_grown ? setting((double)summary->longest_interval_ns / NS_PER_S).text : "");
    if (summary->missed_ticks > 0)
        strings_format(&parts, "%s missed", sheet_count((uint64_t)summary->missed_ticks).text);
    if (summary->own_cpu_ns >= 0)
        strings_format(&parts, "%s of metrihost's own CPU time",
                       sheet_seconds((double)summary->own_cpu_ns / NS_PER_S).text);
    if (sheet->full && !isnan(summary->energy.peak_seconds))
        strings_format(&parts, "peak power over %s", setting(summary->energy.peak_seconds).text);
    sheet_list(sheet, STYLE_DIM, "", &parts, ", ");
}

static void print_sheet(struct sheet *sheet)
{
    print_title(sheet);
    print_outcome(sheet);
    if (sheet->quiet)
        add_usage(sheet);
    add_energy(sheet);
    add_metrics(sheet, COUNTERS, "Counters", TITLES("total", "rate"));
    add_metrics(sheet, LEVELS, "Levels", TITLES("mean", "min", "max"));
    add_metrics(sheet, PEAKS, "Peaks", TITLES("highest"));
    add_metrics(sheet, DERIVED, "Derived", TITLES("overall", "min", "max"));
    sheet_flush(sheet);
    if (!sheet->quiet)
        print_whose_levels(sheet);
    /* In a shorter run, the kernel's ticks decide how the time is split. */
    bool is_worth_splitting = sheet->full || sheet->summary->seconds >= 0.1;
    if (is_worth_splitting)
        sheet_time_split(sheet);
    sheet_bound(sheet);
    if (sheet->cut < CUT_RANKS)
        sheet_ranks(sheet);
    sheet_job(sheet);
    if (is_worth_splitting && sheet->cut < CUT_PROGRAMS)
        sheet_programs(sheet);
    sheet_threads(sheet);
    sheet_regions(sheet);
    if (sheet->cut < CUT_FUNCTIONS)
        sheet_functions(sheet);
    sheet_findings(sheet);
    print_problems(sheet);
    fputc('\n', sheet->screen.out);
    if (sheet->full) {
        print_absences(sheet);
        print_machine(sheet);
    }
    const char *alignment = facts_text(&sheet->summary->facts, FACT_JOB_ALIGNMENT);
    if (alignment)
        screen_paragraph(&sheet->screen, STYLE_DIM, "Clocks: ", "%s", alignment);
    if (!sheet->quiet || sheet->summary->missed_ticks > sheet->summary->ticks / 10)
        print_recording(sheet);
    screen_paragraph(&sheet->screen, STYLE_DIM, "Trace: ", "%s", sheet->summary->path);
    fputc('\n', sheet->screen.out);
}

/* The caller frees it. */
static char *sheet_as_text(struct sheet sheet)
{
    char *text;
    sheet.screen.out = xopen_memstream(&text, NULL);
    print_sheet(&sheet);
    fclose(sheet.screen.out);
    strings_free(&sheet.notes);
    return text;
}

static size_t count_lines(const char *text)
{
    size_t count = 0;
    for (; *text; text++)
        count += *text == '\n';
    return count;
}

/* In one write: standard error has no buffer, and the command's children may share it. */
void terminal_report(FILE *out, const struct summary *summary, enum terminal_detail detail)
{
    struct sheet sheet = {
        .screen = screen_for(out), .summary = summary, .full = detail == TERMINAL_FULL};
    sheet.quiet = !sheet.full && facts_text(&summary->facts, FACT_BESIDE_DEFAULTS) &&
                  summary_role(summary, ROLE_CPU_TIME);
    /* A user who asked for more than the defaults has asked for a longer summary. */
    bool must_fit = sheet.quiet && !*facts_text(&summary->facts, FACT_BESIDE_DEFAULTS) &&
                    !summary->regions.count;
    AUTO_FREE char *text = sheet_as_text(sheet);
    while (must_fit && count_lines(text) > SCREEN_LINES && sheet.cut < CUT_RANKS) {
        free(text);
        sheet.cut++;
        text = sheet_as_text(sheet);
    }
    fputs(text, out);
}
