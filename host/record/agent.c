#include "record/agent.h"

#include <errno.h>

#include "base/fail.h"

int agent_prepare(struct session *session)
{
    return fail(ENOTSUP, "plugin %s measures the process that it runs in, which is not supported",
                session->inside.items[0].name);
}
