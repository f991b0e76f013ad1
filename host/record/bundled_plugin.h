/* One bundled plugin of a run, as the main thread sees it: each call here waits for its thread. */
#pragma once

#include "common/hosted.h"
#include "record/plugin_thread.h"
#include "record/session.h"

struct bundled_token {
    struct event_request event;
    bool is_kept; /* for bundled_plugin_restart */
};

/* The context of its thread's tasks, which never look at `session`. */
struct bundled_plugin {
    struct source source; /* first, so that its address is ours */
    struct session *session;
    size_t index; /* of record/bundled.h */
    struct hosted hosted;
    struct plugin_thread thread;
    pthread_mutex_t journal_lock;
    struct journal *journal; /* NULL once the plugin is given up */

    char *why_not;       /* NULL unless loading or initialising failed */
    bool lacks_hardware; /* the cause of the latest refusal */
    bool is_optional;    /* nothing was asked of it by name */
    bool is_loss_reported;
    ARRAY(struct bundled_token) tokens; /* as the driver numbers them */
    struct event_request offered;
    bool offered_needs_agent;

    struct schedule schedule;
    bool keeps_run_ticks; /* its missed ticks are the run's, not its metrics' */
    bool command_ended;
    struct rusage usage;
};

/* Loads it, and no more. */
struct bundled_plugin *bundled_plugin_new(struct session *session, size_t index);

/*
 * Initialises it if need be, and adds the event as driver_add_token does. Returns -ENODEV if the
 * plugin does not run here. An event that it can count only inside the target goes to the agent.
 */
int bundled_plugin_offer(struct bundled_plugin *plugin, const struct event_request *event);

int bundled_plugin_add_counters(struct bundled_plugin *plugin);
/*
 * Starts it afresh with only the tokens that are kept, and adds their counters. The contract has no
 * other way to remove a counter, and only a counter tells what it measures.
 */
int bundled_plugin_restart(struct bundled_plugin *plugin);
int bundled_plugin_start(struct bundled_plugin *plugin);

/* If it was given up: takes it out of the journal, and records that with its `cost`, once. */
void bundled_plugin_report_loss(struct bundled_plugin *plugin, enum metrihost_severity severity,
                                const char *cost);

/* Calls its finalize. Takes NULL. */
void bundled_plugin_free(struct bundled_plugin *plugin);
