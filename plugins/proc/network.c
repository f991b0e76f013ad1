#include "plugin.h"

#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The numbers after "NAME:" in a line of /proc/net/dev. */
enum { RECEIVED_BYTES, SENT_BYTES = 8, FIELDS };

struct interface {
    char name[IF_NAMESIZE];
    bool has_device;
    uint64_t received, sent; /* when last read */
};

static struct network {
    struct procfile file;
    bool is_listed, has_devices;
    struct interface *interfaces; /* as at the first reading, without the loopback */
    size_t count;
    uint64_t received, sent;
} network;

static void add_interface(const char *name, const uint64_t *fields)
{
    struct interface *interface = APPEND(network.interfaces, network.count);
    if (!interface)
        return;
    char path[64];
    snprintf(path, sizeof path, "/sys/class/net/%s/device", name);
    *interface = (struct interface){.has_device = access(path, F_OK) == 0,
                                    .received = fields[RECEIVED_BYTES],
                                    .sent = fields[SENT_BYTES]};
    snprintf(interface->name, sizeof interface->name, "%s", name);
    network.has_devices |= interface->has_device;
}

/* A count that has fallen was reset, with its device. */
static void add_step(uint64_t *sum, uint64_t *before, uint64_t now)
{
    *sum += now >= *before ? now - *before : now;
    *before = now;
}

/* Bridges, bonds and tunnels would count a device's bytes again. A container has only such. */
static void count_interface(const char *name, const uint64_t *fields)
{
    for (size_t i = 0; i < network.count; i++) {
        struct interface *interface = &network.interfaces[i];
        if (interface->has_device == network.has_devices && strcmp(interface->name, name) == 0) {
            add_step(&network.received, &interface->received, fields[RECEIVED_BYTES]);
            add_step(&network.sent, &interface->sent, fields[SENT_BYTES]);
        }
    }
}

void network_read(struct usage *usage)
{
    const char *text = procfile_read(&network.file, "/proc/net/dev");
    if (!text)
        return;
    for (const char *line = text; (line = strchr(line, '\n'));) {
        line += 1 + strspn(line + 1, " ");
        size_t length = strcspn(line, ":\n");
        uint64_t fields[FIELDS];
        if (line[length] != ':' || length >= IF_NAMESIZE ||
            procfile_numbers(line + length + 1, fields, FIELDS) < FIELDS)
            continue;
        char name[IF_NAMESIZE] = "";
        memcpy(name, line, length);
        if (network.is_listed)
            count_interface(name, fields);
        else if (strcmp(name, "lo") != 0)
            add_interface(name, fields);
    }
    network.is_listed = true;
    usage_set(usage, NET_RECEIVED, network.received);
    usage_set(usage, NET_SENT, network.sent);
}

void network_close(void)
{
    procfile_close(&network.file);
    free(network.interfaces);
    network = (struct network){0};
}
