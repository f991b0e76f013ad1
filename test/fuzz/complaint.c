/* The input is what a failed command wrote to standard error. It must come to one line. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/files.h"
#include "base/memory.h"
#include "campaign/supervisor.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(files_close) int fd = memfd_create("errors", 0);
    if (files_write_all(fd, data, size))
        abort();
    AUTO_FREE char *said = complaint_read(fd, size % 2);
    if (strpbrk(said, "\r\n"))
        abort();
    return 0;
}
