#include "event.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

enum { TOKEN_SIZE = 4096 };

/* p and P ask for precise samples, and S for reading at samples: no count depends on them. */
static const char all_modifiers[] = "ukhIGHDeWFpPS";

static bool are_modifiers(const char *text, const char *letters)
{
    for (const char *at = text; *at; at++)
        if (*at != ':' && !strchr(letters, *at))
            return false;
    return *text && text[strlen(text) - 1] != ':';
}

/* Where the ":uk" of a name begins; at its end if it has none. */
static const char *find_modifiers(const char *name, const char *letters)
{
    for (const char *colon = name; (colon = strchr(colon, ':')); colon++)
        if (colon > name && are_modifiers(colon, letters))
            return colon;
    return name + strlen(name);
}

static void apply_to_attr(struct perf_event_attr *attr, const char *modifiers)
{
    if (strpbrk(modifiers, "ukh")) {
        attr->exclude_user = !strchr(modifiers, 'u');
        attr->exclude_kernel = !strchr(modifiers, 'k');
        attr->exclude_hv = !strchr(modifiers, 'h');
    }
    if (strpbrk(modifiers, "GH")) {
        attr->exclude_guest = !strchr(modifiers, 'G');
        attr->exclude_host = !strchr(modifiers, 'H');
    }
    attr->exclude_idle |= strchr(modifiers, 'I') != NULL;
    attr->pinned |= strchr(modifiers, 'D') != NULL;
    attr->exclusive |= strchr(modifiers, 'e') != NULL;
}

static int apply_modifiers(struct event *event, const char *modifiers)
{
    if (*modifiers && !are_modifiers(modifiers, all_modifiers))
        return metrihost_fail("'%s' is no modifier: use letters out of %s", modifiers,
                              all_modifiers);
    event->levels_chosen |= strpbrk(modifiers, "ukh") != NULL;
    event->needs_room |= strchr(modifiers, 'F') != NULL;
    for (size_t i = 0; i < event->encoding_count; i++)
        apply_to_attr(&event->encodings[i].attr, modifiers);
    return 0;
}

/* Only there does a task's time divide among the parts, so that their sum can be scaled. */
static int check_kinds_of_core(const struct event *event)
{
    for (size_t i = 0; i < event->encoding_count; i++) {
        bool is_own_kind = pmu_is(event->encodings[i].pmu, PMU_HYBRID);
        for (size_t j = 0; j < i; j++)
            is_own_kind &= event->encodings[j].pmu != event->encodings[i].pmu;
        if (!is_own_kind)
            return metrihost_fail("'+' joins one event for each kind of core of a hybrid CPU: "
                                  "add other events with --derive");
    }
    return 0;
}

static enum lookup parse_pmu_event(struct event *event, char *text)
{
    const char *pmu = strsep(&text, "/"), *terms = strsep(&text, "/");
    bool is_sum = false;
    for (; text && *text == '+'; is_sum = true) {
        if (terms_lookup(event, pmu, terms))
            return LOOKUP_FAILED;
        pmu = strsep(&text, "/") + 1;
        terms = strsep(&text, "/");
    }
    if (!text || strchr(text, '/') || (!are_modifiers(text, all_modifiers) && strlen(text) > 2))
        return LOOKUP_UNKNOWN; /* other sources have names with slashes too */
    if (terms_lookup(event, pmu, terms) || (is_sum && check_kinds_of_core(event)))
        return LOOKUP_FAILED;
    return apply_modifiers(event, text);
}

static enum lookup parse_kernel_event(struct event *event, char *text)
{
    const char *name = strsep(&text, ":");
    enum lookup result = generic_lookup(event, name);
    if (result == LOOKUP_UNKNOWN && (!text || are_modifiers(text, all_modifiers)))
        result = terms_lookup_alias(event, name);
    return result ? result : apply_modifiers(event, text ? text : "");
}

/* libpfm4 has its own meanings for the other letters, and takes no ":uk". */
static enum lookup parse_native_event(struct event *event, char *text)
{
    const char *modifiers = find_modifiers(text, "ukpPW");
    char name[TOKEN_SIZE];
    snprintf(name, sizeof name, "%.*s", (int)(modifiers - text), text);
    enum lookup result = native_is_likely(name) ? native_lookup(event, name) : LOOKUP_UNKNOWN;
    return result ? result : apply_modifiers(event, modifiers);
}

