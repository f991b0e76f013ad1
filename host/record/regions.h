/* What `run` is asked about regions, and how that reaches the command. */
#pragma once

#include "base/text.h"

struct session;
struct plugin;

struct region_options {
    unsigned depth; /* 0 if not given */
    struct strings included;
    struct strings excluded;
    bool reads_counters;
};

int regions_set_depth(struct region_options *options, const char *text);
/* `list` has shell patterns, with commas between. */
int regions_add_patterns(struct strings *patterns, const char *list);
void regions_free_options(struct region_options *options);

/* With `reads_counters`: has an event of a bundled plugin read at boundaries, if it can be. */
void regions_offer_counter(struct session *session, const struct plugin *plugin, const char *token,
                           const char *label);

/* After the events are resolved. */
int regions_prepare(struct session *session, const struct region_options *options);
