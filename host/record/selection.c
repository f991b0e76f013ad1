#include "record/selection.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/fail.h"
#include "record/bundled.h"
#include "record/cpuinfo.h"
#include "record/plugin_thread.h"
#include "record/set_listing.h"

static void add_event(struct selection *selection, int source, const char *token, const char *label)
{
    array_for_each (known, &selection->events)
        if (known->source == source && strcmp(known->token, token) == 0)
            return;
    *array_push(&selection->events) =
        (struct event_request){.token = xstrdup(token), .label = xstrdup(label), .source = source};
}

static void add_typed_event(struct selection *selection, const char *text, size_t length)
{
    while (length && isspace((unsigned char)text[length - 1]))
        length--;
    if (!length)
        return;
    AUTO_FREE char *typed = xstrndup(text, length);
    /* "perf::CYCLES" is a name of libpfm4's, not one with a source before it. */
    const char *colon = strchr(typed, ':');
    int source = colon && colon[1] != ':' ? bundled_find(typed, (size_t)(colon - typed)) : -1;
    add_event(selection, source, source < 0 ? typed : colon + 1, typed);
}

/* Up to the next comma outside {groups} and pmu/terms/. A lone '/' is part of a name. */
static size_t event_length(const char *text)
{
    const char *at = text;
    for (; *at && *at != ','; at++) {
        if (*at == '{' && strchr(at, '}'))
            at = strchr(at, '}');
        if (*at != '/' || !strchr(at + 1, '/'))
            continue;
        /* Terms end in '/', then perhaps modifiers; in "package-0/dram,gpu0/power" they do not. */
        const char *closing = strchr(at + 1, '/');
        size_t modifiers = strspn(closing + 1, ":ukhIGHpPSDWFe");
        if (strchr(", \t+", closing[1 + modifiers]))
            at = closing;
    }
    return (size_t)(at - text);
}

static const char *take_plus(struct selection *selection, const char *argument)
{
    if (*argument != '+')
        return argument;
    selection->adds_to_defaults = true;
    return argument + 1;
}

int selection_add_events(struct selection *selection, const char *list)
{
    static const char separators[] = ", \t\r\n\f\v";
    list = take_plus(selection, list);
    if (!list[strspn(list, separators)])
        return fail(EINVAL, "the list of events is empty; `metrihost list` shows their names");
    while (*(list += strspn(list, separators))) {
        size_t length = event_length(list);
        add_typed_event(selection, list, length);
        list += length;
    }
    return 0;
}

int selection_add_set_events(struct selection *selection, const struct set *set)
{
    int error = 0;
    array_for_each (list, &set->events)
        error = error ? error : selection_add_events(selection, *list);
    return error;
}

int selection_add_set(struct selection *selection, const char *name)
{
    CLEANUP(set_free) struct set set = {0};
    name = take_plus(selection, name);
    int error = set_load(&set, name, cpuinfo_family());
    if (error)
        return error;
    if (*set.cannot)
        return set_refuse(name, set.cannot, PLUGIN_DEFAULT_TIMEOUT_NS);
    size_t first = selection->events.count;
    error = selection_add_set_events(selection, &set);
    for (size_t i = first; i < selection->events.count; i++)
        selection->events.items[i].set = xstrdup(name);
    array_for_each (formula, &set.formulas)
        strings_add_once(&selection->formulas, *formula);
    return error;
}

static bool is_file_name(const char *word)
{
    return strchr(word, '/') || strstr(word, ".so");
}

/* "DIR/libNAME.so.1" is NAME. */
static char *plugin_name(const char *word)
{
    if (!is_file_name(word))
        return xstrdup(word);
    const char *name = basename(word);
    name += text_starts_with(name, "lib") ? strlen("lib") : 0;
    return xstrndup(name, strcspn(name, "."));
}

static char *plugin_library(const char *word)
{
    if (!is_file_name(word))
        return xasprintf("lib%s.so", word);
    /* dlopen would not look here, and should only because the user named the file. */
    return !strchr(word, '/') && access(word, F_OK) == 0 ? xasprintf("./%s", word) : xstrdup(word);
}

static struct plugin_request *find_plugin(struct selection *selection, const char *name)
{
    array_for_each (known, &selection->plugins)
        if (strcmp(known->name, name) == 0)
            return known;
    return NULL;
}