/* Adds the event that `parse` makes of a copy of `text`. */
static enum lookup add_event(struct events *events, const char *text,
                             enum lookup (*parse)(struct event *event, char *text))
{
    char copy[TOKEN_SIZE];
    snprintf(copy, sizeof copy, "%s", text);
    struct event *event = events_add(events, text);
    if (!event)
        return LOOKUP_FAILED;
    enum lookup result = parse(event, copy);
    if (result)
        events_truncate(events, events->count - 1);
    return result;
}

struct matches {
    struct events *events;
    const char *modifiers;
};

static int add_tracepoint(const char *name, void *context)
{
    const struct matches *matches = context;
    struct event *event = events_add(matches->events, name);
    return !event || tracepoint_lookup(event, name) || apply_modifiers(event, matches->modifiers) ||
           event_extend_name(event, matches->modifiers);
}

static enum lookup add_tracepoints(struct events *events, const char *text)
{
    struct matches matches = {events, find_modifiers(text, all_modifiers)};
    char pattern[TOKEN_SIZE];
    snprintf(pattern, sizeof pattern, "%.*s", (int)(matches.modifiers - text), text);
    const char *colon = strchr(pattern, ':');
    if (!colon || colon != strrchr(pattern, ':') || isupper((unsigned char)pattern[0]) ||
        strchr(pattern, '.'))
        return LOOKUP_UNKNOWN;
    return tracepoint_each(pattern, add_tracepoint, &matches);
}

static enum lookup add_named(struct events *events, const char *text)
{
    if (strchr(text, '/'))
        return add_event(events, text, parse_pmu_event);
    enum lookup result = add_event(events, text, parse_kernel_event);
    if (result != LOOKUP_UNKNOWN)
        return result;
    size_t before = events->count;
    result = add_tracepoints(events, text);
    if (events->count > before)
        return result;
    /* Without tracefs, a:b may still be a native event. If it is not, that is the reason. */
    enum lookup native = add_event(events, text, parse_native_event);
    return native == LOOKUP_UNKNOWN ? result : native;
}

/* Cuts off the next member of a group, at a comma outside pmu/.../. */
static char *take_member(char **rest)
{
    char *member = *rest + strspn(*rest, " "), *end = member;
    for (bool in_terms = false; *end && (in_terms || *end != ','); end++)
        in_terms ^= *end == '/';
    *rest = *end ? end + 1 : NULL;
    while (end > member && end[-1] == ' ')
        end--;
    *end = '\0';
    return member;
}

/* A member's own levels win over the group's, and a clock has none. */
static int apply_group_modifiers(struct event *event, const char *modifiers)
{
    char kept[TOKEN_SIZE] = ":";
    size_t length = 1;
    bool keeps_levels = event->levels_chosen || event->user_part == USER_PART_WHOLE;
    for (const char *at = modifiers; *at; at++)
        if (!strchr(keeps_levels ? ":WFSukh" : ":WFS", *at))
            kept[length++] = *at;
    return length > 1 && (apply_modifiers(event, kept) || event_extend_name(event, kept));
}

static enum lookup add_group(struct events *events, char *text)
{
    char *rest = text + 1, *modifiers = strchr(text, '}');
    if (!modifiers || strchr(rest, '{') || (modifiers[1] && modifiers[1] != ':'))
        return metrihost_fail("write a group as {EVENT,EVENT} or {EVENT,EVENT}:MODIFIERS");
    *modifiers++ = '\0';
    size_t first = events->count;
    while (rest) {
        const char *member = take_member(&rest);
        enum lookup result = add_named(events, member);
        if (result == LOOKUP_UNKNOWN)
            return metrihost_fail("'%s' is no perf event, and only those can form a group", member);
        if (result)
            return metrihost_fail("%s: %s", member, metrihost_explain());
    }
    for (size_t i = first; i < events->count; i++) {
        /* A weak group is one where it fits, as all ungrouped events are. */
        events->items[i].group = strchr(modifiers, 'W') ? 0 : (unsigned)first + 1;
        events->items[i].needs_room |= strchr(modifiers, 'F') != NULL;
        if (apply_group_modifiers(&events->items[i], modifiers))
            return LOOKUP_FAILED;
    }
    return LOOKUP_FOUND;
}

enum lookup names_parse(struct events *events, const char *token)
{
    char text[TOKEN_SIZE];
    if (snprintf(text, sizeof text, "%s", token) >= (int)sizeof text)
        return metrihost_fail("an event or group may have at most %d characters", TOKEN_SIZE - 1);
    size_t before = events->count;
    enum lookup result = text[0] == '{' ? add_group(events, text) : add_named(events, text);
    if (result)
        events_truncate(events, before);
    if (result != LOOKUP_FAILED)
        metrihost_fail_clear();
    return result;
}
