/* Figures with their marks, and the numbered notes that give the reasons. */
#include <stdarg.h>
#include <string.h>

#include "analysis/figures.h"
#include "report/sheet.h"

void sheet_note(struct sheet *sheet, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    size_t index = strings_add_once(&sheet->notes, text);

    struct table_row *row = array_last(&sheet->table.rows);
    AUTO_FREE char *number = xasprintf("[%zu]", index + 1);
    size_t used = strlen(row->note);
    if (!strstr(row->note, number) && used + strlen(number) + 1 < sizeof row->note)
        snprintf(row->note + used, sizeof row->note - used, "%s%s", used ? "" : " ", number);
}

void sheet_figure(struct sheet *sheet, enum style style, struct quantity quantity,
                  const struct quality *quality)
{
    if (quality->invalid) {
        sheet_note(sheet, "invalid: %s", quality->invalid);
        table_add_text(&sheet->table, STYLE_ERROR, "invalid");
        return;
    }
    if (quality->estimate && quality->coverage < 1)
        sheet_note(sheet, "~ estimate, counted %.0f%% of the time: %s",
                   floor(100 * quality->coverage), quality->estimate);
    else if (quality->estimate)
        sheet_note(sheet, "~ estimate: %s", quality->estimate);
    if (quality->partial)
        sheet_note(sheet, "* partial: %s", quality->partial);
    bool is_known = strcmp(quantity.number, "-") != 0;
    const char *sign = !is_known ? "" : quality->partial ? "*" : quality->estimate ? "~" : "";
    table_add_figure(&sheet->table, style, sign, quantity);
}

void sheet_plain(struct sheet *sheet, struct quantity quantity)
{
    table_add_figure(&sheet->table, STYLE_PLAIN, "", quantity);
}

void sheet_heading_once(struct sheet *sheet, const char *name, const char *const *titles)
{
    if (!text_equals(sheet->heading, name))
        table_add_heading(&sheet->table, name, titles);
    sheet->heading = name;
}

void sheet_list(const struct sheet *sheet, enum style style, const char *label,
                const struct strings *parts, const char *separator)
{
    AUTO_FREE char *line = strings_join(parts, separator);
    if (parts->count)
        screen_paragraph(&sheet->screen, style, label, "%s", line);
}

void sheet_more(const struct sheet *sheet, size_t count, size_t shown)
{
    if (count > shown)
        screen_paragraph(&sheet->screen, STYLE_DIM, "", "and %s more in `report --json`",
                         sheet_count(count - shown).text);
}

void sheet_flush(struct sheet *sheet)
{
    table_print(&sheet->table, &sheet->screen);
    if (sheet->notes_printed < sheet->notes.count)
        fputc('\n', sheet->screen.out);
    for (; sheet->notes_printed < sheet->notes.count; sheet->notes_printed++) {
        AUTO_FREE char *label = xasprintf("[%zu] ", sheet->notes_printed + 1);
        screen_paragraph(&sheet->screen, STYLE_WARNING, label, "%s",
                         sheet->notes.items[sheet->notes_printed]);
    }
}

struct quantity sheet_value(const struct metric_summary *metric, const struct figures *figures)
{
    if (figures->is_whole)
        return quantity_whole(figures->whole, metric->definition.unit);
    return quantity_of(figures_value(figures, metric), metric->definition.unit);
}

struct quantity sheet_seconds(double seconds)
{
    return quantity_of(seconds, "s");
}

struct quantity sheet_count(uint64_t count)
{
    return quantity_whole(count, "");
}
