/* --markers: has the adapters of sdk/markers turn other tools' markers into regions. */
#pragma once

#include "record/session.h"

/* With the option, hooks the adapters into the command; without it, suggests it if that is of use.
 */
int markers_prepare(struct session *session);

/* The tool whose markers the ELF file imports, or NULL. */
const char *markers_imported_by(int fd);
