#include "agent/plan.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct plan plan;

static void add_token(char **fields)
{
    struct resident *resident = plan.residents.items + plan.residents.count;
    if (plan.residents.count && strcmp(resident[-1].fields[PLAN_NAME], fields[PLAN_NAME]) == 0)
        resident--;
    else if (plan.residents.count < PLAN_MOST_PLUGINS)
        *resident = (struct resident){.index = (uint32_t)plan.residents.count++, .fields = fields};
    else
        return;
    resident->token_count++;
    resident->at_ticks |= strcmp(fields[PLAN_WHEN], PLAN_AT_TICKS) == 0;
    resident->at_boundaries |= strcmp(fields[PLAN_WHEN], PLAN_AT_BOUNDARIES) == 0;
}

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

bool plan_read(void)
{
    char *value = secure_getenv(PLAN_VARIABLE);
    size_t count;
    char **fields = value ? split(value, &count) : NULL;
    Dl_info self;
    if (!fields || count < PLAN_FIELD_COUNT || !dladdr(&plan, &self) ||
        strcmp(self.dli_fname, fields[PLAN_AGENT]) != 0) {
        free(fields);
        return false;
    }
    plan.may_refuse = strtol(fields[PLAN_COMMAND], NULL, 10) == getpid();
    memset(value, '0', strlen(fields[PLAN_COMMAND])); /* exec keeps the id */
    plan.agent = fields[PLAN_AGENT];
    plan.link = fields[PLAN_LINK];
    plan.interval_ns = strtoull(fields[PLAN_INTERVAL_NS], NULL, 10);
    plan.timeout_ns = strtoull(fields[PLAN_TIMEOUT_NS], NULL, 10);
    plan.residents.items = calloc(count / PLAN_TOKEN_FIELD_COUNT + 1, sizeof *plan.residents.items);
    if (!plan.residents.items || asprintf(&plan.variable, PLAN_VARIABLE "=%s", value) < 0) {
        plan.variable = NULL;
        return false;
    }
    for (size_t at = PLAN_FIELD_COUNT; at + PLAN_TOKEN_FIELD_COUNT <= count;
         at += PLAN_TOKEN_FIELD_COUNT)
        add_token(fields + at);
    return true;
}
