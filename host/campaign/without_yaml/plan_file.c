/* Takes the place of ../plan_file.c where libyaml is absent. */
#include "campaign/plan.h"

#include <errno.h>

#include "common/fail.h"

int plan_file_read(const char *path, struct plan *plan, char **output)
{
    return fail(ENOTSUP,
                "cannot read %s: metrihost was built without libyaml; install libyaml-dev and "
                "build it again, or use `metrihost compare`",
                path);
}
