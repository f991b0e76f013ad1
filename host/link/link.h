/* The target's end of link/protocol.h, for the agent and the region library. Keeps errno. */
#pragma once

#include "link/protocol.h"
#include "sampler/channel.h"

/* Reads the environment, once a process and before the rest. False if no recorder started us. */
bool link_find_recorder(void);
/* The same, given the variable's value. */
bool link_use_recorder(const char *value);

/* Sends a message that has no ring, and fills in its secret and version. Safe after vfork. */
bool link_announce(struct link_message *message);

/*
 * Gives `channel` a new ring that the recorder drains, even after this process has crashed. When it
 * is full, a record waits a bounded time. Signal-safe; false if the recorder is gone.
 */
bool link_open(struct channel *channel, size_t capacity);

/* The same, with a zeroed table that the recorder reads. Returns the table, or NULL. */
void *link_open_with_table(struct channel *channel, size_t capacity, size_t table_size);
void *link_open_as(enum link_kind kind, struct channel *channel, size_t capacity,
                   size_t table_size);
/* Unmaps such a ring and its table. After ring_close, the recorder lets them go too. */
void link_forget_with_table(struct channel *channel, size_t table_size);

/* Tells the recorder that no more will come, and unmaps the ring. */
void link_close(struct channel *channel);

/* Only unmaps it: for the child of a fork, since the ring is the parent's. */
void link_forget(struct channel *channel);
