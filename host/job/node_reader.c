/* The process that claims a rank's GPUs, and reads those that its node lacks: see node.h. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/files.h"
#include "base/wait.h"
#include "common/fail.h"
#include "common/hosted.h"
#include "job/node.h"
#include "model/facts.h"
#include "record/bundled.h"
#include "record/selection.h"

static struct device_reader {
    struct hosted hosted;
    int connection; /* the rank's, until the claims are made */
    int socket;     /* our own, to the node */
    struct strings fact_keys, fact_values;
} reader;

/* The node has its own facts, of other devices under the same names. */
static void keep_fact(const struct metrihost_host *host, const char *key, const char *value)
{
    if (strcmp(key, FACT_ENERGY_LACKS) == 0)
        node_send(reader.connection, RANK_LACKS, value);
    strings_add(&reader.fact_keys, key);
    strings_add(&reader.fact_values, value);
}

static bool wait_for_room(struct channel *channel)
{
    return poll(&(struct pollfd){.fd = reader.socket}, 1, 1) == 0; /* or else the node is gone */
}

/* The rank itself refuses a token that no plugin serves. */
static void offer(const char *token)
{
    struct driver *driver = &reader.hosted.driver;
    const char *shared = driver->plugin.extension.shared_token;
    if (driver_add_token(driver, token, NULL) == -ENOTSUP && shared && strcmp(token, shared) == 0)
        node_send(reader.connection, RANK_LACKS, fail_message());
}

static void offer_tokens(const struct selection *selection, int source)
{
    CLEANUP(strings_free) struct strings defaults = {0};
    const char *list = reader.hosted.driver.plugin.extension.default_tokens;
    if (list && selection_has_defaults(selection))
        strings_split(&defaults, list, ",");
    array_for_each (token, &defaults)
        offer(*token);
    array_for_each (event, &selection->events)
        if (event->source == source || event->source == ANY_SOURCE)
            offer(event->token);
}

/* Drops the metrics that are of no device. The caller frees the result. */
static char *list_claims(struct driver *driver)
{
    CLEANUP(strings_free) struct strings lines = {0};
    for (size_t i = 0; i < driver->metric_count; i++) {
        const char *metric = driver->metrics[i].plugin_name;
        uint32_t traits;
        const char *identity = driver->plugin.extension.identify(metric, &traits);
        if (!identity)
            continue;
        driver->metrics[lines.count] = driver->metrics[i];
        strings_format(&lines, "%s\t%s\t%s\t%d", driver->source, metric, identity,
                       (traits & METRIHOST_TRAIT_IN_TOTAL) != 0);
    }
    driver->metric_count = lines.count;
    return strings_join(&lines, "\n");
}

/* The fact SOURCE.DEVICE, which says what the device is, follows it to its new name. */
static void pass_fact_on(const struct driver_metric *metric)
{
    const char *source = reader.hosted.driver.source, *name = metric->properties.name;
    AUTO_FREE char *old_key =
        xasprintf("%s.%.*s", source, (int)strcspn(metric->plugin_name, "/"), metric->plugin_name);
    AUTO_FREE char *key = xasprintf("%s.%.*s", source, (int)strcspn(name, "/"), name);
    for (size_t i = 0; i < reader.fact_keys.count; i++) {
        if (strcmp(reader.fact_keys.items[i], old_key) == 0) {
            channel_fact(&reader.hosted.channel, key, reader.fact_values.items[i]);
            reader.fact_keys.items[i][0] = '\0';
        }
    }
}

static void keep_granted(struct driver *driver, const char *grants)
{
    CLEANUP(strings_free) struct strings names = {0};
    strings_split(&names, grants, "\n");
    size_t kept = 0;
    for (size_t i = 0; i < MIN(names.count, driver->metric_count); i++) {
        if (strcmp(names.items[i], NOT_GRANTED) == 0)
            continue;
        driver->metrics[i].properties.name = xstrdup(names.items[i]);
        pass_fact_on(&driver->metrics[i]);
        driver->metrics[kept++] = driver->metrics[i];
    }
    driver->metric_count = kept;
}

