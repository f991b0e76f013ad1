/* Finds the bundled plugin for each event. The host knows no name; it asks. */
#pragma once

#include "record/bundled.h"
#include "record/bundled_plugin.h"

/* By index of record/bundled.h; NULL for those that were never needed. */
struct resolution {
    struct bundled_plugin *plugins[BUNDLED_COUNT];
};

/* Gives each plugin its tokens: the user's, or else the defaults that work here. */
int resolve_events(struct session *session, struct resolution *resolution);
/* A plugin will not deliver its tokens after all, for the reason in fail_message(). */
void resolve_note_failed_start(const struct bundled_plugin *plugin);

void resolution_free(struct resolution *resolution);
