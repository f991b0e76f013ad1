#include "sensor.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

/* What an ACPI power meter gives for "unknown". Older kernels pass it on as 4.3 MW. */
static const int64_t ACPI_UNKNOWN_MICROWATTS = INT64_C(1000) * UINT32_MAX;

struct attribute_sensor {
    struct sensor sensor;
    /*
     * Only sysfs shows a new value through an old descriptor. Where a container or hypervisor
     * passes the numbers on in ordinary files, each reading opens the path again.
     */
    bool in_sysfs;
    int fd;
    const char *remedy_files;
    char path[];
};

void attribute_close(struct sensor *sensor)
{
    struct attribute_sensor *attribute = (struct attribute_sensor *)sensor;
    if (attribute->fd >= 0)
        close(attribute->fd);
    attribute->fd = -1;
}

static int pread_signed(int fd, int64_t *number)
{
    char text[32], *end;
    int error = metrihost_pread_text(fd, text, sizeof text);
    if (error)
        return error;
    errno = 0;
    int64_t parsed = strtoll(text, &end, 10);
    if (errno || end == text || end[strspn(end, " \t\r\n")])
        return -EINVAL;
    *number = parsed;
    return 0;
}

int attribute_read(struct sensor *sensor, int64_t *reading)
{
    struct attribute_sensor *attribute = (struct attribute_sensor *)sensor;
    if (attribute->fd < 0)
        attribute->fd = open(attribute->path, O_RDONLY | O_CLOEXEC);
    if (attribute->fd < 0)
        return -errno;
    int error = pread_signed(attribute->fd, reading);
    if (!error && *reading == ACPI_UNKNOWN_MICROWATTS && sensor->quantity->shape != SHAPE_COUNTER)
        error = -ENODATA;
    /* A device that was unplugged comes back as a new file. */
    if (!attribute->in_sysfs || error == -ENODEV)
        attribute_close(sensor);
    return error;
}

int attribute_open(struct sensor *sensor)
{
    struct attribute_sensor *attribute = (struct attribute_sensor *)sensor;
    struct statfs filesystem;
    attribute->fd = open(attribute->path, O_RDONLY | O_CLOEXEC);
    attribute->in_sysfs = attribute->fd >= 0 && fstatfs(attribute->fd, &filesystem) == 0 &&
                          filesystem.f_type == SYSFS_MAGIC;

    int error = sensor_prove(sensor);
    if (!error)
        return 0;
    attribute_close(sensor);
    if (error == -EACCES || error == -EPERM)
        return remedy_fail("no permission to read %s; run `sudo chown $USER %s`", attribute->path,
                           attribute->remedy_files);
    return metrihost_fail("cannot read %s: %s", attribute->path,
                          error == -EINVAL ? "it gives no number" : strerror(-error));
}

const char *attribute_path(const struct sensor *sensor)
{
    return ((const struct attribute_sensor *)sensor)->path;
}

struct sensor *attribute_sensor_new(const struct sensor_quantity *quantity, const char *name,
                                    const char *path, const char *remedy_files)
{
    static const struct sensor_access access = {
        .open = attribute_open, .read = attribute_read, .close = attribute_close};
    size_t path_size = strlen(path) + 1;
    struct attribute_sensor *attribute = (struct attribute_sensor *)sensor_new(
        sizeof *attribute + path_size, &access, quantity, name);
    if (!attribute)
        return NULL;
    attribute->fd = -1;
    memcpy(attribute->path, path, path_size);
    attribute->remedy_files = remedy_files ? remedy_files : attribute->path;
    return &attribute->sensor;
}
