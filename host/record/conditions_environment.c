#include <string.h>

#include "model/conditions.h"
#include "record/conditions.h"

/* No others: an environment can hold secrets. */
#define THREADING_VARIABLES "@(OMP_*|GOMP_*|KMP_*|*_NUM_THREADS)"

void conditions_record_environment(struct channel *channel, pid_t pid)
{
    enum { MOST_VARIABLES = 64, LONGEST_VALUE = 4096 };
    AUTO_FREE char *path = xasprintf("/proc/%d/environ", pid);
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    CLEANUP(strings_free) struct strings names = {0};
    AUTO_FREE char *entry = NULL;
    for (size_t size = 0;
         names.count < MOST_VARIABLES && getdelim(&entry, &size, '\0', file) > 0;) {
        char *value = entry + strspn(entry, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
        if (*value != '=')
            continue;
        *value++ = '\0';
        if (!text_matches(entry, THREADING_VARIABLES) || strings_contain(&names, entry))
            continue;
        strings_add(&names, entry);
        value[strnlen(value, LONGEST_VALUE)] = '\0';
        AUTO_FREE char *key = xasprintf(FACT_PREFIX_ENVIRONMENT "%s", entry);
        channel_fact(channel, key, value);
    }
    fclose(file);
}
