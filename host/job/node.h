/*
 * In a job, what measures a whole node runs once, in a recorder of its own that the first rank
 * starts: any rank may end first, and must be free to exit. Each rank holds a connection to it.
 *
 *   node: NODE_READY and its metrics' names, or NODE_FAILED and why
 *   rank: RANK_STARTS       node: NODE_MEASURING, after its first reading
 *   rank: RANK_ENDED        node: NODE_GOES_ON; to the last rank, once its archive is written,
 *                                 NODE_FINISHED and a line for each loss
 *
 * Before it starts, a rank may send RANK_CLAIMS (see below), and RANK_LACKS with why the
 * energy of one of its GPUs is unknown.
 *
 * A rank that dies has ended too, so it holds nobody up.
 */
#pragma once

#include "common/driver.h"
#include "model/job_part.h"
#include "record/session.h"

/* A run that is part of a job: a rank, or with `server` the recorder of a node. */
struct job_role {
    struct job_hooks hooks; /* first, so that its address is ours */
    struct job_part part;
    struct node_server *server;
    bool node_was_recorded; /* and has ended, so there is no connection */
};

/* Leaves `add_sources` and `note_plugin` for the caller to set. */
struct job_role job_role_for(const struct job_part *part);
/* Moves this thread, and those it starts, off the CPUs that it was bound to, if others are open. */
void job_leave_cpus(void);
/*
 * Returns 0 in a grandchild, which is no child for this rank to reap, 1 in the caller, or -1 with
 * errno. The grandchild has a session of its own and no standard error, as the launcher signals a
 * rank's process group and waits for its output to close.
 */
int job_fork_detached(void);

static inline struct job_role *job_role_of(const struct record_options *options)
{
    return (struct job_role *)options->job_hooks;
}

enum node_word {
    NODE_READY = '+',
    NODE_FAILED = '-',
    RANK_STARTS = 's',
    NODE_MEASURING = 'm',
    RANK_ENDED = 'e',
    NODE_GOES_ON = 'g',
    NODE_FINISHED = 'f',
    RANK_CLAIMS = 'c',
    RANK_LACKS = 'l',
    NODE_GRANTS = 'a',
    READER_STEP = 'r',
    READER_DELIVER = 'd',
};

/* The node's side. It outlives the run's sources, to answer the last rank. */
struct node_server;

struct node_server *node_server_new(int listener, const struct job_part *part);
/* For each plugin that the node's recorder has started. */
void node_server_note_devices(struct session *session, const struct driver *driver);
/* Returns when the first rank starts; -ECANCELED if none does. */
int node_server_prepare(struct session *session);
/* Tells the ranks of an error, or the last one of the end, and frees the server. */
void node_server_finish(struct node_server *server, const char *failure,
                        const struct strings *losses);

/* For a rank: finds or starts the node's recorder. Sets `connection` or `node_was_recorded`. */
int node_join(const struct record_options *options, const char *job_folder);
/* The caller frees it. */
char *node_folder_in(const char *job_folder);
int node_client_prepare(struct session *session);
/* Whether this was the node's last rank; if so, waits for its archive, and adds its losses. */
bool node_client_finish(const struct job_role *job, struct strings *losses);

/* One packet: a word, then text. The caller frees what it receives; NULL if the peer is gone. */
void node_send(int connection, enum node_word word, const char *text);
char *node_receive(int connection);
/* The same with descriptors. Where none came, `fds` has -1. */
enum { NODE_FDS = 2 };
void node_send_with(int connection, enum node_word word, const char *text, const int fds[NODE_FDS]);
char *node_receive_with(int connection, int fds[NODE_FDS]);
/* For a rank: 0 once its node's recorder has spoken or is gone; -EINTR as for wait_readable. */
int node_await(const struct job_role *job, int connection);

/* Whether the other end belongs to our own user: anyone can reach an abstract socket. */
bool node_peer_is_ours(int connection);

/*
 * The GPUs of a node's ranks, each once. The node's recorder sees only those of the rank that
 * started it, so each rank first has a *reader* claim its own, in its device cgroup and with its
 * environment. If the node lacks any, the reader stays and samples them into the node's journal.
 *
 *   reader, on the rank's connection: RANK_CLAIMS, with a socket and a ring, and a line for each
 *           metric: SOURCE, NAME, IDENTITY and 0 or 1 for "in the total", with tabs between
 *   node, on that socket: NODE_GRANTS, and a line for each: its name on the node, or NOT_GRANTED
 *   node: READER_STEP, at the start and at the end      reader: READER_STEP, once it is done
 *   node: READER_DELIVER, at each of its drains between those, so a reader needs no timer
 */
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
