/*
 * The GPUs of a node's ranks, each once. The node's recorder sees only those of the rank that
 * started it, so each rank first has a *reader* claim its own, in its device cgroup and with its
 * environment. If the node lacks any, the reader stays and samples them into the node's journal.
 *
 *   reader, on the rank's connection: RANK_CLAIMS, with a socket and a ring, and a line for each
 *           metric: SOURCE, NAME, IDENTITY and 0 or 1 for "in the total", with tabs between
 *   node, on that socket: NODE_GRANTS, and a line for each: its name on the node, or NOT_GRANTED
 *   node: READER_STEP, at the start and at the end      reader: READER_STEP, once it is done
 */
#pragma once

#include "common/driver.h"
#include "record/session.h"

#define NOT_GRANTED "-"
enum { READER_RING_CAPACITY = 256 * 1024 };

/* The rank's side: returns once its claims are made. The job has a connection. */
void node_readers_start(const struct record_options *options);

/* The node's side. */
struct node_devices;

struct node_devices *node_devices_new(void);
/* Notes what the node's recorder reads itself. */
void node_devices_note(struct node_devices *devices, const struct driver *driver);
/* Makes it a source of the session. */
void node_devices_prepare(struct node_devices *devices, struct session *session);
/* Answers RANK_CLAIMS, and takes both descriptors over. */
void node_devices_claim(struct node_devices *devices, const char *claims, int socket, int ring_fd);
void node_devices_free(struct node_devices *devices);
