/* Each line of the input is a variable that a launcher has set. A rank must lie within its job. */
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"
#include "job/job.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = xstrndup((const char *)data, size);
    CLEANUP(strings_free) struct strings variables = {0};
    strings_split(&variables, text, "\n");
    *array_push(&variables) = NULL;
    char **own = environ;
    environ = variables.items;
    struct job_part part;
    int is_rank = job_detect(&part);
    environ = own;
    if (is_rank > 0 && (part.rank < 0 || part.ranks < 0 || (part.ranks && part.rank >= part.ranks)))
        abort();
    return 0;
}