/* `token` may be NULL. */
static int add_plugin(struct selection *selection, const char *word, const char *token)
{
    const char *bare = bundled_strip_prefix(word);
    int source = bare == word ? ANY_SOURCE : bundled_find(bare, strlen(bare));
    if (source >= 0 && !token)
        return fail(EINVAL, "plugin %s needs a token; write --plugin %s=NAME, or -e NAME", word,
                    word);
    if (source >= 0) {
        add_event(selection, source, token, token);
        return 0;
    }
    AUTO_FREE char *name = plugin_name(word);
    AUTO_FREE char *library = plugin_library(word);
    if (!*name)
        return fail(EINVAL, "'%s' names no plugin; write NAME, or the path of libNAME.so", word);
    struct plugin_request *request = find_plugin(selection, name);
    if (!request) {
        request = array_push(&selection->plugins);
        *request = (struct plugin_request){.name = xstrdup(name), .library = xstrdup(library)};
    } else if (is_file_name(word) && strcmp(request->library, library) != 0) {
        return fail(EINVAL, "plugin %s is given as both %s and %s; name it one way", name,
                    request->library, library);
    }
    if (token)
        strings_add_once(&request->tokens, token);
    return 0;
}

int selection_add_plugin(struct selection *selection, const char *argument)
{
    const char *equals = strchrnul(argument, '=');
    AUTO_FREE char *word = xstrndup(argument, (size_t)(equals - argument));
    return add_plugin(selection, word, *equals ? equals + 1 : NULL);
}

char *plugin_variable(const char *name)
{
    char *variable = xasprintf("SCOREP_METRIC_%s", name);
    for (char *c = variable; *c; c++)
        *c = (char)toupper((unsigned char)*c);
    return variable;
}

/* The pieces of SCOREP_METRIC_`name``suffix`, split by SCOREP_METRIC_`separator_name`_SEP. */
static struct strings read_list(const char *name, const char *suffix, const char *separator_name)
{
    AUTO_FREE char *stem = plugin_variable(name);
    AUTO_FREE char *variable = xasprintf("%s%s", stem, suffix);
    AUTO_FREE char *separator_variable = xasprintf("SCOREP_METRIC_%s_SEP", separator_name);
    const char *value = getenv(variable), *separators = getenv(separator_variable);
    struct strings pieces = {0};
    strings_split(&pieces, or_empty(value), separators && *separators ? separators : ",");
    return pieces;
}

static void add_built_in_sources(struct selection *selection)
{
    /* PERF's names go to any source: unprivileged, only proc has their true counts. */
    static const struct {
        const char *variable, *source;
    } built_ins[] = {{"PAPI", "papi"}, {"PERF", ""}, {"RUSAGE", "proc"}};
    static const char *const suffixes[] = {"", "_PER_PROCESS"};

    for (size_t i = 0; i < COUNT_OF(built_ins); i++) {
        int source = bundled_find(built_ins[i].source, strlen(built_ins[i].source));
        for (size_t s = 0; s < COUNT_OF(suffixes); s++) {
            CLEANUP(strings_free)
            struct strings tokens =
                read_list(built_ins[i].variable, suffixes[s], built_ins[i].variable);
            array_for_each (token, &tokens)
                add_event(selection, source, *token, *token);
        }
    }
}

int selection_add_environment(struct selection *selection)
{
    add_built_in_sources(selection);
    CLEANUP(strings_free) struct strings words = read_list("PLUGINS", "", "PLUGINS");
    array_for_each (word, &words) {
        AUTO_FREE char *name = plugin_name(*word);
        CLEANUP(strings_free) struct strings tokens = read_list(name, "", "PLUGINS");
        if (!tokens.count && !find_plugin(selection, name))
            strings_format(
                &selection->warnings,
                "plugin %s of SCOREP_METRIC_PLUGINS is left out: its variable names no metric",
                name);
        array_for_each (token, &tokens) {
            int error = add_plugin(selection, *word, *token);
            if (error)
                return fail_context(error, "SCOREP_METRIC_PLUGINS");
        }
    }
    return 0;
}

bool selection_has_defaults(const struct selection *selection)
{
    return selection->adds_to_defaults || (!selection->events.count && !selection->plugins.count);
}

void selection_complete(struct selection *selection)
{
    array_for_each (request, &selection->plugins) {
        if (!request->tokens.count)
            request->tokens = read_list(request->name, "", "PLUGINS");
        if (!request->tokens.count)
            strings_add(&request->tokens, "*");
    }
}

void selection_free(struct selection *selection)
{
    array_for_each (event, &selection->events)
        event_request_free(event);
    array_for_each (request, &selection->plugins)
        plugin_request_free(request);
    free(selection->events.items);
    free(selection->plugins.items);
    strings_free(&selection->formulas);
    strings_free(&selection->warnings);
}

void event_request_free(struct event_request *request)
{
    free(request->token);
    free(request->label);
    free(request->set);
}

void plugin_request_free(struct plugin_request *request)
{
    free(request->name);
    free(request->library);
    strings_free(&request->tokens);
}
