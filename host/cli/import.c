#include <errno.h>
#include <getopt.h>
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

enum { AS = OPTION_LONG, COLUMN, TIME, ZONE, OFFSET, START, DATES, DECIMAL, ENERGY_FROM };

static const struct command_option option_table[] = {
    {"as", AS, "NAME:UNIT", "what to call the meter, and its unit, such as wall:W"},
    {"energy-from", ENERGY_FROM, "LIST", "the meters or domains whose sum is `energy`",
     .is_repeatable = true},
    {"column", COLUMN, "COLUMN", "the readings' column, by title or by number from 1"},
    {"time", TIME, "COLUMN", "the column of the times, or of the dates"},
    {"zone", ZONE, "ZONE", "of times that name none: UTC, +01:00, Europe/Berlin (default: TZ)"},
    {"offset", OFFSET, "TIME", "add this to the log's times; -2s if its clock is 2 s ahead"},
    {"start", START, "DATE", "the times are seconds since this date and time"},
    {"dates", DATES, "ORDER", "dmy or mdy, for dates such as 01/02/2027"},
    {"decimal", DECIMAL, "MARK", "point or comma, for numbers such as 1,234"},
    {"quiet", 'q', NULL, "print nothing but errors"},
    {0},
};

struct import_invocation {
    struct log_options log;
    struct strings energy_from;
    const char *column, *start, *zone;
    bool quiet;
};

static int take_offset(const char *text, int64_t *offset_ns)
{
    const uint64_t MOST_NS = UINT64_C(1000000000000000000); /* 31 years */
    uint64_t ns = 0;
    int error = parse_duration(text + (*text == '-' || *text == '+'), &ns);
    if (!error && ns > MOST_NS)
        error = fail(ERANGE, "'%s' is too long", text);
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

/* Returns 0 for the first word, and 1 for the second. */
static int take_either(const char *option, const char *first, const char *second)
{
    if (strcmp(optarg, first) != 0 && strcmp(optarg, second) != 0)
        return fail(EINVAL, "%s takes %s or %s", option, first, second);
    return strcmp(optarg, second) == 0;
}

static int take_option(struct import_invocation *invocation, int key)
{
    struct log_options *log = &invocation->log;
    const char *fault;
    int result;
    switch (key) {
    case AS:
        fault = meter_spec_parse(&log->spec, optarg, strlen(optarg));
        return fault ? fail(EINVAL, "--as '%s': %s", optarg, fault) : 0;
    case ENERGY_FROM:
        return meters_add_energy_from(&invocation->energy_from, optarg);
    case COLUMN:
        invocation->column = optarg;
        return 0;
    case TIME:
        log->time_column = optarg;
        return 0;
    case ZONE:
        invocation->zone = optarg;
        return take_zone(optarg);
    case OFFSET:
        return take_offset(optarg, &log->offset_ns);
    case START:
        invocation->start = optarg;
        return 0;
    case DATES:
        result = take_either("--dates", "dmy", "mdy");
        log->order = result ? ORDER_MONTH_FIRST : ORDER_DAY_FIRST;
        return result;
    case DECIMAL:
        result = take_either("--decimal", "point", "comma");
        log->decimal_mark = result ? ',' : '.';
        return result;
    default:
        invocation->quiet = true;
        return 0;
    }
}

/* Returns an exit status. */
static int parse(struct import_invocation *invocation, int argc, char **argv)
{
    struct log_options *log = &invocation->log;
    for (int key; (key = command_next_option(&import_command, argc, argv)) != OPTIONS_DONE;) {
        if (key == OPTIONS_BAD)
            return EXIT_USAGE;
        if (take_option(invocation, key) < 0)
            return command_fail(EXIT_USAGE);
    }
    if (argc - optind != 2)
        return command_misused(&import_command, "give a run or campaign, and then the meter's log");
    if (!log->spec.name[0])
        return command_misused(&import_command, "give the meter's name and unit, as --as wall:W");
    if (invocation->column)
        snprintf(log->spec.field, sizeof log->spec.field, "%s", invocation->column);
    if (!invocation->start)
        return EXIT_SUCCESS;
    struct log_time start;
    if (!log_time_parse(invocation->start, log->order, &start) || !start.has_date ||
        !start.has_clock || (start.is_ambiguous && !log->order))
        return command_misused(&import_command, "write --start as '2027-01-02 15:04:05'");
    log->start_ns = log_clock_ns(&(struct log_clock){0}, &start);
    return EXIT_SUCCESS;
}

/* All that was assumed, so that a wrong guess shows. */
static void tell_of_log(const struct meter_log *log, const struct import_invocation *invocation)
{
    fprintf(stderr, "Read %s readings from column %s.\n",
            quantity_whole(log->readings.count, "#").text, log->column);
    char zone[32] = "";
    time_t first = log->readings.items->time / 1000000000;
    strftime(zone, sizeof zone, "%Z, %z", localtime(&first));
    if (log->is_local && !invocation->zone)
        fprintf(stderr,
                "Its times name no zone, so they are taken as this machine's (%s); --zone "
                "changes that.\n",
                zone);
    if (log->blanks)
        fprintf(stderr, "Rows with no reading, passed over: %zu.\n", log->blanks);
    if (log->spread)
        fprintf(stderr, "Readings that share a time, spaced out evenly: %zu.\n", log->spread);
}

static int import_into_run(const char *path, const struct import_request *request, bool quiet)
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

static int import_into_campaign(const char *path, const struct import_request *request, bool quiet)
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

static int import(const struct import_invocation *invocation, const char *path, const char *file)
{
    AUTO_FREE char *text = NULL;
    CLEANUP(meter_log_free) struct meter_log log = {0};
    int error = csv_load(file, &text);
    if (error || (error = meter_log_parse(text, &invocation->log, &log)))
        return fail_context(error, "%s", file);
    if (!invocation->quiet)
        tell_of_log(&log, invocation);
    struct import_request request = {.spec = &invocation->log.spec,
                                     .log = &log,
                                     .file = basename(file),
                                     .energy_from = &invocation->energy_from};
    error = folder_is_campaign(path) ? import_into_campaign(path, &request, invocation->quiet)
                                     : import_into_run(path, &request, invocation->quiet);
    return error ? fail_context(error, "cannot import into %s", path) : 0;
}

static int import_main(int argc, char **argv)
{
    struct import_invocation invocation = {0};
    int status = parse(&invocation, argc, argv);
    if (status == EXIT_SUCCESS && import(&invocation, argv[optind], argv[optind + 1]))
        status = command_fail(EXIT_FAILURE);
    strings_free(&invocation.energy_from);
    return status;
}

const struct command import_command = {
    .name = "import",
    .summary = "add a meter's log to a stored run or campaign",
    .usage = "DIR FILE.csv --as NAME:UNIT [OPTIONS]",
    .options = option_table,
    .examples =
        "metrihost import run wall.csv --as wall:W --energy-from wall\n"
        "metrihost import sweep plug.csv --as plug:kWh --column Total --zone UTC --offset -2s",
    .main = import_main,
};
