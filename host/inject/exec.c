/*
 * Follows the program into the programs that it starts. Much of this runs after vfork, so it
 * allocates only on the stack.
 */
#include <alloca.h>
#include <pthread.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/link.h"
#include "common/program.h"
#include "inject/measuring.h"

#define PRELOAD "LD_PRELOAD="

/* One call that starts a program. */
struct start {
    int (*call)(const struct start *start, char *const *environment);
    const char *name;
    bool searches; /* for `name` on PATH */
    char *const *words;
    int fd;
    /* Of posix_spawn. */
    pid_t *child;
    const posix_spawn_file_actions_t *actions;
    const posix_spawnattr_t *attributes;
};

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static const char *find_variable(char *const *environment, const char *prefix)
{
    for (; environment && *environment; environment++)
        if (starts_with(*environment, prefix))
            return *environment;
    return NULL;
}

/* Copies the libraries of a preload list but the agent, each after a colon. */
static void append_other_libraries(char *end, const char *list)
{
    for (size_t length; *list; list += length + (list[length] != '\0')) {
        length = strcspn(list, ": ");
        if (length && !(length == strlen(agent.plan.agent) && starts_with(list, agent.plan.agent)))
            end = mempcpy(stpcpy(end, ":"), list, length);
    }
    *end = '\0';
}

/* Makes the call with the agent's two variables put in, or taken out. */
static int call_with_agent(const struct start *start, char *const *given, bool has_agent)
{
    const char *preload = find_variable(given, PRELOAD);
    const char *list = preload ? preload + strlen(PRELOAD) : "";
    const char *plan_variable = find_variable(given, PLAN_VARIABLE "=");
    bool is_stuck = *agent.recorder_is_stuck;
    plan_set_stuck(agent.plan.variable, is_stuck);
    if (!plan_variable ||
        (plan_is_in(&agent.plan, plan_variable) && plan_says_stuck(plan_variable) != is_stuck))
        plan_variable = agent.plan.variable;
    /* Another plan is that of a metrihost that we are measuring. */
    if (has_agent && plan_variable != agent.plan.variable && strstr(list, agent.plan.agent))
        return start->call(start, given);

    char *new_preload = alloca(sizeof PRELOAD + strlen(agent.plan.agent) + strlen(list) + 1);
    append_other_libraries(stpcpy(stpcpy(new_preload, PRELOAD), has_agent ? agent.plan.agent : ""),
                           list);
    size_t count = 0;
    while (given && given[count])
        count++;
    char **environment = alloca((count + 3) * sizeof *environment), **end = environment;
    for (size_t i = 0; i < count; i++)
        if (!starts_with(given[i], PRELOAD) && !starts_with(given[i], PLAN_VARIABLE "="))
            *end++ = given[i];
    if (strlen(new_preload) > strlen(PRELOAD))
        *end++ = new_preload;
    if (has_agent)
        *end++ = (char *)plan_variable;
    *end = NULL;
    return start->call(start, environment);
}

static struct link_message describe(enum link_kind kind, const char *path)
{
    int cancel_state; /* reading the file is a cancellation point, and exec is none */
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    struct link_message message = {.kind = kind, .program_kind = program_inspect(path)};
    pthread_setcancelstate(cancel_state, NULL);
    memcpy(message.text, path, strnlen(path, sizeof message.text - 1));
    return message;
}

static int spawn(const struct start *start, char *const *environment, const char *path)
{
    struct link_message message = describe(LINK_SPAWNED, path);
    int code = call_with_agent(start, environment, message.program_kind != PROGRAM_FOREIGN);
    if (code)
        return code;
    message.child = *start->child;
    if (!link_announce(&message))
        agent_count_absence(&agent);
    return 0;
}

static int exec(const struct start *start, char *const *environment, const char *path)
{
    struct link_message message = describe(LINK_EXEC, path);
    if (!link_announce(&message))
        agent_count_absence(&agent);
    bool has_ended = measuring_end(PROCESS_EXECS);
    int result = call_with_agent(start, environment, message.program_kind != PROGRAM_FOREIGN);
    message.kind = LINK_EXEC_FAILED;
    link_announce(&message);
    if (has_ended)
        measuring_begin();
    return result;
}

static int follow(const struct start *start, char *const *environment)
{
    if (!agent.plan.variable || !start->name)
        return start->call(start, environment);
    if (agent.is_restricted)
        return call_with_agent(start, environment, false);
    const char *path = start->name;
    if (start->searches && !strchr(path, '/'))
        path = program_find(path, alloca(PATH_MAX)); /* only then: a signal stack is small */
    /* The actions of a spawn may change the folder first. */
    if (start->child)
        return spawn(start, environment, path ? path : start->name);
    /* Shells try one folder after another, and that must not end the measuring each time. */
    if (!path || (start->fd < 0 && !program_is_executable(path)))
        return call_with_agent(start, environment, true);
    return exec(start, environment, path);
}

