/* One meter, and the thread that waits for its lines. */
#include <errno.h>
#include <metrihost/moments.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

#include "plugin.h"

/* A meter that floods us waits in its write, and takes no CPU from the measured program. */
static const uint64_t REST_NS = 2 * MILLISECOND_NS;
enum { REST_FOR_WORK = 50 };
static const uint64_t DISMISSAL_PATIENCE_NS = SECOND_NS;

void meter_note_trouble(struct meter *meter, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    pthread_mutex_lock(&meter->lock);
    vsnprintf(meter->trouble, sizeof meter->trouble, format, arguments);
    pthread_mutex_unlock(&meter->lock);
    va_end(arguments);
}

bool meter_parse(struct meter *meter, char *line, double *reading)
{
    line_clean(line);
    line += strspn(line, " \t");
    if (!*line)
        return false;
    pthread_mutex_lock(&meter->lock);
    bool found = line_read(&meter->reader, line, reading);
    /* A healthy meter may print other lines between its readings, which are no trouble. */
    if (!found && !meter->track.heard)
        snprintf(meter->trouble, sizeof meter->trouble,
                 "no number in '%.80s' is plainly in %s; name its key or column, as in %.20s:%s@2",
                 line, meter->spec.typed_unit, meter->spec.name, meter->spec.typed_unit);
    if (!found)
        snprintf(meter->stray_line, sizeof meter->stray_line, "it printed '%.80s'", line);
    pthread_mutex_unlock(&meter->lock);
    return found;
}

void meter_take(struct meter *meter, double reading)
{
    pthread_mutex_lock(&meter->lock);
    meter->stray_line[0] = '\0';
    if (meter->has_ended || track_add(&meter->track, monotonic_now(), reading))
        meter->trouble[0] = '\0';
    else
        snprintf(meter->trouble, sizeof meter->trouble, "it gave the impossible reading %g %s",
                 reading, meter->spec.typed_unit);
    pthread_cond_signal(&meter->news);
    pthread_mutex_unlock(&meter->lock);
}

static bool is_dismissed_within(const struct meter *meter, uint64_t ns)
{
    struct pollfd dismissal = {.fd = meter->dismissal, .events = POLLIN};
    struct timespec timeout = {.tv_sec = ns / SECOND_NS, .tv_nsec = ns % SECOND_NS};
    return ppoll(&dismissal, 1, &timeout, NULL) > 0;
}

struct line_buffer {
    char text[METER_LINE_SIZE];
    size_t length;
    bool lacks_start; /* of the line in hand */
};

/* Lines that come together have one time, so the last reading among them stands for all. */
static void take_bytes(struct meter *meter, struct line_buffer *line, const char *bytes,
                       size_t size)
{
    double reading;
    bool found = false;
    for (const char *at = bytes; at < bytes + size; at++) {
        if (*at == '\n' || *at == '\r') {
            line->text[line->length] = '\0';
            found |= !line->lacks_start && meter_parse(meter, line->text, &reading);
            line->length = 0;
            line->lacks_start = false;
        } else if (line->length + 1 < sizeof line->text) {
            line->text[line->length++] = (char)(*at ? *at : '?');
        } else {
            line->lacks_start = true;
        }
    }
    if (found)
        meter_take(meter, reading);
}

/* Keeps the first line of the latest write. False at the end. */
static bool read_complaint(int fd, char complaint[METER_TROUBLE_SIZE])
{
    char text[4096];
    ssize_t size = read(fd, text, sizeof text - 1);
    if (size <= 0)
        return size < 0 && errno == EAGAIN;
    text[size] = '\0';
    text[strcspn(text, "\n")] = '\0';
    line_clean(text);
    if (text[0])
        snprintf(complaint, METER_TROUBLE_SIZE, "%.160s", text);
    return true;
}

bool meter_follow(struct meter *meter, int fd, bool may_begin_midway, int error_fd,
                  char complaint[METER_TROUBLE_SIZE])
{
    enum { DISMISSAL, LINES, ERRORS, WAIT_COUNT };
    struct pollfd waits[WAIT_COUNT] = {[DISMISSAL] = {.fd = meter->dismissal, .events = POLLIN},
                                       [LINES] = {.fd = fd, .events = POLLIN},
                                       [ERRORS] = {.fd = error_fd, .events = POLLIN}};
    struct line_buffer line = {.lacks_start = may_begin_midway};
    while (waits[LINES].fd >= 0) {
        if (poll(waits, WAIT_COUNT, -1) < 0)
            continue;
        if (waits[ERRORS].revents && !read_complaint(error_fd, complaint))
            waits[ERRORS].fd = -1;
        char bytes[4096];
        uint64_t cpu_ns = metrihost_clock_ns(CLOCK_THREAD_CPUTIME_ID);
        ssize_t size = read(fd, bytes, sizeof bytes);
        if (size > 0)
            take_bytes(meter, &line, bytes, (size_t)size);
        else if (size == 0 || errno != EAGAIN)
            waits[LINES].fd = -1;
        cpu_ns = metrihost_clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
        uint64_t rest_ns = MAX(REST_NS, REST_FOR_WORK * cpu_ns);
        if (is_dismissed_within(meter, waits[LINES].fd < 0 ? 0 : rest_ns))
            return false;
    }
    /* A command's last line needs no end, but a cable may be pulled in the middle of a number. */
    if (!may_begin_midway)
        take_bytes(meter, &line, "\n", 1);
    if (waits[ERRORS].fd >= 0)
        read_complaint(error_fd, complaint);
    return true;
}

