/* The node's list of its ranks' GPUs, and its links to their readers: see node.h. */
#include <ctype.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/files.h"
#include "job/node.h"
#include "model/facts.h"

/* Longer than a plugin waits for its devices. */
#define STEP_PATIENCE_NS (5 * NS_PER_S)

struct node_device {
    char *identity;
    char *name; /* on the node: "gpu2" */
};

struct reader_link {
    int socket; /* -1 once it is lost */
    struct ring ring;
    char *source;
};

struct node_devices {
    struct source source;
    struct session *session;
    ARRAY(struct node_device) known;
    ARRAY(struct reader_link *) readers;
    struct strings in_total; /* names of metrics */
    bool measuring;
};

enum { CLAIM_SOURCE, CLAIM_METRIC, CLAIM_IDENTITY, CLAIM_IN_TOTAL, CLAIM_FIELDS };

struct node_devices *node_devices_new(void)
{
    return xcalloc(1, sizeof(struct node_devices));
}

static struct node_device *find_device(struct node_devices *devices, const char *identity)
{
    array_for_each (device, &devices->known)
        if (strcmp(device->identity, identity) == 0)
            return device;
    return NULL;
}

static bool is_name_taken(const struct node_devices *devices, const char *name)
{
    array_for_each (device, &devices->known)
        if (strcmp(device->name, name) == 0)
            return true;
    return false;
}

/* It keeps the name in `metric` if that is free, and else takes the lowest free number. */
static struct node_device *add_device(struct node_devices *devices, const char *identity,
                                      const char *metric)
{
    int length = (int)strcspn(metric, "/");
    char *name = xstrndup(metric, (size_t)length);
    while (length && isdigit((unsigned char)metric[length - 1]))
        length--;
    for (unsigned number = 0; is_name_taken(devices, name); number++) {
        free(name);
        name = xasprintf("%.*s%u", length, metric, number);
    }
    struct node_device *device = array_push(&devices->known);
    *device = (struct node_device){.identity = xstrdup(identity), .name = name};
    return device;
}

void node_devices_note(struct node_devices *devices, const struct driver *driver)
{
    for (size_t i = 0; driver->plugin.extension.identify && i < driver->metric_count; i++) {
        const char *metric = driver->metrics[i].plugin_name;
        uint32_t traits;
        const char *identity = driver->plugin.extension.identify(metric, &traits);
        if (identity && !find_device(devices, identity))
            add_device(devices, identity, metric);
        if (identity && traits & METRIHOST_TRAIT_IN_TOTAL)
            strings_add(&devices->in_total, metric);
    }
}

static void add_to_total(struct node_devices *devices, const char *metric, const char *source)
{
    if (strings_contain(&devices->in_total, metric))
        return;
    strings_add(&devices->in_total, metric);
    AUTO_FREE char *key = xasprintf(FACT_PREFIX_ENERGY_CLAIMED "%s", metric);
    channel_fact(&devices->session->channel, key, source);
    strings_add_once(&devices->session->metric_names, "energy");
}

static void await_step(struct node_devices *devices, struct reader_link *reader)
{
    enum { DRAIN_EVERY_MS = 20 };
    if (reader->socket < 0)
        return;
    uint64_t deadline = clock_now() + STEP_PATIENCE_NS;
    struct pollfd answer = {.fd = reader->socket, .events = POLLIN};
    while (poll(&answer, 1, DRAIN_EVERY_MS) <= 0 && clock_now() < deadline)
        journal_drain(devices->session->journal);
    AUTO_FREE char *packet = answer.revents ? node_receive(reader->socket) : NULL;
    if (packet)
        return;
    files_close(&reader->socket);
    const char *reason = "the process that read a rank's GPUs died or hung";
    channel_problem(&devices->session->channel, METRIHOST_LOSS, reader->source, "%s", reason);
    channel_fact(&devices->session->channel, FACT_ENERGY_LACKS, reason);
}

