/* The source that takes rings from inside the target: the recorder's end of link/protocol.h. */
#pragma once

#include "record/session.h"

int inbox_prepare(struct session *session);
