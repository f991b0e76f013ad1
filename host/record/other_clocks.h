/* Pairs the run's clock with those that Score-P can use, so that `merge` can line the two up. */
#pragma once

#include "record/session.h"

void other_clocks_prepare(struct session *session);