/* Leaves the driver with the metrics that are ours to read. Returns 0 or a negative errno. */
static int claim(const struct record_options *options, int source)
{
    struct hosted *hosted = &reader.hosted;
    size_t size = ring_memory_size(READER_RING_CAPACITY);
    int ends[2], ring_fd = memfd_create("metrihost-reader", MFD_CLOEXEC);
    if (ring_fd < 0 || ftruncate(ring_fd, (off_t)size) < 0 ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, ring_fd, 0);
    if (memory == MAP_FAILED)
        return -errno;
    reader.socket = ends[0];
    hosted->channel = (struct channel){.ring = ring_over(memory, READER_RING_CAPACITY),
                                       .make_room = wait_for_room};

    struct metrihost_target target = {
        .size = sizeof target,
        .kind = options->system_wide ? METRIHOST_TARGET_SYSTEM : METRIHOST_TARGET_PROCESS,
        .pid = options->pids.count ? options->pids.items[0] : getpid(),
        .interval_ns = options->interval_ns,
    };
    array_for_each (pid, &options->pids)
        target.pids[target.pid_count++] = *pid;
    int error = hosted_initialize(hosted, &target);
    if (error)
        return error;
    hosted->services.fact = keep_fact;
    offer_tokens(&options->selection, source);
    AUTO_FREE char *claims = list_claims(&hosted->driver);
    if (!hosted->driver.metric_count)
        return 0;

    alarm(0); /* the node may be slow to start, which is no fault of the plugin */
    node_send_with(reader.connection, RANK_CLAIMS, claims, (int[NODE_FDS]){ends[1], ring_fd});
    close(ends[1]);
    AUTO_FREE char *grants = node_receive(reader.socket);
    keep_granted(&hosted->driver, grants ? grants + 1 : "");
    return 0;
}

/* False if the node is gone. */
static bool await_step(void)
{
    for (;;) {
        AUTO_FREE char *packet = node_receive(reader.socket);
        if (!packet || packet[0] != READER_DELIVER)
            return packet != NULL;
        hosted_tick(&reader.hosted, clock_now());
    }
}

static void read_devices(void)
{
    struct hosted *hosted = &reader.hosted;
    if (hosted_add_counters(hosted, false) || hosted_start(hosted) || !await_step())
        return;
    hosted_begin(hosted);
    node_send(reader.socket, READER_STEP, "");
    if (!await_step())
        return;
    hosted_end(hosted);
    node_send(reader.socket, READER_STEP, "");
}

/* Writes a byte to `done` once the claims are made. Only its node, or a time-out, ends it. */
_Noreturn static void be_reader(const struct record_options *options, int source, int done)
{
    reader.connection = job_role_of(options)->hooks.connection;
    files_keep_only((int *[]){&reader.connection, &done}, 2);
    sigset_t blocked;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGALRM);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    signal(SIGALRM, SIG_DFL);
    alarm((unsigned)howmany(options->plugin_timeout_ns, NS_PER_S));
    job_leave_cpus();

    if (claim(options, source) == 0 && write(done, "", 1) == 1) {
        files_close(&reader.connection);
        if (reader.hosted.driver.metric_count)
            read_devices();
    }
    _exit(EXIT_SUCCESS);
}

static void start_reader(const struct record_options *options, int source)
{
    int ends[2] = {-1, -1};
    int child = pipe2(ends, O_CLOEXEC) < 0 ? -1 : job_fork_detached();
    if (child == 0)
        be_reader(options, source, ends[1]);
    files_close(&ends[1]);
    char byte;
    if (child < 0 ||
        wait_readable(job_role_of(options)->part.rank ? NULL : "the GPUs' driver", ends[0]) ||
        read(ends[0], &byte, 1) != 1)
        node_send(job_role_of(options)->hooks.connection, RANK_LACKS,
                  "a rank's GPUs could not be listed");
    files_close(&ends[0]);
}

void node_readers_start(const struct record_options *options)
{
    struct driver *driver = &reader.hosted.driver;
    for (int source = 0; source < BUNDLED_COUNT; source++) {
        *driver = (struct driver){.source = bundled_kinds[source].source};
        if (!bundled_kinds[source].heavy && bundled_load(&driver->plugin, (size_t)source) == 0 &&
            driver->plugin.extension.identify && plugin_is_async(&driver->plugin))
            start_reader(options, source);
    }
}