static int call_exec(const struct start *start, char *const *environment)
{
    if (start->fd >= 0)
        return NEXT(fexecve)(start->fd, start->words, environment);
    return (start->searches ? NEXT(execvpe) : NEXT(execve))(start->name, start->words, environment);
}

static int follow_exec(const char *name, bool searches, char *const *words,
                       char *const *environment)
{
    return follow(
        &(struct start){
            .call = call_exec, .name = name, .searches = searches, .words = words, .fd = -1},
        environment);
}

INTERPOSE(int, execve, const char *path, char *const *words, char *const *environment)
{
    return follow_exec(path, false, words, environment);
}

INTERPOSE(int, execv, const char *path, char *const *words)
{
    return follow_exec(path, false, words, environ);
}

INTERPOSE(int, execvpe, const char *name, char *const *words, char *const *environment)
{
    return follow_exec(name, true, words, environment);
}

INTERPOSE(int, execvp, const char *name, char *const *words)
{
    return follow_exec(name, true, words, environ);
}

INTERPOSE(int, fexecve, int fd, char *const *words, char *const *environment)
{
    if (fd < 0)
        return NEXT(fexecve)(fd, words, environment);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    return follow(&(struct start){.call = call_exec, .name = path, .words = words, .fd = fd},
                  environment);
}

enum listed_form { LISTED_PATH, LISTED_SEARCH, LISTED_ENVIRONMENT };

static int exec_listed(const char *name, enum listed_form form, const char *first, va_list rest)
{
    va_list counting;
    va_copy(counting, rest);
    size_t count = 0;
    for (const char *word = first; word; word = va_arg(counting, const char *))
        count++;
    va_end(counting);
    char **words = alloca((count + 1) * sizeof *words);
    words[0] = (char *)first;
    for (size_t i = 1; i <= count; i++)
        words[i] = va_arg(rest, char *);
    return follow_exec(name, form == LISTED_SEARCH, words,
                       form == LISTED_ENVIRONMENT ? va_arg(rest, char **) : environ);
}

#define LISTED_EXEC(function, form)                                                                \
    INTERPOSE(int, function, const char *name, const char *first, ...)                             \
    {                                                                                              \
        va_list rest;                                                                              \
        va_start(rest, first);                                                                     \
        int result = exec_listed(name, form, first, rest);                                         \
        va_end(rest);                                                                              \
        return result;                                                                             \
    }

LISTED_EXEC(execl, LISTED_PATH)
LISTED_EXEC(execlp, LISTED_SEARCH)
LISTED_EXEC(execle, LISTED_ENVIRONMENT)

static int call_spawn(const struct start *start, char *const *environment)
{
    return (start->searches ? NEXT(posix_spawnp) : NEXT(posix_spawn))(
        start->child, start->name, start->actions, start->attributes, start->words, environment);
}

static int follow_spawn(bool searches, pid_t *child, const char *name,
                        const posix_spawn_file_actions_t *actions,
                        const posix_spawnattr_t *attributes, char *const *words,
                        char *const *environment)
{
    pid_t unwanted;
    struct start start = {.call = call_spawn,
                          .name = name,
                          .searches = searches,
                          .words = words,
                          .child = child ? child : &unwanted,
                          .actions = actions,
                          .attributes = attributes};
    return follow(&start, environment);
}

#define SPAWN(function, searches)                                                                  \
    INTERPOSE(int, function, pid_t *child, const char *name,                                       \
              const posix_spawn_file_actions_t *actions, const posix_spawnattr_t *attributes,      \
              char *const *words, char *const *environment)                                        \
    {                                                                                              \
        return follow_spawn(searches, child, name, actions, attributes, words, environment);       \
    }

SPAWN(posix_spawn, false)
SPAWN(posix_spawnp, true)

/* system and popen start their shell within the C library, with the environment as it is. */
static void check_environment(const char *command)
{
    if (!agent.plan.variable || !command)
        return;
    char *value = getenv(PLAN_VARIABLE);
    const char *preload = getenv("LD_PRELOAD");
    if (!value || !preload || !strstr(preload, agent.plan.agent))
        agent_count_absence(&agent);
    else if (plan_is_in(&agent.plan, value))
        plan_set_stuck(value, *agent.recorder_is_stuck);
}

INTERPOSE(int, system, const char *command)
{
    check_environment(command);
    return NEXT(system)(command);
}

INTERPOSE(FILE *, popen, const char *command, const char *mode)
{
    check_environment(command);
    return NEXT(popen)(command, mode);
}
