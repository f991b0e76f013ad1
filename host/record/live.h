/* The source that follows the journal's records, to show current values while a run lasts. */
#pragma once

#include "record/session.h"

void live_prepare(struct session *session);
