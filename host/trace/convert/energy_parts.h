/* Which metrics of a recording count towards `energy`, where that is not what their plugins say. */
#pragma once

#include "trace/convert/recording.h"

/*
 * Sets the metrics' roles by the ranks' claims, --energy-from and stand-ins. `quality` gets the
 * marks that the total has whatever its parts show.
 */
int energy_parts_settle(struct recording *recording, struct quality *quality);
