#include "base/table.h"
#include "campaign/diff.h"
#include "campaign/print.h"

enum { MOST_OF_A_UNIT = 8 };

static const struct {
    const char *key, *title;
} sections[DIFF_SECTIONS] = {
    [DIFF_METRICS] = {"metrics", "Metrics"},
    [DIFF_REGIONS] = {"regions", "Regions"},
    [DIFF_PROGRAMS] = {"programs", "Programs, CPU time"},
    [DIFF_FUNCTIONS] = {"functions", "Functions, sampled self time"},
};

static bool has_intervals(const struct diff *diff)
{
    array_for_each (pair, &diff->pairs)
        if (pair->runs[BEFORE] > 1 && pair->runs[AFTER] > 1)
            return true;
    return false;
}

static const char *method_of(const struct diff *diff)
{
    if (!has_intervals(diff))
        return "A single run does not show how much runs vary, so any of these changes may be "
               "noise. For intervals, use metrihost compare.";
    return "Means, and their changes with 95% intervals (Welch). The runs of A and B were not "
           "interleaved, so whatever else changed between them counts as a difference.";
}

static void add_row(struct table *table, const struct diff_row *row)
{
    struct table_row *line = table_add_row(table, "  %s", row->name);
    snprintf(line->note, sizeof line->note, "%s", words_sign(&row->quality));
    for (int side = 0; side < SIDES; side++)
        table_add_figure(table, STYLE_PLAIN, "", quantity_of(row->means[side].value, row->unit));
    bool in_a = row->means[BEFORE].count, in_b = row->means[AFTER].count;
    if (in_a != in_b)
        table_add_text(table, STYLE_DIM, in_a ? "only in A" : "only in B");
    else
        table_add_text(table, STYLE_PLAIN, words_percent(row->ratio).text);
    if (row->ratio.verdict != VERDICT_TOO_FEW && !isnan(row->ratio.value))
        table_add_text(table, words_shows_difference(row->ratio) ? STYLE_ACCENT : STYLE_DIM,
                       words_verdict(row->ratio.verdict));
}

static void write_section(const struct screen *screen, const struct diff_pair *pair,
                          enum diff_section section, bool in_full)
{
    struct table table = {0};
    const char *unit = NULL;
    size_t of_unit = 0, left_out = 0;
    array_for_each (row, &pair->rows) {
        if (row->section != section)
            continue;
        if (!table.rows.count)
            table_add_heading(&table, sections[section].title,
                              (const char *[]){"A", "B", "change", NULL});
        of_unit = row->unit == unit ? of_unit + 1 : 1;
        unit = row->unit;
        if (in_full || section == DIFF_METRICS || of_unit <= MOST_OF_A_UNIT)
            add_row(&table, row);
        else
            left_out++;
    }
    table_print(&table, screen);
    if (left_out)
        screen_paragraph(screen, STYLE_DIM, "  ", "and %zu that changed less; --all lists them",
                         left_out);
}

static void write_marks(const struct screen *screen, const struct diff *diff)
{
    CLEANUP(strings_free) struct strings told = {0};
    array_for_each (pair, &diff->pairs) {
        array_for_each (row, &pair->rows) {
            AUTO_FREE char *mark = entry_mark(&row->quality);
            if (!mark || told.count >= MOST_OF_A_UNIT || strings_contain(&told, mark))
                continue;
            strings_add(&told, mark);
            AUTO_FREE char *sign = xasprintf("%s ", words_sign(&row->quality));
            screen_paragraph(screen, STYLE_WARNING, sign + 1, "%s", mark);
        }
    }
}

