#include "campaign/edits.h"

#include <stdlib.h>

static void add(struct edits *edits, struct edit edit, bool goes_first)
{
    struct edit *slot = array_push(edits);
    for (; slot > edits->items; slot--) {
        const char *before = slot[-1].replaced.begin;
        if (before < edit.replaced.begin || (before == edit.replaced.begin && !goes_first))
            break;
        *slot = slot[-1];
    }
    *slot = edit;
}

void edits_replace(struct edits *edits, struct excerpt replaced, const char *text,
                   bool is_revocable)
{
    add(edits, (struct edit){replaced, xstrdup(text), is_revocable}, false);
}

void edits_enclose(struct edits *edits, struct excerpt inside, const char *open, const char *close)
{
    add(edits, (struct edit){{inside.begin, inside.begin}, xstrdup(open), true}, true);
    add(edits, (struct edit){{inside.end, inside.end}, xstrdup(close), true}, false);
}

void edits_revoke(struct edits *edits, struct excerpt within)
{
    size_t kept = 0;
    array_for_each (edit, edits) {
        const char *at = edit->replaced.begin;
        if (edit->is_revocable && at >= within.begin && at <= within.end)
            free(edit->text);
        else
            edits->items[kept++] = *edit;
    }
    edits->count = kept;
}

bool edits_have_revocable(const struct edits *edits)
{
    array_for_each (edit, edits)
        if (edit->is_revocable)
            return true;
    return false;
}

void edits_write(const struct edits *edits, const char *text, FILE *out)
{
    array_for_each (edit, edits) {
        fprintf(out, "%.*s%s", (int)(edit->replaced.begin - text), text, edit->text);
        text = edit->replaced.end;
    }
    fputs(text, out);
}

void edits_free(struct edits *edits)
{
    array_for_each (edit, edits)
        free(edit->text);
    free(edits->items);
}
