/* The events that really open here. */
#pragma once

#include <metrihost/extension.h>

void list_events(const struct metrihost_lister *lister);
