#include "record/stacks/proc_maps.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

static char *next_field(char *text)
{
    text += strcspn(text, " ");
    return text + strspn(text, " ");
}

/* "START-END rwxp OFFSET DEVICE INODE PATH" */
static void add_mapping(char *line, struct mapped_codes *codes)
{
    char *rights = next_field(line), *offset = next_field(rights);
    char *inode = next_field(next_field(offset)), *path = next_field(inode), *dash;
    if (!memchr(rights, 'x', (size_t)(offset - rights)))
        return;
    struct mapped_code *code = array_push(codes);
    code->start = strtoull(line, &dash, 16);
    code->end = strtoull(dash + 1, NULL, 16);
    code->offset = strtoull(offset, NULL, 16);
    code->inode = strtoull(inode, NULL, 10);
    code->path = xstrndup(path, strcspn(path, "\n"));
}

struct mapped_codes proc_maps_read(pid_t pid)
{
    struct mapped_codes codes = {0};
    AUTO_FREE char *path = xasprintf("/proc/%d/maps", pid);
    FILE *file = fopen(path, "re");
    if (!file)
        return codes;
    AUTO_FREE char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, file) > 0;)
        add_mapping(line, &codes);
    fclose(file);
    return codes;
}
