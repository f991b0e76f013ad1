#include "record/watch.h"

#include <poll.h>
#include <sys/param.h>
#include <sys/prctl.h>

#include <metrihost/moments.h>

#include "record/target.h"

/* Before Linux 5.3 no descriptor tells of the end of a process that is not our child. */
#define LOOK_FOR_END_EVERY_NS (10 * NS_PER_MS)
/* By then the sources have stored their first readings, which a killed recorder should leave. */
#define FIRST_DRAIN_NS (10 * NS_PER_MS)

enum { SIGNALS, ATTACHED, FIRST_SOURCE };

/* Once the archive is being written, there is no journal. */
static bool may_drain(const struct watch *watch)
{
    return watch->session->journal && !watch->is_out_of_memory;
}

/* Returns whether the command has ended. */
static bool attend_signals(struct watch *watch)
{
    relay_attend(&watch->relay, watch->launch.pid);
    if (watch->relay.asked_to_end_at && may_drain(watch)) {
        journal_expect_kill(watch->session->journal);
        drainer_order(&watch->drainer);
    }
    /* A node's recorder outlasts a time limit's signal, as its ranks may. */
    if (!watch->launch.pid)
        return watch->relay.asked_to_end_at && !session_is_node(watch->session);
    watch->news = launch_poll(&watch->launch);
    if (watch->news.state == LAUNCH_STOPPED) {
        relay_attend(&watch->relay, watch->launch.pid); /* our share of the stop may be newer */
        if (may_drain(watch))
            journal_drain(watch->session->journal);
        relay_follow_stop(&watch->relay, watch->news.signal);
    }
    return watch->news.state == LAUNCH_EXITED;
}

/* Sleeps until about `round`, until `wake`, or until the target or a source has news. */
static void sleep_on(struct pollfd *polls, const struct session *session, uint64_t round,
                     uint64_t wake)
{
    for (size_t i = 0; i < session->sources.count; i++) {
        const struct source *source = session->sources.items[i];
        bool is_left_out = source->wakes_at_exits && session->exits_are_frequent;
        polls[FIRST_SOURCE + i] =
            (struct pollfd){.fd = is_left_out ? -1 : source->fd, .events = POLLIN};
        wake = source->due ? MIN(wake, source->due) : wake;
    }
    uint64_t slack = schedule_slack(JOURNAL_DRAIN_PERIOD_NS, session_spans_nodes(session));
    if (round + slack < wake)
        prctl(PR_SET_TIMERSLACK, slack);
    uint64_t now = clock_now();
    struct timespec timeout = clock_timespec(MAX(MIN(round, wake), now) - now);
    ppoll(polls, FIRST_SOURCE + session->sources.count, &timeout, NULL);
    prctl(PR_SET_TIMERSLACK, 0); /* or threads and helpers that we start would inherit it */
    if (!session->exits_are_frequent)
        return;
    for (size_t i = 0; i < session->sources.count; i++)
        polls[FIRST_SOURCE + i].fd = session->sources.items[i]->fd;
    poll(polls + FIRST_SOURCE, session->sources.count, 0);
}

static void attend_sources(const struct pollfd *polls, const struct session *session, bool all)
{
    uint64_t now = clock_now();
    for (size_t i = 0; i < session->sources.count; i++) {
        struct source *source = session->sources.items[i];
        bool is_due = all || (source->due && now >= source->due);
        if (source->methods->attend && (is_due || polls[FIRST_SOURCE + i].revents))
            source->methods->attend(source);
    }
}

void watch_measuring(struct watch *watch, uint64_t deadline)
{
    struct session *session = watch->session;
    AUTO_FREE struct pollfd *polls = xcalloc(FIRST_SOURCE + session->sources.count, sizeof *polls);
    polls[SIGNALS] = (struct pollfd){.fd = watch->relay.fd, .events = POLLIN};
    uint64_t next_drain = clock_now() + FIRST_DRAIN_NS;
    bool has_attached = session->attached.count > 0;

    while (clock_now() < deadline && !session->is_over) {
        const struct attached *process = target_awaited(session);
        if (has_attached && !process)
            return;
        polls[ATTACHED] = (struct pollfd){.fd = process ? process->fd : -1, .events = POLLIN};
        uint64_t wake = deadline;
        if (process && process->fd < 0)
            wake = MIN(wake, clock_now() + LOOK_FOR_END_EVERY_NS);
        sleep_on(polls, session, next_drain, wake);
        if (polls[SIGNALS].revents && attend_signals(watch))
            return;
        bool is_drain_due = clock_now() >= next_drain;
        attend_sources(polls, session, is_drain_due);
        if (is_drain_due) {
            drainer_order(&watch->drainer);
            next_drain = metrihost_next_moment(clock_now(), journal_drain_period(session->journal));
        }
    }
}

void watch_until_exit(struct watch *watch)
{
    enum { LOOK_EVERY_MS = 100 }; /* another thread may take the signal */
    while (watch->launch.pid && !attend_signals(watch))
        poll(&(struct pollfd){.fd = watch->relay.fd, .events = POLLIN}, 1, LOOK_EVERY_MS);
}
