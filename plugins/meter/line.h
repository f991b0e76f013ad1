/* Finds a meter's reading in a line of text, by the rules of docs/meters.md. */
#pragma once

#include "spec.h"

enum { LINE_LABEL_SIZE = 80 };

/* Set `spec`, and leave the rest zeroed. */
struct line_reader {
    const struct meter_spec *spec;
    /* The words before the first reading. Lines with others tell of something else. */
    char label[LINE_LABEL_SIZE];
    bool has_label;
    char other_label[LINE_LABEL_SIZE]; /* the first such */
};

/* False if the line holds none. The reading is in the unit that the user gave. */
bool line_read(struct line_reader *reader, const char *line, double *reading);

/* Takes out a terminal's colour codes, and puts '?' for other control characters. */
void line_clean(char *line);
