/* Has the sources take their first readings, all as near to the start as each one's speed allows.
 */
#pragma once

#include "record/session.h"

void first_readings_take(struct session *session);
