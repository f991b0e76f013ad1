#include "record/resolve.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/fail.h"
#include "record/selection.h"

struct resolver {
    struct session *session;
    struct resolution *resolution;
};

static struct resolved_plugin *get_plugin(struct resolver *resolver, size_t index)
{
    struct resolved_plugin **slot = &resolver->resolution->plugins[index];
    if (*slot)
        return *slot;
    struct resolved_plugin *plugin = *slot = xcalloc(1, sizeof *plugin);
    struct hosted *hosted = &plugin->hosted;
    struct session *session = resolver->session;

    hosted->driver.source = bundled_kinds[index].source;
    plugin->state = bundled_load(&hosted->driver.plugin, index);
    if (!plugin->state) {
        journal_open_channel(session->journal, &hosted->channel, CHANNEL_MIN_CAPACITY);
        plugin->state = hosted_initialize(hosted, &session->target);
    }
    if (plugin->state)
        plugin->why_not = xstrdup(fail_message());
    return plugin;
}

static int offer(struct resolver *resolver, struct resolved_plugin *plugin,
                 const struct event_request *event)
{
    if (plugin->state)
        return fail(ENODEV, "%s", plugin->why_not);
    struct driver *driver = &plugin->hosted.driver;
    int error = driver_add_token(driver, event->token, event->label);
    if (!error && driver->plugin.extension.needs_agent &&
        driver->plugin.extension.needs_agent(event->token)) {
        driver_drop_token(driver);
        session_run_inside(resolver->session, driver->plugin.name, driver->plugin.path,
                           event->token);
    } else if (!error) {
        *array_push(&plugin->tokens) =
            (struct event_request){xstrdup(event->token), xstrdup(event->label)};
        if (resolver->session->options->regions.reads_counters)
            regions_offer_counter(resolver->session, &driver->plugin, event->token, event->label);
    }
    return error;
}

static bool shares(const struct resolved_plugin *plugin, const char *token)
{
    const char *shared = plugin->hosted.driver.plugin.extension.shared_token;
    return shared && strcmp(shared, token) == 0;
}

struct verdict {
    bool served;
    bool is_shared;
    struct strings reasons;  /* of plugins that know the name */
    struct strings failures; /* of plugins that could not be asked */
};

static void verdict_free(struct verdict *verdict)
{
    strings_free(&verdict->reasons);
    strings_free(&verdict->failures);
}

static struct verdict ask_plugins(struct resolver *resolver, const struct event_request *event)
{
    struct verdict verdict = {0};
    for (int i = 0; i < BUNDLED_COUNT; i++) {
        bool is_named = event->source == i;
        bool is_needless = resolver->resolution->is_default || verdict.served;
        if (!is_named && (event->source != ANY_SOURCE || (bundled_kinds[i].heavy && is_needless)))
            continue;
        struct resolved_plugin *plugin = get_plugin(resolver, (size_t)i);
        bool is_shared = shares(plugin, event->token);
        if (verdict.served && !is_shared)
            continue;
        int error = offer(resolver, plugin, event);
        verdict.served |= !error;
        if (!error && !is_shared)
            break;
        verdict.is_shared |= is_shared;
        if (!error || error == -ENOENT)
            continue;
        AUTO_FREE char *reason = xasprintf("%s: %s", bundled_kinds[i].source, fail_message());
        strings_add(error != -ENODEV || is_named || is_shared ? &verdict.reasons
                                                              : &verdict.failures,
                    reason);
    }
    /* Else a node with a GPU and unreadable CPU counters would pass for whole. */
    if (verdict.served && verdict.is_shared && verdict.reasons.count) {
        AUTO_FREE char *key = xasprintf("%s.lacks", event->token);
        AUTO_FREE char *reasons = strings_join(&verdict.reasons, "; ");
        channel_fact(&resolver->session->channel, key, reasons);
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
    AUTO_FREE char *meant = bundled_suggest(event->token);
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

/* Before the command starts, while the user can still stop it and get the permission. */
static void tell_remedies(const struct session *session, const char *token,
                          const struct strings *reasons)
{
    array_for_each (reason, reasons) {
        if (strstr(*reason, ": unavailable") || !session->options->tell)
            continue;
        AUTO_FREE char *text = xasprintf("no %s from %s", token, *reason);
        session->options->tell(text);
    }
}

/* Its lister counts a whole command best; another plugin may serve threads and regions too. */
static bool is_served_by_lister(struct resolver *resolver, size_t lister, char *token)
{
    const struct session *session = resolver->session;
    struct resolved_plugin *plugin = get_plugin(resolver, lister);
    return session->target.kind == METRIHOST_TARGET_COMMAND && !session->target.per_thread &&
           !session->options->regions.reads_counters && !shares(plugin, token) &&
           offer(resolver, plugin, &(struct event_request){.token = token, .label = token}) == 0;
}

static bool resolve_default(struct resolver *resolver, size_t lister, char *token)
{
    if (is_served_by_lister(resolver, lister, token))
        return true;
    const struct event_request event = {.token = token, .label = token, .source = ANY_SOURCE};
    CLEANUP(verdict_free) struct verdict verdict = ask_plugins(resolver, &event);
    if (verdict.is_shared)
        tell_remedies(resolver->session, token, &verdict.reasons);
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
    struct resolver resolver = {session, resolution};
    resolution->is_default = !selection->events.count && !selection->plugins.count;
    if (resolution->is_default)
        resolve_defaults(&resolver);
    array_for_each (event, &selection->events) {
        CLEANUP(verdict_free) struct verdict verdict = ask_plugins(&resolver, event);
        if (!verdict.served)
            return refuse(&resolver, event, &verdict);
    }
    return 0;
}

int resolve_again(struct resolved_plugin *plugin, const bool *keep)
{
    struct hosted *hosted = &plugin->hosted;
    hosted_finalize(hosted);
    int error = hosted_initialize(hosted, &hosted->target);
    for (size_t i = 0; !error && i < plugin->tokens.count; i++)
        if (keep[i])
            error = driver_add_token(&hosted->driver, plugin->tokens.items[i].token,
                                     plugin->tokens.items[i].label);
    return error;
}

void resolution_free(struct resolution *resolution)
{
    for (size_t i = 0; i < BUNDLED_COUNT; i++) {
        struct resolved_plugin *plugin = resolution->plugins[i];
        if (!plugin)
            continue;
        hosted_finalize(&plugin->hosted);
        array_for_each (event, &plugin->tokens)
            event_request_free(event);
        free(plugin->tokens.items);
        free(plugin->why_not);
        free(plugin);
        resolution->plugins[i] = NULL;
    }
}
