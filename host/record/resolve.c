#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/wait.h"
#include "common/fail.h"
#include "model/conditions.h"
#include "model/facts.h"
#include "record/bundled_plugin.h"
#include "record/selection.h"
#include "record/set_listing.h"

enum request_origin { BY_DEFAULT, BY_NAME };

static struct bundled_plugin *get_plugin(struct resolution *resolution, size_t index)
{
    struct bundled_plugin **slot = &resolution->plugins[index];
    if (!*slot)
        *slot = bundled_plugin_new(resolution->session, index);
    return *slot;
}

static bool shares(const struct bundled_plugin *plugin, const char *token)
{
    const char *shared = plugin->thread.hosted.driver.plugin.extension.shared_token;
    return shared && strcmp(shared, token) == 0;
}

/* What the plugins have said of one event. */
struct answers {
    bool served;
    bool is_shared;
    struct strings reasons;       /* of plugins that know the name */
    struct strings remedies;      /* those of the reasons that are not for lack of hardware */
    struct strings failures;      /* of plugins that could not be asked */
    struct bundled_plugin *stuck; /* one that was given up, and might have served it */
};

static void answers_free(struct answers *answers)
{
    strings_free(&answers->reasons);
    strings_free(&answers->remedies);
    strings_free(&answers->failures);
}

static void add_refusal(struct answers *answers, struct bundled_plugin *plugin, bool knows_name)
{
    const char *reason = strings_format(knows_name ? &answers->reasons : &answers->failures,
                                        "%s: %s", plugin->thread.source, fail_message());
    if (plugin->thread.loss)
        answers->stuck = plugin;
    else if (knows_name && !plugin->lacks_hardware)
        strings_add(&answers->remedies, reason);
}

static struct answers ask_plugins(struct resolution *resolution, const struct event_request *event,
                                  enum request_origin origin)
{
    struct answers answers = {0};
    for (int i = 0; i < BUNDLED_COUNT && !wait_interruption(); i++) {
        bool is_named = event->source == i;
        bool is_needless = origin == BY_DEFAULT || answers.served;
        if (!is_named && (event->source != ANY_SOURCE || (bundled_kinds[i].heavy && is_needless)))
            continue;
        struct bundled_plugin *plugin = get_plugin(resolution, (size_t)i);
        bool is_shared = shares(plugin, event->token);
        if (answers.served && !is_shared)
            continue;
        int error = bundled_plugin_offer(plugin, event, 1, &(size_t){0});
        answers.served |= !error;
        answers.is_shared |= is_shared;
        if (!error)
            plugin->is_optional &= origin == BY_DEFAULT;
        else if (error != -ENOENT)
            add_refusal(&answers, plugin, error != -ENODEV || is_named || is_shared);
        if (!error && !is_shared)
            break;
    }
    if (answers.served && answers.is_shared && answers.reasons.count) {
        AUTO_FREE char *reasons = strings_join(&answers.reasons, "; ");
        /* If one plugin serves `energy` and another cannot, this marks the total as partial. */
        channel_fact(&resolution->session->channel, FACT_ENERGY_LACKS, reasons);
    }
    return answers;
}

