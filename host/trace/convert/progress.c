#include "trace/convert/finish.h"

#include <sys/param.h>

#include "base/wait.h"

enum { WORK_BETWEEN_LOOKS = 16 * 1024 };

/* Roughly the share of the time that has passed as each stage begins. */
static const double shares[STAGE_COUNT + 1] = {[STAGE_READING] = 0,
                                               [STAGE_EVENTS] = 0.2,
                                               [STAGE_DEFINITIONS] = 0.8,
                                               [STAGE_SYNCING] = 0.9,
                                               [STAGE_COUNT] = 0.99};

static void (*show_progress)(double done);

static struct conversion {
    struct wait wait;
    enum conversion_stage stage;
    uint64_t work, done, next_look;
} conversion;

void finish_show_with(void (*show)(double done))
{
    show_progress = show;
}

void conversion_begin(void)
{
    conversion = (struct conversion){.wait = wait_begin(NULL), .work = 1};
    if (show_progress)
        show_progress(0);
}

void conversion_enter(enum conversion_stage stage, uint64_t work)
{
    conversion.stage = stage;
    conversion.work = MAX(work, 1);
    conversion.done = 0;
    conversion.next_look = WORK_BETWEEN_LOOKS;
}

int conversion_advance(uint64_t work)
{
    conversion.done += work;
    if (conversion.done < conversion.next_look)
        return 0;
    conversion.next_look = conversion.done + WORK_BETWEEN_LOOKS;
    double from = shares[conversion.stage], to = shares[conversion.stage + 1];
    double done = (double)MIN(conversion.done, conversion.work) / (double)conversion.work;
    if (show_progress)
        show_progress(from + (to - from) * done);
    return wait_check(&conversion.wait);
}

void conversion_end(void)
{
    if (show_progress)
        show_progress(1);
}
