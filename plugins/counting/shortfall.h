/*
 * The kernel silently takes counters off a process that runs a
 * set-user-ID program, and stops them before a task's exit work. Only the rusage shows it.
 */
#pragma once

#include <metrihost/extension.h>

/* The reason for a total that is below an earlier reading. */
#define COUNTED_TWICE                                                                              \
    "a reading counted exiting threads twice, as happens before Linux 5.13; the last one stands"

/* A total over a command that has exited. */
struct counted_total {
    uint32_t type; /* these two as in perf_event_attr */
    uint64_t config;
    bool with_kernel;
    uint64_t count;
    uint64_t seen_ns; /* the CPU time over which it was counted */
};

/* Marks metric `id` if `usage` shows that it lacks a material part. */
void shortfall_mark(const struct metrihost_host *host, int32_t id, struct counted_total total,
                    const struct rusage *usage);
