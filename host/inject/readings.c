/* Where the program's own calls lead to a reading. */
#include <unistd.h>

#include "inject/measuring.h"

/* Time in the kernel brings no ticks, so these two look at the clock. */
static void tick_if_overdue(void)
{
    if (thread_state.thread)
        core->tick_if_overdue();
}

INTERPOSE(ssize_t, read, int fd, void *bytes, size_t size)
{
    tick_if_overdue();
    return NEXT(read)(fd, bytes, size);
}

INTERPOSE(ssize_t, write, int fd, const void *bytes, size_t size)
{
    tick_if_overdue();
    return NEXT(write)(fd, bytes, size);
}

INTERPOSE(size_t, metrihost_agent_read_1, uint64_t time, unsigned flags,
          struct boundary_value *values, size_t most)
{
    measuring_start_once();
    return core ? core->read_boundary(time, flags, values, most) : 0;
}
