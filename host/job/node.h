/*
 * In a job, what measures a whole node runs once, in a recorder of its own that the first rank
 * starts: any rank may end first, and must be free to exit. Each rank holds a connection to it.
 *
 *   node: NODE_READY and its metrics' names, or NODE_FAILED and why
 *   rank: RANK_STARTS       node: NODE_MEASURING, after its first reading
 *   rank: RANK_ENDED        node: NODE_GOES_ON; to the last rank, once its archive is written,
 *                                 NODE_FINISHED and a line for each loss
 *
 * Before it starts, a rank may send RANK_CLAIMS (see node_devices.h), and RANK_LACKS with why the
 * energy of one of its GPUs is unknown.
 *
 * A rank that dies has ended too, so it holds nobody up.
 */
#pragma once

#include "common/driver.h"
#include "job/ranks.h"
#include "record/session.h"

/* A run that is part of a job: a rank, or with `server` the recorder of a node. */
struct job_role {
    struct job_hooks hooks; /* first, so that its address is ours */
    struct rank rank;
    struct node_server *server;
    bool node_was_recorded; /* and has ended, so there is no connection */
    bool node_has_metrics;
};

/* `server` is NULL for a rank. `job` must not move afterwards. */
void job_role_init(struct job_role *job, const struct rank *rank, struct node_server *server);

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
};

/* The node's side. It outlives the run's sources, to answer the last rank. */
struct node_server;

struct node_server *node_server_new(int listener, const struct rank *rank);
/* For each plugin that the node's recorder has started. */
void node_server_note_devices(struct node_server *server, const struct driver *driver);
/* Returns when the first rank starts; -ECANCELED if none does. */
int node_server_prepare(struct node_server *server, struct session *session);
/* Tells the ranks of an error, or the last one of the end, and frees the server. */
void node_server_finish(struct node_server *server, const char *failure,
                        const struct strings *losses);

/* The rank's side. */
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
