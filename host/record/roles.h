/* States which metrics have the roles of model/roles.h. */
#pragma once

#include "common/channel.h"
#include "common/driver.h"

/* For a bundled plugin that has its tokens. Where two metrics could have a role, the first does. */
void roles_record(struct channel *channel, const struct driver *driver);
