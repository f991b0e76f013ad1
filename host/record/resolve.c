#include "record/resolve.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/wait.h"
#include "common/fail.h"

struct resolver {
    struct session *session;
    struct resolution *resolution;
    bool is_default; /* nothing was asked for by name */
};

static struct bundled_plugin *get_plugin(struct resolver *resolver, size_t index)
{
    struct bundled_plugin **slot = &resolver->resolution->plugins[index];
    if (!*slot)
        *slot = bundled_plugin_new(resolver->session, index);
    return *slot;
}

static bool shares(const struct bundled_plugin *plugin, const char *token)
{
    const char *shared = plugin->hosted.driver.plugin.extension.shared_token;
    return shared && strcmp(shared, token) == 0;
}

struct verdict {
    bool served;
    bool is_shared;
    struct strings reasons;       /* of plugins that know the name */
    struct strings remedies;      /* those of the reasons that are not for lack of hardware */
    struct strings failures;      /* of plugins that could not be asked */
    struct bundled_plugin *stuck; /* one that was given up, and might have served it */
};

static void verdict_free(struct verdict *verdict)
{
    strings_free(&verdict->reasons);
    strings_free(&verdict->remedies);
    strings_free(&verdict->failures);
}

static void add_refusal(struct verdict *verdict, struct bundled_plugin *plugin, bool knows_name)
{
    AUTO_FREE char *reason = xasprintf("%s: %s", plugin->thread.source, fail_message());
    strings_add(knows_name ? &verdict->reasons : &verdict->failures, reason);
    if (plugin->thread.loss)
        verdict->stuck = plugin;
    else if (knows_name && !plugin->lacks_hardware)
        strings_add(&verdict->remedies, reason);
}

/* If one plugin serves `energy` and another cannot, this fact marks the total as partial. */
static void record_lack(struct session *session, const char *token, const char *reason)
{
    AUTO_FREE char *key = xasprintf("%s.lacks", token);
    channel_fact(&session->channel, key, reason);
}

static struct verdict ask_plugins(struct resolver *resolver, const struct event_request *event)
{
    struct verdict verdict = {0};
    for (int i = 0; i < BUNDLED_COUNT && !wait_interruption(); i++) {
        bool is_named = event->source == i;
        bool is_needless = resolver->is_default || verdict.served;
        if (!is_named && (event->source != ANY_SOURCE || (bundled_kinds[i].heavy && is_needless)))
            continue;
        struct bundled_plugin *plugin = get_plugin(resolver, (size_t)i);
        bool is_shared = shares(plugin, event->token);
        if (verdict.served && !is_shared)
            continue;
        int error = bundled_plugin_offer(plugin, event);
        verdict.served |= !error;
        verdict.is_shared |= is_shared;
        if (!error)
            plugin->is_optional = resolver->is_default;
        else if (error != -ENOENT)
            add_refusal(&verdict, plugin, error != -ENODEV || is_named || is_shared);
        if (!error && !is_shared)
            break;
    }
    if (verdict.served && verdict.is_shared && verdict.reasons.count) {
        AUTO_FREE char *reasons = strings_join(&verdict.reasons, "; ");
        record_lack(resolver->session, event->token, reasons);
    }
    return verdict;
}

static int refuse(struct resolver *resolver, const struct event_request *event,
                  const struct verdict *verdict)
{
    if (verdict->reasons.count) {
        AUTO_FREE char *reasons = strings_join(&verdict->reasons, "\n  ");
        return fail(ENOTSUP, "cannot measure '%s' here\n  %s", event->label, reasons);
    }
    resolution_free(resolver->resolution); /* listing starts the plugins afresh */
    AUTO_FREE char *meant =
        bundled_suggest(event->token, resolver->session->options->plugin_timeout_ns);
    if (meant && strcmp(meant, event->token) != 0)
        return fail(ENOENT, "unknown event '%s'; did you mean '%s'?", event->label, meant);
    if (meant && event->source != ANY_SOURCE)
        return fail(ENOENT, "%s has no event '%s'; another source has, so leave out '%s:'",
                    bundled_kinds[event->source].source, event->token,
                    bundled_kinds[event->source].source);
    if (strchr(event->token, ' '))
        return fail(ENOENT, "unknown event '%s'; put commas between events", event->label);
    AUTO_FREE char *failures = strings_join(&verdict->failures, "\n  not asked: ");
    return fail(ENOENT, "unknown event '%s'; `metrihost list` shows what can be measured%s%s",
                event->label, *failures ? "\n  not asked: " : "", failures);
}

