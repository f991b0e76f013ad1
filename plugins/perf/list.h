#pragma once

#include <metrihost/extension.h>

#include "probe.h"

/* Tells `lister` of each event, after the same parsing and probing that a run does. */
void list_events(struct prober *prober, const struct metrihost_lister *lister);
