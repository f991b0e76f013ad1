#include "plugin.h"

struct usage self_read(quantity_set wanted)
{
    struct usage usage = {0};
    struct rusage own, children;
    if (wanted & RUSAGE_COUNTS && !getrusage(RUSAGE_SELF, &own) &&
        !getrusage(RUSAGE_CHILDREN, &children)) {
        usage_add_rusage(&usage, &own);
        usage_add_rusage(&usage, &children);
    }

    bool needs_io = wanted & IO_COUNTS & ~RUSAGE_COUNTS;
    const char *io = needs_io ? procfile_read(NULL, "/proc/self/io") : NULL;
    if (io)
        usage_parse_io(&usage, io);

    const char *status =
        wanted & ALL_LEVELS ? procfile_read(NULL, "/proc/thread-self/status") : NULL;
    uint64_t threads;
    if (status && usage_parse_memory(&usage, status) && procfile_find(status, "Threads:", &threads))
        usage_set(&usage, THREADS, threads);
    return usage;
}
