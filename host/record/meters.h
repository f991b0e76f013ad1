/* --meter and --energy-from. */
#pragma once

#include "record/options.h"

/* The argument of --meter: NAME:UNIT[@FIELD]=ROUTE:ADDRESS. */
int meters_add(struct selection *selection, const char *argument);
/* The argument of --energy-from. */
int meters_add_energy_from(struct strings *names, const char *list);

/* Once all else is selected: asks for the meters and for the parts of `energy`. */
void meters_select(struct selection *selection);

/* Once the plugins are prepared: states what `energy` is, and fails if a part is not measured. */
int meters_prepare(struct session *session);
