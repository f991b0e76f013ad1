#include "trace/read/reader_files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>

#include "base/files.h"
#include "base/memory.h"
#include "common/fail.h"
#include "trace/libotf2.h"

int reader_damaged(const char *anchor, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *how = xvasprintf(format, arguments);
    va_end(arguments);
    return fail(EBADMSG, "%s is damaged: %s. If it is a copy, copy the whole folder again", anchor,
                how);
}

static const char *remedy_for(int code)
{
    switch (code) {
    case EACCES:
    case EPERM:
        return ". Its owner can allow it with `chmod -R a+rX` on the run's folder";
    case EMFILE:
        return ". Raise `ulimit -n`";
    case ENFILE:
    case ENOMEM:
        return ". Try again when the machine is less busy";
    default:
        return "";
    }
}

int reader_cannot_read(const char *path, int code)
{
    return fail(code, "cannot read %s: %m%s", path, remedy_for(code));
}

int reader_library_failed(const char *anchor, const char *path, const char *damage)
{
    int error = otf2_error_check();
    if (error && error != -EIO) /* which stands for all of the library's own errors */
        return reader_cannot_read(path, -error);
    return reader_damaged(anchor, "%s %s", path == anchor ? "it" : path, damage);
}

int reader_check_file(const char *anchor, const char *path, uint64_t *size)
{
    CLEANUP(files_close) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0 && errno == ENOENT) {
        reader_damaged(anchor, "%s is missing", path);
        return -ENOENT;
    }
    int64_t length = fd < 0 ? -errno : otf2_whole_size(fd);
    if (length < 0)
        return reader_cannot_read(path, (int)-length);
    *size = (uint64_t)length;
    return length ? 0 : reader_damaged(anchor, "%s is cut short", path);
}
