/* The input is the file of a command. */
#include "record/session.h"
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int fd = memfd_create("program", MFD_CLOEXEC);
    if (write(fd, data, size) != (ssize_t)size)
        abort();
    markers_imported_by(fd);
    close(fd);
    return 0;
}
