/* What the rules for findings share. docs/findings.md states each rule and its thresholds. */
#pragma once

#include "analysis/summary.h"

/* In a shorter run, start-up and the kernel's 10 ms of accounting would pass for findings. */
#define SHORTEST_RUN_SECONDS 0.25
#define LEAST_SHARE_AT_STAKE 0.15

/* What the target did on one node. Times are in seconds, and NaN if unknown. */
struct node_load {
    const char *host;
    const struct facts *facts; /* of one of its ranks, or of the only run */
    double cpu, queue;         /* of the target */
    double recorders;          /* CPU time of our own */
};

/* The total of the metric that a ROLE_* fact names, or NaN. */
double summary_role_total(const struct summary *summary, const char *role);
/* A fact in nanoseconds, as seconds; NaN if it is absent. */
double fact_seconds(const struct facts *facts, const char *key);

/* Keeps the costliest finding of each kind, unless too little is at stake. */
void finding_add(struct summary *summary, enum finding_kind kind, double seconds,
                 const char *format, ...) __attribute__((format(printf, 4, 5)));

void find_cpu_waits(struct summary *summary, const struct node_load *node);
void find_stalls(struct summary *summary, const struct node_load *node);
void find_serial_build(struct summary *summary, const struct node_load *node);
void find_imbalance(struct summary *summary);
void find_serial_processes(struct summary *summary);
/* Applies all rules, and keeps the findings that are shown. */
void findings_list(struct summary *summary, const struct node_load *nodes, size_t node_count);

/* Sets diagnosis.bound. It needs the split of the time, and the findings. */
void bound_judge(struct summary *summary);

/* How many CPUs a list such as "0-3,8" names; 0 for NULL. */
size_t cpu_list_count(const char *list);