static char *lower_case(const char *text)
{
    char *copy = xstrdup(text);
    for (char *c = copy; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return copy;
}

/* A name that no plugin knows as it was typed, such as Energy, is tried in lower case. */
static struct verdict ask_in_either_case(struct resolver *resolver,
                                         const struct event_request *event)
{
    struct verdict verdict = ask_plugins(resolver, event);
    AUTO_FREE char *token = lower_case(event->token);
    if (verdict.served || verdict.reasons.count || strcmp(token, event->token) == 0)
        return verdict;
    verdict_free(&verdict);
    AUTO_FREE char *label = lower_case(event->label);
    return ask_plugins(
        resolver, &(struct event_request){.token = token, .label = label, .source = event->source});
}

static int resolve_named(struct resolver *resolver, const struct event_request *event)
{
    CLEANUP(verdict_free) struct verdict verdict = ask_in_either_case(resolver, event);
    /* A plugin that hangs costs its own metrics, and not the run. */
    bool may_be_its_own =
        verdict.is_shared ||
        (!verdict.served && (event->source != ANY_SOURCE || !verdict.reasons.count));
    if (verdict.stuck && may_be_its_own) {
        verdict.stuck->is_optional = false;
        return 0;
    }
    return verdict.served || wait_interruption() ? 0 : refuse(resolver, event, &verdict);
}

/* Before the command starts, while the user can still stop it and get the permission. */
static void tell_remedies(const struct session *session, const char *token,
                          const struct strings *remedies)
{
    array_for_each (remedy, remedies) {
        AUTO_FREE char *text = xasprintf("no %s from %s", token, *remedy);
        if (session->options->tell)
            session->options->tell(text);
    }
}

/* Its lister counts a whole command best; another plugin may serve threads and regions too. */
static bool is_served_by_lister(struct resolver *resolver, size_t lister,
                                const struct event_request *event)
{
    const struct session *session = resolver->session;
    struct bundled_plugin *plugin = get_plugin(resolver, lister);
    return session->target.kind == METRIHOST_TARGET_COMMAND && !session->target.per_thread &&
           !session->options->regions.reads_counters && !shares(plugin, event->token) &&
           bundled_plugin_offer(plugin, event) == 0;
}

static bool resolve_default(struct resolver *resolver, size_t lister, char *token)
{
    const struct event_request event = {.token = token, .label = token, .source = ANY_SOURCE};
    if (is_served_by_lister(resolver, lister, &event))
        return true;
    CLEANUP(verdict_free) struct verdict verdict = ask_plugins(resolver, &event);
    if (verdict.is_shared)
        tell_remedies(resolver->session, token, &verdict.remedies);
    return verdict.served;
}

static void resolve_defaults(struct resolver *resolver)
{
    CLEANUP(strings_free) struct strings asked = {0}, missing = {0};
    for (size_t i = 0; i < BUNDLED_COUNT; i++) {
        if (bundled_kinds[i].heavy)
            continue;
        const char *list = get_plugin(resolver, i)->hosted.driver.plugin.extension.default_tokens;
        CLEANUP(strings_free) struct strings tokens = {0};
        strings_split(&tokens, list ? list : "", ",");
        array_for_each (token, &tokens) {
            if (strings_contain(&asked, *token))
                continue;
            strings_add(&asked, *token);
            if (!resolve_default(resolver, i, *token))
                strings_add(&missing, *token);
        }
    }
    if (missing.count && !session_is_node(resolver->session)) {
        AUTO_FREE char *names = strings_join(&missing, ", ");
        channel_problem(&resolver->session->channel, METRIHOST_NOTE, "metrihost",
                        "unavailable here: %s (`metrihost list` says why)", names);
    }
}

int resolve_events(struct session *session, struct resolution *resolution)
{
    const struct selection *selection = &session->options->selection;
    struct resolver resolver = {
        .session = session,
        .resolution = resolution,
        .is_default = !selection->events.count && !selection->plugins.count,
    };
    if (resolver.is_default)
        resolve_defaults(&resolver);
    int error = 0;
    array_for_each (event, &selection->events)
        if (!error)
            error = resolve_named(&resolver, event);
    return error;
}

void resolve_note_failed_start(const struct bundled_plugin *plugin)
{
    AUTO_FREE char *reason = xasprintf("%s: %s", plugin->thread.source, fail_message());
    array_for_each (token, &plugin->tokens)
        if (shares(plugin, token->event.token))
            record_lack(plugin->session, token->event.token, reason);
}

void resolution_free(struct resolution *resolution)
{
    for (size_t i = 0; i < BUNDLED_COUNT; i++) {
        struct bundled_plugin *plugin = resolution->plugins[i];
        if (plugin)
            bundled_plugin_report_loss(plugin,
                                       plugin->is_optional ? METRIHOST_WARNING : METRIHOST_LOSS,
                                       "its metrics are left out");
        bundled_plugin_free(plugin);
        resolution->plugins[i] = NULL;
    }
}
