#include "inject/measuring.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The fields and their text are one block, which is kept for good. */
static char **split(const char *value, size_t *count)
{
    *count = 0;
    for (const char *c = value; *c; c++)
        *count += *c == *PLAN_SEPARATOR;
    char **fields = malloc(*count * sizeof *fields + strlen(value) + 1);
    if (!fields)
        return NULL;
    char *rest = memcpy(fields + *count, value, strlen(value) + 1);
    for (size_t i = 0; i < *count; i++)
        fields[i] = strsep(&rest, PLAN_SEPARATOR);
    return fields;
}

bool plan_read(struct agent_plan *plan)
{
    char *value = secure_getenv(PLAN_VARIABLE);
    size_t count;
    char **fields = value ? split(value, &count) : NULL;
    Dl_info self;
    if (!fields || count < PLAN_FIELD_COUNT || !dladdr(plan_read, &self) ||
        strcmp(self.dli_fname, fields[PLAN_AGENT]) != 0) {
        free(fields);
        return false;
    }
    *plan = (struct agent_plan){
        .agent = fields[PLAN_AGENT],
        .folder = fields[PLAN_FOLDER],
        .link = fields[PLAN_LINK],
        .interval_ns = strtoull(fields[PLAN_INTERVAL_NS], NULL, 10),
        .timeout_ns = strtoull(fields[PLAN_TIMEOUT_NS], NULL, 10),
        .responsible_pid = strtol(fields[PLAN_RESPONSIBLE], NULL, 10),
        .tokens = fields + PLAN_FIELD_COUNT,
        .token_count = (count - PLAN_FIELD_COUNT) / PLAN_TOKEN_FIELD_COUNT,
        .recorder_was_stuck = plan_says_stuck(value),
        .may_refuse = strtol(fields[PLAN_COMMAND], NULL, 10) == getpid(),
    };
    memset(value, '0', strlen(fields[PLAN_COMMAND])); /* exec keeps the id */
    if (asprintf(&plan->variable, PLAN_VARIABLE "=%s", value) < 0)
        plan->variable = NULL;
    return plan->variable != NULL;
}

bool plan_is_in(const struct agent_plan *plan, const char *text)
{
    return strchr(text, *PLAN_SEPARATOR) && strstr(text, plan->link);
}

bool plan_says_stuck(const char *text)
{
    return strchr(text, *PLAN_SEPARATOR)[1] == '1';
}

void plan_set_stuck(char *text, bool is_stuck)
{
    if (plan_says_stuck(text) != is_stuck)
        strchr(text, *PLAN_SEPARATOR)[1] = is_stuck ? '1' : '0';
}
