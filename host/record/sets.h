/* Named sets: events and the formulas over them, in a data file. docs/derived.md has the format. */
#pragma once

#include "base/text.h"

struct set {
    char *description;       /* one line, or "" */
    struct strings events;   /* each is a list, as -e takes it */
    struct strings formulas; /* each is NAME=FORMULA, unchecked: that needs the run's metrics */
};

/* `name` is an installed set, or a path if it has a '/' or ends in ".set". Empty on failure. */
int set_load(struct set *set, const char *name);
void set_free(struct set *set);

/* Adds the names of the installed sets, sorted. */
void set_list_installed(struct strings *names);
