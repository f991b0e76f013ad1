/* Finds the bundled plugin for each event. The host knows no name; it asks. */
#pragma once

#include "plugin/bundled.h"
#include "plugin/hosted.h"
#include "record/session.h"

struct resolved_plugin {
    struct hosted hosted;
    int state;     /* 0 if ready, else the error that loading or initialising gave */
    char *why_not; /* with `state` */
    ARRAY(struct event_request) tokens; /* as the driver numbers them */
};

/* By index of plugin/bundled.h; NULL for those that were never needed. */
struct resolution {
    struct resolved_plugin *plugins[BUNDLED_COUNT];
    bool is_default; /* nothing was asked for by name */
};

/* Gives each plugin its tokens: the user's, or else the defaults that work here. */
int resolve_events(struct session *session, struct resolution *resolution);
/*
 * Starts a plugin afresh with only the tokens for which `keep` is true. The contract has no other
 * way to remove a counter, and only a counter tells what it measures.
 */
int resolve_again(struct resolved_plugin *plugin, const bool *keep);

void resolution_free(struct resolution *resolution);
