#include "pace.h"

#include <sys/param.h>

void pace_note(struct pace *pace, bool moved, struct span when)
{
    if (!pace->moved_ns) {
        pace->moved_ns = when.after_ns;
        return;
    }
    pace->wait_ns = MAX(pace->wait_ns, when.after_ns - pace->moved_ns);
    if (moved) {
        pace->moves++;
        pace->moved_ns = when.after_ns;
    } else {
        pace->standstill_ns = MAX(pace->standstill_ns, when.before_ns - pace->moved_ns);
    }
}

/* Hardware keeps its pace only roughly. */
bool pace_fits(const struct pace *pace, uint64_t update_ns)
{
    return pace->standstill_ns <= 2 * update_ns;
}