static void *run(void *argument)
{
    struct meter *meter = argument;
    uint64_t due_ns, now_ns;
    do {
        due_ns = metrihost_next_moment(monotonic_now(), meter->period_ns);
        meter->route->attend(meter);
        pthread_mutex_lock(&meter->lock);
        meter->was_tried = true;
        pthread_cond_signal(&meter->news);
        pthread_mutex_unlock(&meter->lock);
        now_ns = monotonic_now();
    } while (!is_dismissed_within(meter, MAX(due_ns, now_ns) - now_ns));
    return NULL;
}

static int take_token(struct meter *meter)
{
    static const struct meter_route *const ROUTES[] = {&exec_route, &file_route, &serial_route};
    const char *equals = strchrnul(meter->token, '=');
    const char *fault = meter_spec_parse(&meter->spec, meter->token, equals - meter->token);
    if (fault)
        return metrihost_fail("%s", fault);
    for (size_t i = 0; *equals && i < LENGTH(ROUTES); i++) {
        size_t length = strlen(ROUTES[i]->prefix);
        if (strncmp(equals + 1, ROUTES[i]->prefix, length) != 0 || !equals[1 + length])
            continue;
        meter->route = ROUTES[i];
        meter->address = equals + 1 + length;
        return meter->route->check ? meter->route->check(meter->address) : 0;
    }
    return metrihost_fail("after NAME:UNIT, write =exec:COMMAND, =file:PATH or =serial:DEVICE");
}

struct meter *meter_new(const char *token)
{
    struct meter *meter = calloc(1, sizeof *meter);
    if (!meter) {
        out_of_memory();
        return NULL;
    }
    meter->dismissal = -1;
    meter->token = strdup(token);
    if (meter->token ? take_token(meter) : out_of_memory()) {
        meter_free(meter);
        return NULL;
    }
    condition_init(&meter->news);
    meter->reader.spec = &meter->spec;
    meter->track = (struct meter_track){
        .unit = meter->spec.unit, .begin = UINT64_MAX, .end = UINT64_MAX, .context = meter};
    return meter;
}

int meter_start(struct meter *meter, uint64_t interval_ns)
{
    /* Joules rest on every reading, so a long interval thins them out only so far. */
    enum { MOST_THINNING = 5 };
    meter->period_ns = MAX(interval_ns, meter->route->least_period_ns);
    if (meter->spec.unit.kind != METER_LEVEL)
        meter->period_ns = MIN(meter->period_ns, MOST_THINNING * meter->route->least_period_ns);
    meter->dismissal = eventfd(0, EFD_CLOEXEC);
    if (meter->dismissal < 0)
        return metrihost_fail("cannot make an eventfd: %s", strerror(errno));
    meter->has_thread = quiet_thread_create(&meter->thread, run, meter) == 0;
    return meter->has_thread ? 0 : -1;
}

void meter_await(struct meter *meter, uint64_t deadline_ns)
{
    pthread_mutex_lock(&meter->lock);
    while (!meter->track.heard && !meter->was_tried && monotonic_now() < deadline_ns)
        condition_wait_until(&meter->news, &meter->lock, deadline_ns);
    pthread_mutex_unlock(&meter->lock);
}

void meter_free(struct meter *meter)
{
    if (meter->has_thread) {
        pthread_mutex_lock(&meter->lock);
        meter->has_ended = true;
        pthread_mutex_unlock(&meter->lock);
        eventfd_write(meter->dismissal, 1);
        uint64_t until_ns = metrihost_clock_ns(CLOCK_REALTIME) + DISMISSAL_PATIENCE_NS;
        struct timespec until = {.tv_sec = until_ns / SECOND_NS, .tv_nsec = until_ns % SECOND_NS};
        if (pthread_timedjoin_np(meter->thread, NULL, &until) != 0)
            return; /* it is stuck in a file system or a driver, and keeps its meter */
    }
    if (meter->dismissal >= 0)
        close(meter->dismissal);
    for (size_t i = 0; i < LENGTH(meter->samples); i++)
        metrihost_buffer_free(&meter->samples[i]);
    free(meter->token);
    free(meter);
}