static int refuse(struct resolution *resolution, const struct event_request *event,
                  const struct answers *answers)
{
    uint64_t timeout_ns = resolution->session->options->plugin_timeout_ns;
    resolution_free(resolution); /* listing starts the plugins afresh */
    if (answers->reasons.count) {
        AUTO_FREE char *reasons = strings_join(&answers->reasons, "\n  ");
        AUTO_FREE char *why = xasprintf("cannot measure '%s' here\n  %s", event->label, reasons);
        return event->set ? set_refuse(event->set, why, timeout_ns) : fail(ENOTSUP, "%s", why);
    }
    AUTO_FREE char *meant = bundled_suggest(event->token, timeout_ns);
    if (meant && strcmp(meant, event->token) != 0)
        return fail(ENOENT, "unknown event '%s'; did you mean '%s'?", event->label, meant);
    if (meant && event->source != ANY_SOURCE)
        return fail(ENOENT, "%s has no event '%s'; another source has, so leave out '%s:'",
                    bundled_kinds[event->source].source, event->token,
                    bundled_kinds[event->source].source);
    if (strchr(event->token, ' '))
        return fail(ENOENT, "unknown event '%s'; put commas between events", event->label);
    AUTO_FREE char *failures = strings_join(&answers->failures, "\n  not asked: ");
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
static struct answers ask_in_either_case(struct resolution *resolution,
                                         const struct event_request *event)
{
    struct answers answers = ask_plugins(resolution, event, BY_NAME);
    AUTO_FREE char *token = lower_case(event->token);
    if (answers.served || answers.reasons.count || strcmp(token, event->token) == 0)
        return answers;
    answers_free(&answers);
    AUTO_FREE char *label = lower_case(event->label);
    return ask_plugins(
        resolution,
        &(struct event_request){.token = token, .label = label, .source = event->source}, BY_NAME);
}

static int resolve_named(struct resolution *resolution, const struct event_request *event)
{
    CLEANUP(answers_free) struct answers answers = ask_in_either_case(resolution, event);
    /* A plugin that hangs costs its own metrics, and not the run. */
    bool may_be_its_own =
        answers.is_shared ||
        (!answers.served && (event->source != ANY_SOURCE || !answers.reasons.count));
    if (answers.stuck && may_be_its_own) {
        answers.stuck->is_optional = false;
        return 0;
    }
    return answers.served || wait_interruption() ? 0 : refuse(resolution, event, &answers);
}

/* Returns how many of the first events that plugin has taken. It is not asked about shared ones. */
static size_t offer_leading(struct resolution *resolution, size_t index,
                            const struct event_request *events, size_t count)
{
    size_t leading = 0, taken = 0;
    while (leading < count &&
           (events[leading].source == ANY_SOURCE || events[leading].source == (int)index) &&
           !shares(get_plugin(resolution, index), events[leading].token))
        leading++;
    if (leading)
        bundled_plugin_offer(resolution->plugins[index], events, leading, &taken);
    return taken;
}

static int resolve_all_named(struct resolution *resolution)
{
    const struct selection *selection = &resolution->session->options->selection;
    const struct event_request *events = selection->events.items;
    int error = 0;
    for (size_t i = 0, count = selection->events.count; !error && i < count; i++) {
        /* What the first plugin takes concerns no other. */
        size_t taken = offer_leading(resolution, 0, events + i, count - i);
        if (taken)
            resolution->plugins[0]->is_optional = false;
        if ((i += taken) < count)
            error = resolve_named(resolution, &events[i]);
    }
    return error;
}

/* Nobody asked for it, so it is no problem of the run; but a report can say why it is not there. */
static void record_absence(struct session *session, const char *token,
                           const struct answers *answers)
{
    const struct strings *causes = answers->remedies.count ? &answers->remedies : &answers->reasons;
    if (!causes->count)
        return;
    AUTO_FREE char *key = xasprintf(FACT_PREFIX_ABSENT "%s", token);
    AUTO_FREE char *why = strings_join(causes, "; ");
    channel_fact(&session->channel, key, why);
}

static void resolve_listed(struct resolution *resolution, size_t lister,
                           const struct event_request *events, size_t count)
{
    /* It counts a whole command or cgroup best; another may serve threads and regions too. */
    const struct session *session = resolution->session;
    bool is_whole = session->target.kind == METRIHOST_TARGET_COMMAND ||
                    session->target.kind == METRIHOST_TARGET_CGROUP;
    bool prefers_lister =
        is_whole && !session->target.per_thread && !session->options->regions.reads_counters;
    for (size_t i = 0; i < count; i++) {
        if (prefers_lister &&
            (i += offer_leading(resolution, lister, events + i, count - i)) == count)
            break;
        CLEANUP(answers_free)
        struct answers answers = ask_plugins(resolution, &events[i], BY_DEFAULT);
        if (!answers.served)
            record_absence(resolution->session, events[i].token, &answers);
    }
}

static void resolve_defaults(struct resolution *resolution)
{
    CLEANUP(strings_free) struct strings asked = {0};
    array_for_each (event, &resolution->session->options->selection.events)
        strings_add(&asked, event->token);
    for (size_t i = 0; i < BUNDLED_COUNT; i++) {
        if (bundled_kinds[i].heavy)
            continue;
        const struct bundled_plugin *plugin = get_plugin(resolution, i);
        const struct plugin *tables = &plugin->thread.hosted.driver.plugin;
        /* One that did not load cannot say which defaults are missing for that. */
        if (!tables->has_extension && plugin->why_not)
            channel_problem(&resolution->session->channel, METRIHOST_WARNING,
                            bundled_kinds[i].source, "its metrics are left out: %s",
                            plugin->why_not);
        CLEANUP(strings_free) struct strings tokens = {0};
        strings_split(&tokens, or_empty(tables->extension.default_tokens), ",");
        ARRAY(struct event_request) events = {0};
        array_for_each (token, &tokens) {
            if (strings_contain(&asked, *token))
                continue;
            strings_add(&asked, *token);
            *array_push(&events) =
                (struct event_request){.token = *token, .label = *token, .source = ANY_SOURCE};
        }
        resolve_listed(resolution, i, events.items, events.count);
        free(events.items);
    }
}

int resolve_events(struct resolution *resolution)
{
    if (selection_has_defaults(&resolution->session->options->selection))
        resolve_defaults(resolution);
    int error = resolve_all_named(resolution);
    if (!error)
        stalls_prepare(resolution);
    for (size_t i = 0; !error && i < BUNDLED_COUNT; i++) {
        const struct bundled_plugin *plugin = resolution->plugins[i];
        if (plugin && !plugin->thread.loss)
            roles_record(&resolution->session->channel, &plugin->thread.hosted.driver);
    }
    return error;
}

void resolve_note_failed_start(const struct bundled_plugin *plugin)
{
    AUTO_FREE char *reason = xasprintf("%s: %s", plugin->thread.source, fail_message());
    array_for_each (token, &plugin->tokens)
        if (shares(plugin, token->token))
            channel_fact(&plugin->session->channel, FACT_ENERGY_LACKS, reason);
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
