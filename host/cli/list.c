#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "base/parse.h"
#include "base/wait.h"
#include "cli/command.h"
#include "cli/listing.h"
#include "common/fail.h"
#include "record/bundled.h"
#include "record/plugin_thread.h"
#include "record/sets.h"

enum { JSON = OPTION_LONG, PLUGIN_TIMEOUT };

static const struct command_option option_table[] = {
    {"json", JSON, NULL, "print JSON"},
    {"plugin-timeout", PLUGIN_TIMEOUT, "TIME",
     "give up on a plugin's call (default 10s; 0: never)"},
    {0},
};

static void add_metric(void *context, const struct bundled_listing *found)
{
    const struct metrihost_listing *entry = found->entry;
    struct listing *listing = context;
    if (!entry->why_not && strcmp(entry->name, "energy") == 0) /* several plugins make it up */
        array_for_each (row, &listing->metrics)
            if (!row->why_not && strcmp(row->name, entry->name) == 0)
                return;
    *array_push(&listing->metrics) = (struct listing_row){
        .name = xstrdup(entry->name),
        .source = xstrdup(found->source),
        .unit = xstrdup(entry->unit ? entry->unit : "#"),
        .description = xstrdup(entry->description ? entry->description : ""),
        .why_not = entry->why_not ? xstrdup(entry->why_not) : NULL,
    };
}

static void add_sets(struct listing *listing, const char *pattern)
{
    CLEANUP(strings_free) struct strings names = {0};
    set_list_installed(&names);
    array_for_each (name, &names) {
        CLEANUP(set_free) struct set set = {0};
        if ((pattern && !bundled_matches(pattern, *name)) || set_load(&set, *name))
            continue;
        *array_push(&listing->sets) = (struct listing_row){
            .name = xstrdup(*name), .unit = xstrdup(""), .description = xstrdup(set.description)};
    }
}

static int complain_of_no_match(const char *pattern, uint64_t timeout_ns)
{
    AUTO_FREE char *meant = bundled_suggest(pattern, timeout_ns);
    if (meant)
        fail(0, "nothing matches '%s'; did you mean '%s'?", pattern, meant);
    else
        fail(0, "nothing matches '%s'; `metrihost list '*'` shows every name", pattern);
    return command_fail(EXIT_FAILURE);
}

static int list_main(int argc, char **argv)
{
    bool as_json = false;
    uint64_t timeout_ns = PLUGIN_DEFAULT_TIMEOUT_NS;
    for (int key; (key = command_next_option(&list_command, argc, argv)) != OPTIONS_DONE;) {
        if (key == OPTIONS_BAD)
            return EXIT_USAGE;
        if (key == JSON)
            as_json = true;
        else if (parse_duration(optarg, &timeout_ns))
            return command_misused(&list_command, "--plugin-timeout: %s", fail_message());
    }
    if (argc - optind > 1)
        return command_misused(&list_command, "give one pattern, in quotes if it has a *");
    const char *pattern = argv[optind];

    CLEANUP(listing_free) struct listing listing = {0};
    wait_tell_with(command_tell);
    bundled_list(&(struct bundled_query){
        .pattern = pattern, .found = add_metric, .context = &listing, .timeout_ns = timeout_ns});
    add_sets(&listing, pattern);
    if (as_json)
        listing_print_json(stdout, &listing);
    else if (pattern && !listing.metrics.count && !listing.sets.count)
        return complain_of_no_match(pattern, timeout_ns);
    else
        listing_print(stdout, &listing);
    return EXIT_SUCCESS;
}

const struct command list_command = {
    .name = "list",
    .summary = "show what can be measured here; for the rest, why not",
    .usage = "[PATTERN] [--json]",
    .options = option_table,
    .examples = "metrihost list\n"
                "metrihost list cache\n"
                "metrihost list 'sched:*'",
    .main = list_main,
};
