/* Commands and parameters as the user gave them, and their expansion into configurations. */
#pragma once

#include "campaign/plan.h"

/* A piece of the user's input. The matrix does not own the text, which is NULL if absent. */
struct given {
    const char *text;
    size_t line; /* 0 on the command line */
};

struct assignment {
    struct given name, value;
};

struct assignments {
    struct assignment *items;
    size_t count;
};

struct variant {
    struct given name, command, prepare, cleanup, launcher, server, ready;
    struct assignments environment;
};

struct parameter {
    struct given name;
    struct strings values;
    bool is_knob; /* a setting of the machine, which every configuration has */
};

/* Leaves out the configurations that have, for each name, one of the values given for it. */
struct exclusion {
    struct assignments values; /* of parameters, and of "command" */
    size_t line;
};

/* Zeroed, it is empty. */
struct matrix {
    bool has_placeholders;
    struct variant common; /* what a variant has unless it gives its own */
    ARRAY(struct variant) variants;
    ARRAY(struct parameter) parameters;
    struct assignments baseline; /* of parameters, and of "command" */
    ARRAY(struct exclusion) exclusions;
};

/* Adds a configuration for each variant and each combination of the parameters that it uses. */
int matrix_expand(const struct matrix *matrix, struct plan *plan);

void matrix_free(struct matrix *matrix);

/* The text that a key of a campaign file, or an option of `compare`, gives; or NULL. */
struct given *matrix_field(struct variant *variant, const char *key);

/* Fails with -EINVAL, and names the line if there is one. */
int matrix_refuse(size_t line, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Puts the line, if there is one, before the message of common/fail.h. Passes 0 through. */
int matrix_blame(int error, size_t line);

/* Fails with "unknown WHAT 'WORD'", and the closest of `known` or else all of them. */
int matrix_refuse_unknown(const char *what, const char *word, const struct strings *known);
