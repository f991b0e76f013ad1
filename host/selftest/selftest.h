/* `metrihost selftest`: records work whose counts are known, and compares. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/memory.h"
#include "base/screen.h"
#include "base/text.h"

struct selftest_runner;

/* A check passes if `got` is from `least` to `most`. All are NaN until they are known. */
struct known_answer {
    double expected, got;
    double least, most; /* one of them may be infinite; `expected` is then the other */
};

struct selftest_check {
    const char *name, *description, *unit;
    /*
     * Fails with -ENOTSUP if this machine or user lacks what it needs, and with -EINTR at a signal.
     * Any other error fails the check.
     */
    int (*measure)(struct selftest_runner *runner, struct known_answer *answer);
    const struct known_count *count; /* in place of `measure`: see checks.h */
    const char *remedy;
    bool is_noisy; /* other programs can spoil one attempt, so a failure gets a second */
};

enum selftest_verdict { SELFTEST_PASS, SELFTEST_FAIL, SELFTEST_ABSENT, SELFTEST_VERDICTS };

struct selftest_result {
    const struct selftest_check *check;
    enum selftest_verdict verdict;
    struct known_answer answer;
    unsigned attempts;
    char *reason; /* why there is no figure, or NULL */
};

/* What a bug report needs. A text is NULL if it is unknown, and a number is -1. */
struct selftest_machine {
    const char *kernel, *architecture, *cpu;
    int64_t cpus, allowed_cpus;
    const char *paranoid, *nmi_watchdog; /* the sysctls' texts */
    bool is_root;
    struct strings pmus;
    struct texts *texts;
};

struct selftest {
    ARRAY(struct selftest_result) results;
    size_t counts[SELFTEST_VERDICTS];
    struct selftest_machine machine;
    double seconds;
    int interrupted_by; /* a signal, or 0 */
};

/* Ended by an empty one. */
extern const struct selftest_check selftest_checks[];

/* Adds a check to a zeroed `selftest`, once; with NULL, all of them. */
int selftest_choose(struct selftest *selftest, const char *name);
/* Makes the chosen checks. `tell` hears of each result as it comes, and may be NULL. */
int selftest_run(struct selftest *selftest, void (*tell)(const struct selftest *selftest,
                                                         const struct selftest_result *result));
void selftest_free(struct selftest *selftest);

/* "pass", "fail" or "absent". */
const char *selftest_verdict_name(enum selftest_verdict verdict);
/* NULL unless the check failed. */
const char *selftest_remedy(const struct selftest_result *result);

/* A result's row, after the heading if it is the first; and what follows the last row. */
void selftest_print_row(const struct screen *screen, const struct selftest *selftest,
                        const struct selftest_result *result);
void selftest_print_end(const struct screen *screen, const struct selftest *selftest);
/* With no name of a user, host, file or device. */
void selftest_print_json(FILE *out, const struct selftest *selftest);

/*
 * anonymous.c: a copy with PATH, HOST, USER or UUID in place of each path outside /proc and /sys,
 * of the names of this host and user, and of a GPU's UUID. The caller frees it.
 */
char *text_anonymous(const char *text);
