/* The sources that are bundled plugins, each on a thread of its own in this process. */
#pragma once

#include "record/session.h"

int sampling_prepare(struct session *session);
