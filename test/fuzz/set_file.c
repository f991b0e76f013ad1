/* The input is a set's file. It is read for a CPU of each vendor, and for an unknown one. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/files.h"
#include "record/selection.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_variant(const char *path, const char *family)
{
    CLEANUP(set_free) struct set set;
    if (set_load(&set, path, family)) {
        if (set.events.items || set.description)
            abort();
        return;
    }
    if ((!set.events.count && !*set.cannot) || strpbrk(set.counts, "\r\n\033") ||
        strpbrk(set.cannot, "\r\n\033"))
        abort();
    CLEANUP(selection_free) struct selection selection = {0};
    selection_add_set_events(&selection, &set);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const families[] = {"alderlake", "zen4", "neoverse-v1", NULL};
    CLEANUP(files_close) int fd = memfd_create("set", 0);
    if (files_write_all(fd, data, size))
        abort();
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
    for (size_t i = 0; i < COUNT_OF(families); i++)
        check_variant(path, families[i]);
    return 0;
}