void diff_write_text(FILE *out, const struct diff *diff, bool in_full)
{
    struct screen screen = screen_for(out);
    fputc('\n', out);
    screen_paragraph(&screen, STYLE_BOLD, "A: ", "%s (a %s)", diff->paths[BEFORE],
                     diff->kinds[BEFORE]);
    screen_paragraph(&screen, STYLE_BOLD, "B: ", "%s (a %s)", diff->paths[AFTER],
                     diff->kinds[AFTER]);
    array_for_each (change, &diff->changes)
        screen_paragraph(&screen, STYLE_WARNING, "Differs: ", "%s is %s in A, and %s in B",
                         change->key, change->values[BEFORE] ? change->values[BEFORE] : "not set",
                         change->values[AFTER] ? change->values[AFTER] : "not set");
    if (!diff->changes.count)
        screen_paragraph(&screen, STYLE_DIM, "", "No difference of the machines is recorded.");
    array_for_each (pair, &diff->pairs) {
        if (pair->runs[BEFORE] != 1 || pair->runs[AFTER] != 1 || diff->pairs.count > 1) {
            fputc('\n', out);
            screen_paragraph(&screen, STYLE_BOLD, "", "%s (%zu run%s in A, %zu in B)",
                             pair->names[AFTER], pair->runs[BEFORE],
                             text_plural(pair->runs[BEFORE]), pair->runs[AFTER]);
        }
        for (int section = 0; section < DIFF_SECTIONS; section++)
            write_section(&screen, pair, section, in_full);
    }
    fputc('\n', out);
    write_marks(&screen, diff);
    array_for_each (note, &diff->notes)
        screen_paragraph(&screen, STYLE_WARNING, "Note: ", "%s", *note);
    screen_paragraph(&screen, STYLE_DIM, "", "%s", method_of(diff));
}

static void write_row(struct json_writer *json, const struct diff_row *row)
{
    AUTO_FREE char *mark = entry_mark(&row->quality);
    json_begin_object(json, NULL);
    json_write_text(json, "key", row->key);
    json_write_text(json, "name", row->name);
    json_write_text(json, "unit", row->unit);
    json_write_rounded(json, "a", row->means[BEFORE].value);
    json_write_rounded(json, "b", row->means[AFTER].value);
    json_write_rounded(json, "ratio", row->ratio.value);
    json_write_rounded(json, "low", row->ratio.low);
    json_write_rounded(json, "high", row->ratio.high);
    json_write_text(json, "verdict", words_verdict(row->ratio.verdict));
    json_write_text(json, "note", mark);
    json_end_object(json);
}

static void write_pair(struct json_writer *json, const struct diff_pair *pair)
{
    json_begin_object(json, NULL);
    json_write_text(json, "a", pair->names[BEFORE]);
    json_write_text(json, "b", pair->names[AFTER]);
    json_write_integer(json, "runs_a", pair->runs[BEFORE]);
    json_write_integer(json, "runs_b", pair->runs[AFTER]);
    for (enum diff_section section = 0; section < DIFF_SECTIONS; section++) {
        json_begin_array(json, sections[section].key);
        array_for_each (row, &pair->rows)
            if (row->section == section)
                write_row(json, row);
        json_end_array(json);
    }
    json_end_object(json);
}

void diff_write_json(FILE *out, const struct diff *diff, const struct gate *gate)
{
    struct json_writer json = {.stream = out, .line_depth = 4, .indents = true};
    json_begin_object(&json, NULL);
    json_write_text(&json, "kind", "diff");
    json_write_text(&json, "a", diff->paths[BEFORE]);
    json_write_text(&json, "b", diff->paths[AFTER]);
    json_write_text(&json, "method", method_of(diff));
    json_write_strings(&json, "notes", &diff->notes);
    json_write_strings(&json, "tripped", &gate->trips);
    json_write_strings(&json, "not_judged", &gate->obstacles);
    json_begin_array(&json, "machine");
    array_for_each (change, &diff->changes) {
        json_begin_object(&json, NULL);
        json_write_text(&json, "key", change->key);
        json_write_text(&json, "a", change->values[BEFORE]);
        json_write_text(&json, "b", change->values[AFTER]);
        json_end_object(&json);
    }
    json_end_array(&json);
    json_begin_array(&json, "pairs");
    array_for_each (pair, &diff->pairs)
        write_pair(&json, pair);
    json_end_array(&json);
    json_end_object(&json);
}
