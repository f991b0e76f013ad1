/* Changes to a text, noted while it is read and made at the end. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/memory.h"

struct excerpt {
    const char *begin, *end;
};

struct edit {
    struct excerpt replaced;
    char *text;
    bool is_revocable;
};

/* In the order of the text. Zeroed, there are none. */
struct edits {
    struct edit *items;
    size_t count;
};

void edits_replace(struct edits *edits, struct excerpt replaced, const char *text,
                   bool is_revocable);
/* Revocable. It goes around the edits so far that lie at the ends of `inside`. */
void edits_enclose(struct edits *edits, struct excerpt inside, const char *open, const char *close);
/* Takes back the revocable ones in or at the ends of `within`. */
void edits_revoke(struct edits *edits, struct excerpt within);
bool edits_have_revocable(const struct edits *edits);

void edits_write(const struct edits *edits, const char *text, FILE *out);
void edits_free(struct edits *edits);
