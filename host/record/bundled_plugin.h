/* One bundled plugin of a run, as the main thread sees it: each call here waits for its thread. */
#pragma once

#include "record/bundled.h"
#include "record/plugin_thread.h"
#include "record/session.h"

struct event_offer {
    struct event_request event;
    bool is_taken, needs_agent;
};

/* Its thread's tasks never look at `session`. */
struct bundled_plugin {
    struct plugin_thread thread; /* first, so that its address is ours */
    struct source source;
    struct session *session;
    pthread_mutex_t journal_lock;
    struct journal *journal; /* NULL once the plugin is given up */

    char *why_not;       /* NULL unless loading or initialising failed */
    bool lacks_hardware; /* the cause of the latest refusal */
    bool is_optional;    /* nothing was asked of it by name */
    bool is_initialized;
    bool is_loss_reported;
    ARRAY(struct event_request) tokens; /* as the driver numbers them */
    ARRAY(struct event_offer) offers;   /* of the latest bundled_plugin_offer */
    /* In a job, the node's recorder keeps the counters of the whole host, and a rank the rest. */
    bool keeps_host, keeps_rest;

    struct schedule schedule;
    bool keeps_run_ticks; /* its missed ticks are the run's, not its metrics' */
    bool command_ended;
    struct rusage usage;
};

/* Loads it, and no more. */
struct bundled_plugin *bundled_plugin_new(struct session *session, size_t index);

/*
 * Initialises it if need be, and adds events as driver_add_token does, up to the first refusal.
 * Returns that, or -ENODEV if the plugin does not run here. An event that it can count only inside
 * the target goes to the agent. Offer many at once: each call costs two context switches.
 */
int bundled_plugin_offer(struct bundled_plugin *plugin, const struct event_request *events,
                         size_t count, size_t *taken);

/* Adds the counters that fall to this run, and has the plugin get ready if there are any. */
int bundled_plugin_start(struct bundled_plugin *plugin);

/* If it was given up: takes it out of the journal, and records that with its `cost`, once. */
void bundled_plugin_report_loss(struct bundled_plugin *plugin, enum metrihost_severity severity,
                                const char *cost);

/* Calls its finalize. Takes NULL. */
void bundled_plugin_free(struct bundled_plugin *plugin);

/* Finds the bundled plugin for each event. The host knows no name; it asks. */
struct resolution {
    struct session *session;
    struct bundled_plugin *plugins[BUNDLED_COUNT]; /* NULL for those never needed */
};

/* Gives each plugin its tokens: the user's, or else the defaults that work here. */
int resolve_events(struct resolution *resolution);
/* A plugin will not deliver its tokens after all, for the reason in fail_message(). */
void resolve_note_failed_start(const struct bundled_plugin *plugin);

void resolution_free(struct resolution *resolution);

/*
 * stalls.c: the set `stalls` tells whether a program is bound by memory. This adds its counters to
 * a default run's events where they cost those nothing, and states their roles if the run has them.
 * Call it when all other events are resolved.
 */
void stalls_prepare(struct resolution *resolution);
/* roles.c: states which metrics have the roles of model/roles.h. The first that fits has it. */
void roles_record(struct channel *channel, const struct driver *driver);
