#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "base/quantity.h"
#include "campaign/folder.h"
#include "campaign/import.h"
#include "cli/campaigns.h"
#include "cli/command.h"
#include "common/fail.h"
#include "record/meters.h"
#include "report/report.h"

enum { AS = OPTION_LONG, ZONE, OFFSET, DATES, DECIMAL, ENERGY_FROM };

static struct log_options options;
static struct strings energy_from;
static const char *column, *start;
static bool has_zone, quiet;

static const struct command_option option_table[] = {
    {"as", AS, "NAME:UNIT", "what to call the meter, and its unit, such as wall:W"},
    {"energy-from", ENERGY_FROM, "LIST", "the meters or domains whose sum is `energy`",
     .is_repeatable = true},
    {"column", 0, "COLUMN", "the readings' column, by title or by number from 1", .text = &column},
    {"time", 0, "COLUMN", "the column of the times, or of the dates", .text = &options.time_column},
    {"zone", ZONE, "ZONE", "of times that name none: UTC, +01:00, Europe/Berlin (default: TZ)"},
    {"offset", OFFSET, "TIME", "add this to the log's times; -2s if its clock is 2 s ahead"},
    {"start", 0, "DATE", "the times are seconds since this date and time", .text = &start},
    {"dates", DATES, "ORDER", "dmy or mdy, for dates such as 01/02/2027"},
    {"decimal", DECIMAL, "MARK", "point or comma, for numbers such as 1,234"},
    {"quiet", 'q', NULL, "print nothing but errors", .flag = &quiet},
    {0},
};

static int take_offset(const char *text, int64_t *offset_ns)
{
    uint64_t ns = 0;
    int error = parse_duration(text + (*text == '-' || *text == '+'), &ns);
    *offset_ns = *text == '-' ? -(int64_t)ns : (int64_t)ns;
    return error ? fail_context(error, "--offset") : 0;
}

/* The C library takes a zone that it does not know for UTC. */
static int take_zone(const char *zone)
{
    int east;
    AUTO_FREE char *rule = NULL;
    const char *folder = getenv("TZDIR");
    if (log_zone_parse(zone, &east))
        rule =
            xasprintf("UTC%c%d:%02d", east > 0 ? '-' : '+', abs(east) / 3600, abs(east) / 60 % 60);
    else if (!strchr(zone, '/') || !files_exist(folder ? folder : "/usr/share/zoneinfo", zone))
        return fail(EINVAL,
                    "--zone: this machine knows no zone '%s'; write UTC, +01:00 or a name "
                    "such as Europe/Berlin",
                    zone);
    setenv("TZ", rule ? rule : zone, 1);
    return 0;
}

static int take_option(const struct command_option *option, const char *value)
{
    const char *fault;
    switch (option->key) {
    case AS:
        fault = meter_spec_parse(&options.spec, value, strlen(value));
        return fault ? fail(EINVAL, "--as '%s': %s", value, fault) : 0;
    case ZONE:
        has_zone = true;
        return take_zone(value);
    case OFFSET:
        return take_offset(value, &options.offset_ns);
    case DATES:
        options.order = strcmp(value, "mdy") == 0 ? ORDER_MONTH_FIRST : ORDER_DAY_FIRST;
        return text_matches(value, "@(dmy|mdy)") ? 0 : fail(EINVAL, "--dates takes dmy or mdy");
    case DECIMAL:
        options.decimal_mark = strcmp(value, "comma") == 0 ? ',' : '.';
        return text_matches(value, "@(point|comma)")
                   ? 0
                   : fail(EINVAL, "--decimal takes point or comma");
    default:
        return meters_add_energy_from(&energy_from, value);
    }
}

/* All that was assumed, so that a wrong guess shows. */
static void tell_of_log(const struct meter_log *log)
{
    fprintf(stderr, "Read %s readings from column %s.\n",
            quantity_whole(log->readings.count, "#").text, log->column);
    char zone[32] = "";
    time_t first = log->readings.items->time / 1000000000;
    strftime(zone, sizeof zone, "%Z, %z", localtime(&first));
    if (log->is_local && !has_zone)
        fprintf(stderr,
                "Its times name no zone, so they are taken as this machine's (%s); --zone "
                "changes that.\n",
                zone);
    if (log->blanks)
        fprintf(stderr, "Rows with no reading, passed over: %zu.\n", log->blanks);
    if (log->spread)
        fprintf(stderr, "Readings that share a time, spaced out evenly: %zu.\n", log->spread);
}

static int import_into_run(const char *path, const struct import_request *request)
{
    int error = import_check(path, request);
    if (error || (error = import_into(path, request)) || quiet)
        return error;
    CLEANUP(summary_free) struct summary *summary = NULL;
    error = summary_read(path, &(struct summary_options){.buckets = TERMINAL_BUCKETS}, &summary);
    if (!error)
        terminal_report(stdout, summary, TERMINAL_BRIEF);
    return error;
}

static int import_into_campaign(const char *path, const struct import_request *request)
{
    struct import_counts counts = {0};
    int error = campaign_import(path, request, &counts);
    if (!error && files_exist(path, "results.json"))
        error = campaigns_store_results(path);
    if (!error && counts.unmeasured)
        fprintf(stderr, "metrihost: the log gives no whole figure for %zu of the %zu runs\n",
                counts.unmeasured, counts.runs);
    if (!error && !quiet)
        fprintf(stderr, "Added %s to every run. `metrihost report %s` shows the results.\n",
                request->spec->name, path);
    return error;
}

static int import(const char *path, const char *file)
{
    AUTO_FREE char *text = NULL;
    CLEANUP(meter_log_free) struct meter_log log = {0};
    int error = csv_load(file, &text);
    if (error || (error = meter_log_parse(text, &options, &log)))
        return fail_context(error, "%s", file);
    if (!quiet)
        tell_of_log(&log);
    struct import_request request = {
        .spec = &options.spec, .log = &log, .file = basename(file), .energy_from = &energy_from};
    error = folder_is_campaign(path) ? import_into_campaign(path, &request)
                                     : import_into_run(path, &request);
    return error ? fail_context(error, "cannot import into %s", path) : 0;
}

static bool take_start(void)
{
    struct log_time time;
    if (!log_time_parse(start, options.order, &time) || !time.has_date || !time.has_clock ||
        (time.is_ambiguous && !options.order))
        return false;
    options.start_ns = log_clock_ns(&(struct log_clock){0}, &time);
    return true;
}

static int import_main(int count, char **operands)
{
    if (count != 2)
        return command_misused(&import_command, "give a run or campaign, and then the meter's log");
    if (!options.spec.name[0])
        return command_misused(&import_command, "give the meter's name and unit, as --as wall:W");
    if (column)
        snprintf(options.spec.field, sizeof options.spec.field, "%s", column);
    if (start && !take_start())
        return command_misused(&import_command, "write --start as '2027-01-02 15:04:05'");
    return import(operands[0], operands[1]) ? command_fail(EXIT_FAILURE) : EXIT_SUCCESS;
}

const struct command import_command = {
    .name = "import",
    .summary = "add a meter's log to a stored run or campaign",
    .usage = "DIR FILE.csv --as NAME:UNIT [OPTIONS]",
    .options = option_table,
    .examples =
        "metrihost import run wall.csv --as wall:W --energy-from wall\n"
        "metrihost import sweep plug.csv --as plug:kWh --column Total --zone UTC --offset -2s",
    .take = take_option,
    .main = import_main,
};
