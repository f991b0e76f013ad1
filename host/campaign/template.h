/* Command lines with {name} placeholders, whose values stay text wherever they stand. */
#pragma once

#include <stdbool.h>

#include "base/memory.h"
#include "base/text.h"

struct binding {
    const char *name, *value;
    bool used; /* set by each function below that meets its placeholder */
};

/* Where a function takes NULL for these, the text has no placeholders and braces are plain. */
struct bindings {
    struct binding *items;
    size_t count;
};

/* The length of the letters, digits and underscores at `text`; 0 if a digit comes first. */
size_t template_name_length(const char *text);

/* The same for the name of a parameter, which may also have hyphens within. */
size_t template_parameter_length(const char *text);

/* With the home folder for a leading ~ or ~USER, as a shell has it. The caller frees it. */
char *template_expand_tilde(const char *text);

/* Puts the values in, with no regard to quotes. The caller frees *text. */
int template_text(const char *template, struct bindings *bindings, char **text);

/* A script for sh, with each value in a variable that expands to itself. The caller frees it. */
int template_script(const char *template, struct bindings *bindings, char **script);

/*
 * Adds the words of a command that template_script accepts. Returns false if it takes more than
 * quotes to read them, and then `words` holds only those before that point.
 */
bool template_words(const char *template, struct bindings *bindings, struct strings *words);

/* Whether a shell reads `word` as itself. */
bool template_is_plain(const char *word);

/* `words` as one would type them into a shell. The caller frees the result. */
char *template_quote(const struct strings *words);
