#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/command.h"
#include "common/clock.h"
#include "common/link.h"
#include "common/region_filter.h"

static bool is_phase;

static const struct command_option option_table[] = {
    {"phase", 0, NULL, "with begin: the region is a phase", .flag = &is_phase},
    {0},
};

/* A begin takes the time last and an end takes it first, so that the region holds little of us. */
static void send_mark(struct record_shell_mark *record, const char *name)
{
    record->time = clock_now();
    /* Not secure_getenv, which gives nothing to a metrihost that has file capabilities. */
    if (!link_use_recorder(getenv(LINK_VARIABLE)))
        return;
    region_filter_load();
    if (!region_filter_wants(name))
        return;
    record->deepest = region_filter_deepest();

    struct lineage lineage;
    if (link_shares_pid_namespace() || !link_ask_lineage(&lineage))
        lineage = lineage_of(getpid());
    if (!lineage.processes[1]) /* without /proc */
        lineage.processes[1] = getppid();
    memcpy(record->processes, lineage.processes, sizeof record->processes);

    struct channel channel;
    if (!link_open(LINK_RECORDS, &channel, LINK_SMALL_CAPACITY, 0))
        return; /* the recording is over, which must not fail the script */
    if (!(record->header.flags & SHELL_MARK_END))
        record->time = clock_now();
    channel_record(&channel, &record->header, sizeof *record,
                   (const char *[]){name, lineage.parent_name, NULL});
    link_close(&channel, 0);
}

static int mark_main(int count, char **operands)
{
    if (count != 2)
        return command_misused(&mark_command, "give begin or end, and one name; quote a name that "
                                              "has blanks");
    struct record_shell_mark record = {.header.type = RECORD_SHELL_MARK,
                                       .kind = is_phase ? CALL_PHASE : CALL_REGION};
    const char *action = operands[0], *name = operands[1];
    if (strcmp(action, "end") == 0)
        record.header.flags = SHELL_MARK_END;
    else if (strcmp(action, "begin") != 0)
        return command_misused(&mark_command, "'%s' is neither begin nor end", action);
    if (!*name || strlen(name) > CALL_LONGEST_NAME)
        return command_misused(&mark_command, "a name must have 1 to %d bytes", CALL_LONGEST_NAME);
    send_mark(&record, name);
    return EXIT_SUCCESS;
}

const struct command mark_command = {
    .name = "mark",
    .summary = "begin or end a region, from a script that is being recorded",
    .usage = "begin|end NAME",
    .options = option_table,
    .examples = "metrihost mark begin build; make; metrihost mark end build",
    .main = mark_main,
};
