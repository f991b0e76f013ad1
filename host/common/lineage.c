#include "common/protocol.h"

#include <metrihost/helpers.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct lineage lineage_of(pid_t task)
{
    struct lineage lineage = {.processes = {task}};
    for (int i = 0; i + 1 < SHELL_MARK_MOST_PROCESSES && lineage.processes[i]; i++) {
        char line[256];
        if (metrihost_read_text(line, sizeof line, "/proc/%d/stat", lineage.processes[i]) < 0)
            break;
        const char *open = strchr(line, '('), *close = strrchr(line, ')');
        if (!open || !close || strlen(close) < sizeof ") S ")
            break;
        if (i == 1)
            snprintf(lineage.parent_name, sizeof lineage.parent_name, "%.*s",
                     (int)(close - open - 1), open + 1);
        lineage.processes[i + 1] = (pid_t)strtol(close + strlen(") S "), NULL, 10);
    }
    return lineage;
}
