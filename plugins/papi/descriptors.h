/*
 * The perf_event descriptors that PAPI opens and does not show. It takes the lowest numbers, which
 * shell scripts overwrite, lets them leak through exec, and ignores failed reads of them.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { LOW_DESCRIPTORS = 20, MOST_DESCRIPTORS = 128 };

struct descriptors {
    uint32_t placeholders; /* bit N: we hold descriptor N */
    int first_free;
    int count;
    struct {
        int fd;
        uint64_t id;
    } items[MOST_DESCRIPTORS];
};

/* Put these around the PAPI calls that open events. What is found becomes close-on-exec. */
void descriptors_watch(struct descriptors *descriptors);
void descriptors_collect(struct descriptors *descriptors);

/* False if the program has closed or replaced one. Safe in a signal handler. */
bool descriptors_intact(const struct descriptors *descriptors);
/* Closes those that are intact, behind PAPI's back. */
void descriptors_close(struct descriptors *descriptors);

/* The least share of its time in which an event was on the PMU: 0 if one lost its place. */
double descriptors_coverage(const struct descriptors *descriptors, bool multiplexed);
