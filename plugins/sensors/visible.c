#include "sensors.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static bool read_variable_of(pid_t pid, const char *name, char value[VARIABLE_SIZE])
{
    char path[32], *entry = NULL;
    snprintf(path, sizeof path, "/proc/%d/environ", pid);
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    size_t size, length = strlen(name);
    bool found = false;
    while (!found && getdelim(&entry, &size, '\0', file) > 0)
        found = strncmp(entry, name, length) == 0 && entry[length] == '=';
    if (found)
        snprintf(value, VARIABLE_SIZE, "%s", entry + length + 1);
    free(entry);
    fclose(file);
    return found;
}

static bool read_common_variable(const struct metrihost_target *target, const char *name,
                                 char value[VARIABLE_SIZE])
{
    char other[VARIABLE_SIZE];
    bool is_common = read_variable_of(target->pid, name, value);
    for (uint32_t i = 1; is_common && i < target->pid_count; i++)
        is_common = read_variable_of(target->pids[i], name, other) && strcmp(value, other) == 0;
    return is_common;
}

bool visible_variable(const char *name, char value[VARIABLE_SIZE])
{
    const struct metrihost_target *target = catalog_target();
    if (target->kind == METRIHOST_TARGET_PROCESS)
        return read_common_variable(target, name, value);
    const char *own = getenv(name); /* a command inherits ours */
    if (!own || target->kind == METRIHOST_TARGET_SYSTEM)
        return false;
    snprintf(value, VARIABLE_SIZE, "%s", own);
    return true;
}

/* Its place in the list, or a number past the end. */
static size_t find_entry(const struct gpu_list *list, const char *entry)
{
    if (isdigit((unsigned char)entry[0]))
        return strtoul(entry, NULL, 10);
    size_t place = SIZE_MAX, matches = 0;
    for (size_t i = 0; i < list->count && strlen(entry) > strlen("GPU-"); i++) {
        if (strncasecmp(list->items[i].uuid, entry, strlen(entry)) == 0) {
            place = i;
            matches++;
        }
    }
    return matches == 1 ? place : SIZE_MAX;
}

void visible_filter(struct gpu_list *list, const char *text,
                    void (*translate)(char entry[IDENTITY_SIZE]))
{
    const struct gpu_list all = *list;
    bool named[MOST_GPUS] = {false};
    list->count = 0;
    while (*text) {
        char entry[IDENTITY_SIZE];
        text += strspn(text, " ");
        snprintf(entry, sizeof entry, "%.*s", (int)strcspn(text, ", "), text);
        if (translate)
            translate(entry);
        size_t place = find_entry(&all, entry);
        if (place >= all.count || named[place])
            return;
        named[place] = true;
        list->items[list->count++] = all.items[place];
        text += strcspn(text, ",");
        text += *text == ',';
    }
}

bool visible_has(const struct gpu_list *list, unsigned key)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].key == key)
            return true;
    return false;
}
