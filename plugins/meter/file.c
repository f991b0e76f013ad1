/* file:PATH. A value that is rewritten, as in /sys; a log that grows; or a named pipe. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "plugin.h"

static int check(const char *path)
{
    struct stat status;
    if (access(path, R_OK) < 0 || stat(path, &status) < 0)
        return metrihost_fail("cannot read %s: %s", path, strerror(errno));
    if (!S_ISREG(status.st_mode) && !S_ISFIFO(status.st_mode))
        return metrihost_fail("%s is no file or named pipe; for a port, write serial:DEVICE", path);
    return 0;
}

/* Within the line before the first that is to be read; or 0. */
static off_t start_of_news(const struct meter *meter, off_t file_size)
{
    enum { SHORTEST_LOG = 256 };
    if (file_size == sysconf(_SC_PAGESIZE) && !meter->file_is_timely)
        return 0; /* a file in /sys claims to be a page long */
    off_t from = MAX(file_size - METER_LINE_SIZE, 0);
    bool has_grown = meter->file_is_log && file_size > meter->file_end;
    return has_grown && meter->file_end > SHORTEST_LOG ? MAX(from, meter->file_end - 1) : from;
}

/* Returns how many readings the end of the file holds, and gives the last. */
static unsigned read_tail(struct meter *meter, int fd, off_t file_size, double *reading)
{
    char text[METER_LINE_SIZE + 1];
    off_t from = start_of_news(meter, file_size);
    ssize_t size = pread(fd, text, METER_LINE_SIZE, from);
    if (size < 0) {
        meter_note_trouble(meter, "cannot read %s: %s", meter->address, strerror(errno));
        return 0;
    }
    text[size] = '\0';
    char *rest = text, *last_end = strrchr(text, '\n');
    if (last_end) {
        *last_end = '\0'; /* what follows is still being written */
        meter->file_end = from + (last_end - text) + 1;
    }
    if (from)
        strsep(&rest, "\n");
    unsigned count = 0;
    for (char *line; (line = strsep(&rest, "\r\n"));)
        count += meter_parse(meter, line, reading);
    return count;
}

/* A file that has been written twice with one value, or is a log, shows when its writer stops. */
static void read_file(struct meter *meter, int fd, const struct stat *status)
{
    bool is_written = status->st_mtim.tv_sec != meter->file_written.tv_sec ||
                      status->st_mtim.tv_nsec != meter->file_written.tv_nsec;
    if (meter->file_is_timely && !is_written)
        return;
    double reading;
    unsigned count = read_tail(meter, fd, status->st_size, &reading);
    if (!count)
        return;
    meter->file_is_log |= count > 1;
    bool is_repeated = is_written && meter->file_written.tv_sec && reading == meter->file_reading;
    meter->file_repeats += is_repeated;
    /* One write can show as two, when it is seen between its truncation and its end. */
    meter->file_is_timely |= meter->file_is_log || meter->file_repeats > 2;
    meter->file_written = status->st_mtim;
    meter->file_reading = reading;
    meter_take(meter, reading);
}

static void attend(struct meter *meter)
{
    struct stat status;
    int fd = open(meter->address, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0 || fstat(fd, &status) < 0)
        meter_note_trouble(meter, "cannot read %s: %s", meter->address, strerror(errno));
    else if (S_ISFIFO(status.st_mode))
        meter_follow(meter, fd, false, -1, NULL);
    else
        read_file(meter, fd, &status);
    close(fd);
}

const struct meter_route file_route = {
    .prefix = "file:", .least_period_ns = 20 * MILLISECOND_NS, .check = check, .attend = attend};
