/*
 * Has the kernel tell when threads start and end, and what each had counted. The counts are those
 * of the very counters that give the totals, so they add up, and need no more of the PMU.
 */
#pragma once

#include "cpus.h"
#include "site.h"

enum { THREAD_NAME_SIZE = 16 };

struct notice {
    enum { NOTICE_STARTED, NOTICE_NAMED, NOTICE_EXEC, NOTICE_EXITED, NOTICE_COUNTED } kind;
    uint64_t time;
    pid_t pid, tid;
    union {
        pid_t parent_tid;            /* STARTED */
        char name[THREAD_NAME_SIZE]; /* NAMED, EXEC */
        struct { /* COUNTED: once for each counter that it inherited, after EXITED */
            const struct site *site;
            size_t event;
            struct raw raw;
        };
    };
};

struct watch;

/*
 * Call before any site is opened. The kernel reports only from counters that are bound to a CPU, so
 * then open one for each of the tasks on each CPU, CPU by CPU. Of the tasks themselves there are
 * all notices but COUNTED, and most kernels from 5.13 to 6.18 give that of no thread. Returns NULL,
 * and explains, on failure.
 */
struct watch *watch_new(struct sites *totals, const struct cpus *cpus);
/* Takes NULL too. */
void watch_free(struct watch *watch);

/* The clock of the notices. */
uint64_t watch_now(void);
/* The new notices up to `until`, oldest first, valid until the next call. */
const struct notice *watch_collect(struct watch *watch, uint64_t until, size_t *count);
bool watch_has_lost(const struct watch *watch);
