/* Numbers that a command prints, as values of its run: NAME=REGEX, or NAME:UNIT=REGEX. */
#pragma once

#include <regex.h>

#include "campaign/entry.h"

struct capture {
    char *name, *unit;
    regex_t pattern;
    char *found; /* the text of the last match, or NULL */
};

struct captures {
    struct capture *items;
    size_t count;
};

/* Call captures_free even after a failure. */
int captures_parse(struct captures *captures, const struct strings *definitions);
void captures_free(struct captures *captures);

/* Looks at each line of the stream. */
void captures_scan(struct captures *captures, FILE *stream);
/* Gives the run what was found, and forgets it. A run that lacks a number is excluded. */
void captures_give(struct captures *captures, struct log_entry *run);