static void add_reader(struct node_devices *devices, const char *source, int socket, int ring_fd)
{
    void *memory = mmap(NULL, ring_memory_size(READER_RING_CAPACITY), PROT_READ | PROT_WRITE,
                        MAP_SHARED, ring_fd, 0);
    if (memory == MAP_FAILED) {
        channel_fact(&devices->session->channel, FACT_ENERGY_LACKS, "no memory for a rank's GPUs");
        close(socket);
        return;
    }
    struct reader_link *reader = xcalloc(1, sizeof *reader);
    *reader = (struct reader_link){.socket = socket,
                                   .ring = ring_over(memory, READER_RING_CAPACITY),
                                   .source = xstrdup(source)};
    *array_push(&devices->readers) = reader;
    journal_attach(devices->session->journal, &reader->ring);
    if (devices->measuring) {
        node_send(socket, READER_STEP, "");
        await_step(devices, reader);
    }
}

void node_devices_claim(struct node_devices *devices, const char *claims, int socket, int ring_fd)
{
    CLEANUP(strings_free) struct strings fields = {0}, grants = {0};
    strings_split(&fields, claims, "\t\n");
    size_t known_before = devices->known.count;
    for (size_t i = 0; i + CLAIM_FIELDS <= fields.count; i += CLAIM_FIELDS) {
        char **claim = fields.items + i;
        const struct node_device *device = find_device(devices, claim[CLAIM_IDENTITY]);
        if (!device)
            device = add_device(devices, claim[CLAIM_IDENTITY], claim[CLAIM_METRIC]);
        AUTO_FREE char *name = xasprintf("%s%s", device->name, strchrnul(claim[CLAIM_METRIC], '/'));
        bool is_new = device >= devices->known.items + known_before;
        strings_add(&grants, is_new ? name : NOT_GRANTED);
        strings_add_once(&devices->session->metric_names, name);
        if (claim[CLAIM_IN_TOTAL][0] == '1')
            add_to_total(devices, name, claim[CLAIM_SOURCE]);
    }
    AUTO_FREE char *answer = strings_join(&grants, "\n");
    node_send(socket, NODE_GRANTS, answer);
    if (devices->known.count > known_before)
        add_reader(devices, fields.items[CLAIM_SOURCE], socket, ring_fd);
    else
        close(socket);
    close(ring_fd);
}

static void order_readers(const struct node_devices *devices, enum node_word word)
{
    array_for_each (reader, &devices->readers)
        node_send((*reader)->socket, word, "");
}

static void await_steps(struct source *source)
{
    struct node_devices *devices = (struct node_devices *)source;
    array_for_each (reader, &devices->readers)
        await_step(devices, *reader);
}

static void begin(struct source *source)
{
    struct node_devices *devices = (struct node_devices *)source;
    devices->measuring = true;
    order_readers(devices, READER_STEP);
    await_steps(source);
}

static void attend(struct source *source)
{
    order_readers((struct node_devices *)source, READER_DELIVER);
}

static void stop(struct source *source, const struct rusage *usage)
{
    order_readers((struct node_devices *)source, READER_STEP);
}

static void dismiss_readers(struct source *source)
{
    struct node_devices *devices = (struct node_devices *)source;
    array_for_each (item, &devices->readers) {
        struct reader_link *reader = *item;
        journal_detach(devices->session->journal, &reader->ring);
        munmap(reader->ring.memory, ring_memory_size(READER_RING_CAPACITY));
        files_close(&reader->socket);
        free(reader->source);
        free(reader);
    }
    devices->readers.count = 0;
}

void node_devices_prepare(struct node_devices *devices, struct session *session)
{
    static const struct source_methods methods = {
        .begin = begin,
        .attend = attend,
        .stop = stop,
        .finish = await_steps,
        .free = dismiss_readers,
    };
    devices->source = (struct source){.methods = &methods, .fd = -1};
    devices->session = session;
    session_add_source(session, &devices->source);
}

void node_devices_free(struct node_devices *devices)
{
    array_for_each (device, &devices->known) {
        free(device->identity);
        free(device->name);
    }
    free(devices->known.items);
    free(devices->readers.items);
    strings_free(&devices->in_total);
    free(devices);
}
