/* The target's end of common/protocol.h, for the agent and the region library. Keeps errno. */
#pragma once

#include "common/channel.h"
#include "common/protocol.h"

/* Room for one record with a name or a message. */
enum { LINK_SMALL_CAPACITY = 4096 };

/* Reads the environment, once a process and before the rest. False if no recorder started us. */
bool link_find_recorder(void);
/* The same, given the variable's value. */
bool link_use_recorder(const char *value);

/* Keeps "the recorder took no message in time" in `flag`, which forked children may share. */
void link_share_stuck_flag(_Atomic bool *flag);

/*
 * The id that a thread or process has in the recorder's PID namespace, as records must bear it.
 * From another namespace this asks the recorder, and gives `task` if no answer comes. Signal-safe.
 */
pid_t link_task_id(pid_t task);
/* Asks the recorder for the lineage of this process, likewise. False if no answer comes. */
bool link_ask_lineage(struct lineage *lineage);
bool link_shares_pid_namespace(void);

/* Sends a message that has no ring, and fills in its secret and version. Safe after vfork. */
bool link_announce(struct link_message *message);

/*
 * Gives `channel` a new ring that the recorder drains, even after this process has crashed. When it
 * is full, a record waits a bounded time. Returns the zeroed table that follows the ring, or NULL
 * if the recorder is gone or memory is short. Signal-safe.
 */
void *link_open(enum link_kind kind, struct channel *channel, size_t capacity, size_t table_size);

/* The same, but maps only the first `mapped` bytes of the table, to spare address space. */
void *link_open_part(enum link_kind kind, struct channel *channel, size_t capacity,
                     size_t table_size, size_t mapped);
/* Maps more of the table, which moves it. Returns where it is now, or NULL. */
void *link_map_more(struct channel *channel, size_t mapped, size_t wanted);

/* Tells the recorder that no more will come, and unmaps the ring and its table. */
void link_close(struct channel *channel, size_t table_size);

/* Only unmaps them: for the child of a fork, since they are the parent's. */
void link_forget(struct channel *channel, size_t table_size);

/* Sends one problem, for a thread that has no ring. */
bool link_report(enum metrihost_severity severity, const char *source, const char *text);
