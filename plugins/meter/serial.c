/* serial:DEVICE[@BAUD]. Nothing is sent: the meter must print its readings unasked. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#include "plugin.h"

struct serial_port {
    char path[PATH_MAX];
    speed_t speed; /* B0 leaves it as it is */
};

static int parse_port(const char *address, struct serial_port *port)
{
    static const struct {
        const char *baud;
        speed_t speed;
    } SPEEDS[] = {{"1200", B1200},     {"2400", B2400},     {"4800", B4800},    {"9600", B9600},
                  {"19200", B19200},   {"38400", B38400},   {"57600", B57600},  {"115200", B115200},
                  {"230400", B230400}, {"460800", B460800}, {"921600", B921600}};
    const char *at = strchrnul(address, '@');
    snprintf(port->path, sizeof port->path, "%.*s", (int)(at - address), address);
    port->speed = B0;
    for (size_t i = 0; *at && i < LENGTH(SPEEDS); i++)
        if (strcmp(at + 1, SPEEDS[i].baud) == 0)
            port->speed = SPEEDS[i].speed;
    if (*at && port->speed == B0)
        return metrihost_fail("'%s' is no usual baud rate, from 1200 to 921600", at + 1);
    return 0;
}

/* Opening a port resets some meters, so this does not. */
static int check(const char *address)
{
    struct serial_port port;
    struct stat status;
    if (parse_port(address, &port))
        return -1;
    if (access(port.path, R_OK) < 0 || stat(port.path, &status) < 0)
        return metrihost_fail("cannot read %s: %s%s", port.path, strerror(errno),
                              errno == EACCES ? "; join its group, usually dialout" : "");
    if (!S_ISCHR(status.st_mode))
        return metrihost_fail("%s is no serial port; for a file, write file:PATH", port.path);
    return 0;
}

/* Returns the settings that it had in `before`. What came before now is too old to use. */
static int set_up(int fd, speed_t speed, struct termios *before)
{
    if (tcgetattr(fd, before) < 0)
        return -1;
    struct termios raw = *before;
    cfmakeraw(&raw);
    raw.c_cflag = before->c_cflag | CLOCAL | CREAD; /* parity and size stay as stty set them */
    if (speed != B0)
        cfsetspeed(&raw, speed);
    return tcsetattr(fd, TCSANOW, &raw) < 0 ? -1 : tcflush(fd, TCIFLUSH);
}

static void attend(struct meter *meter)
{
    struct serial_port port;
    struct termios before;
    parse_port(meter->address, &port);
    int fd = open(port.path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0 || set_up(fd, port.speed, &before) < 0) {
        meter_note_trouble(meter, "cannot use %s: %s", port.path, strerror(errno));
    } else {
        if (meter_follow(meter, fd, true, -1, NULL))
            meter_note_trouble(meter, "%s hung up", port.path);
        tcsetattr(fd, TCSANOW, &before);
    }
    close(fd);
}

const struct meter_route serial_route = {
    .prefix = "serial:", .least_period_ns = 200 * MILLISECOND_NS, .check = check, .attend = attend};
