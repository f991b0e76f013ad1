#include "energy_counter.h"

#include <sys/param.h>

/* AMD's, and the smallest of any known CPU. */
static const uint64_t SMALLEST_RANGE_UJ = 65532610987;
/* Counters move in jumps, and one behind firmware or a hypervisor in large and late ones. */
static const uint64_t BURST_UJ = 500000000;

static uint64_t possible_uj(const struct energy_counter *counter, uint64_t nanoseconds)
{
    return nanoseconds / 1000 * counter->most_watts;
}

static uint64_t assumed_range_uj(const struct energy_counter *counter)
{
    return counter->range_uj == RANGE_UNKNOWN ? SMALLEST_RANGE_UJ : counter->range_uj;
}

static bool can_wrap(const struct energy_counter *counter)
{
    return counter_wrap_uj(counter) && counter->reading_uj <= counter->range_uj;
}

/* The range is the reading at the last of 2^32 counts, so zero lies one count further on. */
uint64_t counter_wrap_uj(const struct energy_counter *counter)
{
    if (counter->range_uj == RANGE_UNKNOWN || counter->range_uj > INT64_MAX / 4)
        return 0;
    return counter->range_uj + MAX(counter->range_uj / UINT32_MAX, 1);
}

static uint64_t step_uj(const struct energy_counter *counter, uint64_t reading_uj)
{
    if (reading_uj >= counter->reading_uj)
        return reading_uj - counter->reading_uj;
    return counter_wrap_uj(counter) - counter->reading_uj + reading_uj;
}

/* How far the counter is ahead of what most_watts could have used, once it takes this step. */
static uint64_t lead_uj(const struct energy_counter *counter, uint64_t step, uint64_t now_ns)
{
    if (counter->earned_ns > now_ns)
        return step + possible_uj(counter, counter->earned_ns - now_ns);
    return step - MIN(step, possible_uj(counter, now_ns - counter->earned_ns));
}

enum counter_fault counter_check(const struct energy_counter *counter, uint64_t reading_uj,
                                 struct read_window when)
{
    if (!counter->started)
        return COUNTER_SOUND;
    bool fell = reading_uj < counter->reading_uj;
    if (fell && !can_wrap(counter))
        return COUNTER_FELL;

    uint64_t step = step_uj(counter, reading_uj);
    uint64_t possible = possible_uj(counter, when.after_ns - counter->read_ns);
    if (possible > step && possible - step > assumed_range_uj(counter))
        return COUNTER_GAP;

    /* A burst must not excuse every fall of a counter whose whole range is about that size. */
    uint64_t lead_before = lead_uj(counter, 0, when.after_ns);
    uint64_t burst = fell ? MIN(BURST_UJ, lead_before + counter->range_uj / 2) : BURST_UJ;
    if (lead_uj(counter, step, when.after_ns) > burst)
        return fell ? COUNTER_RESET : COUNTER_IMPLAUSIBLE;
    return COUNTER_SOUND;
}

enum counter_fault counter_step(struct energy_counter *counter, uint64_t reading_uj,
                                struct read_window when)
{
    enum counter_fault fault = counter_check(counter, reading_uj, when);
    if (fault || !counter->started) {
        counter->earned_ns = when.before_ns;
    } else if (reading_uj != counter->reading_uj) {
        uint64_t step = step_uj(counter, reading_uj);
        counter->used_uj += step;
        /* Only the time since it last changed is saved up, so that it may pause and catch up. */
        counter->earned_ns =
            MAX(counter->earned_ns + step / counter->most_watts * 1000, counter->read_ns);
    }
    counter->started = true;
    counter->reading_uj = reading_uj;
    counter->read_ns = when.before_ns;
    return fault;
}

uint64_t counter_period_ns(const struct energy_counter *counter)
{
    uint64_t fastest_wrap_us = assumed_range_uj(counter) / counter->most_watts;
    return MAX(MIN(fastest_wrap_us / 16, SECOND_NS / 1000) * 1000, MILLISECOND_NS);
}

void pace_note(struct pace *pace, bool moved, struct read_window when)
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
