/* --fail-if: limits on how far a figure may move, such as "seconds>+5%". */
#pragma once

#include "campaign/results.h"

struct gate_rule {
    const char *text, *name;
    bool limits_rise; /* else a fall */
    double limit;     /* of the ratio: 1.05 for +5% */
    bool is_judged;
};

/* Zeroed, it has no rule and lets everything pass. */
struct gate {
    ARRAY(struct gate_rule) rules;
    struct strings trips, doubts, obstacles; /* sentences */
    struct texts *texts;
};

/* One figure, before and after. */
struct gate_case {
    const char *name;    /* as in a rule */
    const char *subject; /* "'new' against 'old'" */
    double before, after;
    struct ratio ratio;
};

int gate_add_rule(struct gate *gate, const char *text);
int gate_add_rules(struct gate *gate, const struct strings *texts);
void gate_free(struct gate *gate);

/* Fails if a rule names what a good run does not have, and so could never be judged. */
int gate_check_names(const struct gate *gate, const struct log_entry *run);

/*
 * A rule trips if the ratio is past its limit and its interval leaves out 1, so that noise alone
 * seldom trips it. Single runs have no interval, and their ratio decides.
 */
void gate_judge(struct gate *gate, const struct gate_case *figure);
/* Adds an obstacle for each rule that no case had the name of, and one if runs are lacking. */
void gate_finish(struct gate *gate, const struct strings *names, bool lacks_runs);
/* Judges each comparison of a campaign, and finishes. */
void gate_judge_results(struct gate *gate, const struct results *results);
