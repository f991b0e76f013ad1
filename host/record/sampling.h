/* The source that runs the bundled plugins, on sampling threads of this process. */
#pragma once

#include "record/session.h"

int sampling_prepare(struct session *session);
