/* Named sets: events and the formulas over them, in a data file. docs/derived.md has the format. */
#pragma once

#include "base/text.h"

/* A set's variant for one family of CPUs. Each text is one line, or "". */
struct set {
    char *description;
    char *counts;            /* what exactly it counts */
    char *cannot;            /* why this family cannot count it; then it need have no events */
    struct strings instead;  /* sets to offer where it does not work, the nearest first */
    struct strings events;   /* each is a list, as -e takes it */
    struct strings formulas; /* each is NAME=FORMULA, unchecked: that needs the run's metrics */
};

/*
 * `name` is an installed set, or a path if it has a '/' or ends in ".set". `family` is as from
 * cpuinfo_family. The set is empty on failure.
 */
int set_load(struct set *set, const char *name, const char *family);
void set_free(struct set *set);

/* Adds the names of the installed sets, sorted. */
void set_list_installed(struct strings *names);
