/* The section on the programs that a run's processes ran. */
#include <inttypes.h>
#include <string.h>

#include "common/clock.h"
#include "report/sheet.h"

enum { BRIEF_PROGRAMS = 3, FULL_PROGRAMS = 20, ARGUMENTS_SHOWN = 30 };

static struct quantity cpu_time(int64_t ns)
{
    return sheet_seconds(ns < 0 ? NAN : (double)ns / NS_PER_S);
}

static struct quantity peak_of(const struct listed_process *listed)
{
    return quantity_of(listed ? (double)listed->process.peak_bytes : NAN, "B");
}

static void add_time(struct sheet *sheet, int64_t ns, bool is_estimate, double total)
{
    table_add_figure(&sheet->table, STYLE_PLAIN, is_estimate ? "~" : "", cpu_time(ns));
    sheet_plain(sheet, quantity_percent(ns < 0 ? NAN : 100 * (double)ns / total));
}

static void add_program(struct sheet *sheet, const struct program_summary *program, double total)
{
    const char *name = *program->name ? program->name : "(unnamed)";
    if (program->processes > 1)
        table_add_row(&sheet->table, "%s x %s", name, sheet_count(program->processes).text);
    else
        table_add_row(&sheet->table, "%s", name);
    add_time(sheet, program->cpu_ns, program->guessed_ns > program->cpu_ns / 10, total);
    sheet_plain(sheet, peak_of(program->largest));
}

/* The end of a long command line is the likelier to name its input. The caller frees it. */
static char *describe(const struct listed_process *listed)
{
    const struct task_process *process = &listed->process;
    AUTO_FREE char *line = xstrdup(or_empty(process->arguments));
    /* GCC's compilers end theirs with a scratch file, which would crowd out the source's name. */
    char *scratch = strstr(line, " /tmp/cc");
    if (scratch && !strchr(scratch + 1, ' '))
        *scratch = '\0';
    const char *arguments = line, *gap = *arguments ? " " : "";
    if (strlen(arguments) > ARGUMENTS_SHOWN) {
        arguments += strlen(arguments) - ARGUMENTS_SHOWN;
        while (!text_utf8_length(arguments))
            arguments++;
        gap = " ...";
    }
    if (listed->origin.rank >= 0)
        return xasprintf("%s%s%s (rank %" PRId64 ")", process->name, gap, arguments,
                         listed->origin.rank);
    return xasprintf("%s%s%s (%" PRId32 ")", process->name, gap, arguments, process->pid);
}

static void print_extremes(struct sheet *sheet)
{
    const struct listed_process *slowest = NULL, *largest = NULL;
    array_for_each (listed, &sheet->summary->tasks.processes) {
        if (!slowest || listed->process.cpu_ns > slowest->process.cpu_ns)
            slowest = listed;
        if (listed->process.peak_bytes > (largest ? largest->process.peak_bytes : -1))
            largest = listed;
    }
    if (!slowest)
        return;
    AUTO_FREE char *slow = describe(slowest);
    screen_paragraph(&sheet->screen, STYLE_PLAIN, "", "Slowest: %s, %s", slow,
                     cpu_time(slowest->process.cpu_ns).text);
    if (!largest)
        return;
    AUTO_FREE char *large = describe(largest);
    screen_paragraph(&sheet->screen, STYLE_PLAIN, "", "Largest seen: %s, %s resident", large,
                     peak_of(largest).text);
}

void sheet_programs(struct sheet *sheet)
{
    const struct summary *summary = sheet->summary;
    const struct task_summary *tasks = &summary->tasks;
    double total = tasks->unseen_cpu_ns > 0 ? (double)tasks->unseen_cpu_ns : 0;
    array_for_each (program, &tasks->programs)
        total += (double)program->cpu_ns;
    bool has_unseen = (double)tasks->unseen_cpu_ns > total / 100;
    bool has_children =
        tasks->processes.count > (summary->job.ranks ? summary->job.ranks_found : 1);
    if (summary->windowed || !(has_children || has_unseen))
        return;

    size_t most = sheet->full ? FULL_PROGRAMS : BRIEF_PROGRAMS;
    if (sheet->cut >= CUT_ROWS)
        most = 1;
    if (tasks->programs.count == most + 1)
        most++;
    table_add_heading(&sheet->table, "Programs", TITLES("CPU time", "share", "largest"));
    double others_ns = 0;
    for (size_t i = 0; i < tasks->programs.count; i++)
        if (i < most)
            add_program(sheet, &tasks->programs.items[i], total);
        else
            others_ns += (double)tasks->programs.items[i].cpu_ns;
    if (tasks->programs.count > most) {
        table_add_row(&sheet->table, "%s others", sheet_count(tasks->programs.count - most).text);
        add_time(sheet, (int64_t)fmin(others_ns, 0x1p62), false, total);
    }
    if (has_unseen || tasks->may_lack_some) {
        table_add_row(&sheet->table, "short processes, not seen");
        add_time(sheet, tasks->unseen_cpu_ns, false, total);
    }
    table_print(&sheet->table, &sheet->screen);
    if (tasks->processes.count > tasks->programs.count && sheet->cut < CUT_REMARKS)
        print_extremes(sheet);
    sheet_flush(sheet);
}
