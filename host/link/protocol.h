/*
 * How code inside the target reaches the recorder. LINK_VARIABLE holds "NAME:SECRET". NAME is an
 * abstract datagram socket, which anyone on the machine can see; SECRET shows that a message comes
 * from the command. No descriptor stays open in the target.
 */
#pragma once

#include <stdint.h>

#define LINK_VARIABLE "METRIHOST_LINK"

enum {
    LINK_VERSION = 1,
    LINK_NAME_LENGTH = 26,
    LINK_SECRET_LENGTH = 32,
    LINK_MAX_CAPACITY = 16 * 1024 * 1024,
    LINK_MAX_TABLE_SIZE = 64 * 1024 * 1024,
};

/* With a memfd that cannot shrink, it announces the ring in it. Without, it asks for a drain. */
struct link_message {
    char secret[LINK_SECRET_LENGTH];
    uint32_t version;
    uint32_t capacity;
    uint64_t table_size; /* of the link/call_table.h that follows the ring's memory, or 0 */
};
