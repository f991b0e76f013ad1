#include "base/process.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "base/memory.h"

enum { STACK_SIZE = 1536 * 1024 };

int thread_start(pthread_t *thread, void *(*run)(void *context), void *context)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    int code = pthread_create(thread, &attributes, run, context);
    pthread_attr_destroy(&attributes);
    return code;
}

/* Fields of /proc/PID/stat, numbered as in proc(5). */
enum { STAT_NAME = 2, STAT_ENV_START = 50 };

/*
 * The loader only removes pointers from `environ`; the strings stay where execve put them. A
 * process with AT_SECURE cannot open its /proc/self/environ. Returns NULL if their address is
 * unknown.
 */
static char **list_strings_of_exec(void)
{
    char text[2048];
    FILE *file = fopen("/proc/self/stat", "re");
    if (!file)
        return NULL;
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    char *field = strrchr(text, ')');
    for (int i = STAT_NAME; field && i < STAT_ENV_START; i++)
        field = strchr(field + 1, ' ');
    if (!field)
        return NULL;
    char *start = (char *)strtoul(field, &field, 10);
    char *end = (char *)strtoul(field, NULL, 10);
    if (!start)
        return NULL;

    ARRAY(char *) strings = {0};
    for (char *string = start; string < end; string += strlen(string) + 1)
        *array_push(&strings) = string;
    *array_push(&strings) = NULL;
    return strings.items;
}

char **environment_given(void)
{
    static char **given;
    if (!given && getauxval(AT_SECURE))
        given = list_strings_of_exec();
    return given ? given : environ;
}

const char *environment_get(const char *name)
{
    size_t length = strlen(name);
    for (char **entry = environment_given(); *entry; entry++)
        if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
            return *entry + length + 1;
    return NULL;
}
