/* Folded stacks, for flame graphs: "main;solve;dot 42", a line for each stack with its samples. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "export/export_internal.h"

/* The format has no way to quote its separator. */
static char *frame_name(const char *name)
{
    char *text = printable(*name ? name : "?");
    for (char *at = text; (at = strchr(at, ';'));)
        *at = ':';
    return text;
}

static void write_folded(FILE *out, const struct summary *summary)
{
    const struct profile *profile = &summary->profile;
    AUTO_FREE char **names = xcalloc(profile->functions.count, sizeof *names);
    array_for_each (function, &profile->functions)
        names[(*function)->index] = frame_name((*function)->name);
    AUTO_FREE const char **path = xcalloc(profile->nodes.count, sizeof *path);
    array_for_each (at, &profile->nodes) {
        const struct profile_node *node = *at;
        path[node->depth] = names[node->function->index];
        if (node->self.samples == 0)
            continue;
        for (size_t i = 0; i <= node->depth; i++) {
            fputs_unlocked(path[i], out);
            fputc_unlocked(i < node->depth ? ';' : ' ', out);
        }
        fprintf(out, "%" PRIu64 "\n", node->self.samples);
    }
    for (size_t i = 0; i < profile->functions.count; i++)
        free(names[i]);
}

const struct profile_format folded_format = {.write = write_folded};
