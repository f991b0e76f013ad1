#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/files.h"
#include "common/fail.h"
#include "job/node.h"
#include "model/facts.h"

/* How long to wait for ranks that the launcher promised, once all the others are gone. */
#define LATE_RANKS_NS (10 * NS_PER_S)

struct node_server {
    struct source source; /* its fd is an epoll over the listener and the ranks */
    struct session *session;
    struct node_devices *devices;
    int listener;
    uint64_t expected; /* ranks; 0 if unknown */
    uint64_t arrived;
    uint64_t started;
    uint64_t present;
    uint64_t last_left_at;
    bool measuring;
    ARRAY(int) awaiting_start;
    int last_rank; /* its connection, or -1 */
};

static void watch_fd(const struct node_server *server, int fd)
{
    epoll_ctl(server->source.fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {.fd = fd}});
}

struct node_server *node_server_new(int listener, const struct job_part *part)
{
    struct node_server *server = xcalloc(1, sizeof *server);
    *server = (struct node_server){
        .source.fd = epoll_create1(EPOLL_CLOEXEC),
        .devices = node_devices_new(),
        .listener = listener,
        .expected = (uint64_t)part->ranks_on_node,
        .last_left_at = clock_now(),
        .last_rank = -1,
    };
    watch_fd(server, listener);
    return server;
}

void node_server_note_devices(struct session *session, const struct driver *driver)
{
    node_devices_note(job_role_of(session->options)->server->devices, driver);
}

static void forget_fd(const struct node_server *server, int fd)
{
    epoll_ctl(server->source.fd, EPOLL_CTL_DEL, fd, NULL);
}

/* Returns a connection or a negative errno: -ECONNABORTED if the caller was no rank of ours. */
static int accept_rank(struct node_server *server)
{
    int connection = accept4(server->listener, NULL, NULL, SOCK_CLOEXEC);
    if (connection < 0)
        return -errno;
    if (!node_peer_is_ours(connection)) {
        close(connection);
        return -ECONNABORTED;
    }
    server->arrived++;
    return connection;
}

/* A rank that we cannot accept would wait for ever. So it learns that we have ended. */
static void take_no_more(struct node_server *server)
{
    if (!server->present) {
        server->session->is_over = true;
        return;
    }
    forget_fd(server, server->listener); /* the rank that made it may still have it open */
    files_close(&server->listener);
    server->expected = server->arrived;
}

static void greet(struct node_server *server)
{
    int connection = accept_rank(server);
    if (connection < 0 && connection != -ECONNABORTED)
        take_no_more(server);
    if (connection < 0)
        return;
    server->present++;
    watch_fd(server, connection);
    AUTO_FREE char *names = strings_join(&server->session->metric_names, "\n");
    node_send(connection, NODE_READY, names);
}

static bool is_newcomer_waiting(const struct node_server *server)
{
    return poll(&(struct pollfd){server->listener, POLLIN}, 1, 0) > 0;
}

static void end_rank(struct node_server *server, int connection)
{
    forget_fd(server, connection);
    server->present--;
    server->last_left_at = clock_now();
    bool awaits_others = server->started && server->arrived < server->expected;
    if (!server->present && !awaits_others && !is_newcomer_waiting(server)) {
        server->last_rank = connection;
        server->session->is_over = true;
        return;
    }
    node_send(connection, NODE_GOES_ON, "");
    close(connection);
}

static void let_start(struct node_server *server, int connection)
{
    server->started++;
    if (server->measuring)
        node_send(connection, NODE_MEASURING, "");
    else
        *array_push(&server->awaiting_start) = connection;
}

static void hear(struct node_server *server, int connection)
{
    int fds[NODE_FDS];
    AUTO_FREE char *packet = node_receive_with(connection, fds);
    switch (packet ? packet[0] : RANK_ENDED) {
    case RANK_STARTS:
        let_start(server, connection);
        break;
    case RANK_CLAIMS:
        node_devices_claim(server->devices, packet + 1, fds[0], fds[1]);
        break;
    case RANK_LACKS:
        channel_fact(&server->session->channel, FACT_ENERGY_LACKS, packet + 1);
        break;
    default:
        end_rank(server, connection);
    }
}

static void serve(struct node_server *server, int timeout_ms)
{
    struct epoll_event event;
    while (!server->session->is_over && epoll_wait(server->source.fd, &event, 1, timeout_ms) == 1) {
        if (event.data.fd == server->listener)
            greet(server);
        else
            hear(server, event.data.fd);
        timeout_ms = 0;
    }
}

static bool has_waited_too_long(const struct node_server *server)
{
    return !server->present && clock_now() - server->last_left_at > LATE_RANKS_NS;
}

static void run(struct source *source, uint64_t start)
{
    struct node_server *server = (struct node_server *)source;
    server->measuring = true;
    array_for_each (connection, &server->awaiting_start)
        node_send(*connection, NODE_MEASURING, "");
}

static void attend(struct source *source)
{
    struct node_server *server = (struct node_server *)source;
    serve(server, 0);
    if (server->session->is_over || !has_waited_too_long(server))
        return;
    server->session->is_over = true;
    channel_problem(&server->session->channel, METRIHOST_LOSS, "metrihost",
                    "only %" PRIu64 " of the node's %" PRIu64 " ranks came; its metrics include "
                    "%" PRIu64 " s of waiting for the rest",
                    server->arrived, server->expected, LATE_RANKS_NS / NS_PER_S);
}

static void outlive_session(struct source *source)
{
}

int node_server_prepare(struct session *session)
{
    struct node_server *server = job_role_of(session->options)->server;
    enum { LOOK_EVERY_MS = 250 };
    static const struct source_methods methods = {
        .run = run, .attend = attend, .free = outlive_session};
    if (server->source.fd < 0)
        return fail(EMFILE, "the node's recorder has too many open files; raise `ulimit -n`");
    server->source.methods = &methods;
    server->session = session;
    session_add_source(session, &server->source);
    node_devices_prepare(server->devices, session);
    while (!server->started) {
        serve(server, LOOK_EVERY_MS);
        if (!server->started && (session->is_over || has_waited_too_long(server)))
            return fail(ECANCELED, "another rank of this node could not start");
    }
    return 0;
}

static void refuse_ranks(struct node_server *server, const char *failure)
{
    enum { LINGER_MS = 500 }; /* a later rank starts a new recorder, and learns the same */
    while ((!server->expected || server->arrived < server->expected) &&
           poll(&(struct pollfd){server->listener, POLLIN}, 1, LINGER_MS) > 0) {
        CLEANUP(files_close) int connection = accept_rank(server);
        if (connection >= 0)
            node_send(connection, NODE_FAILED, failure);
        else if (connection != -ECONNABORTED)
            return;
    }
}

void node_server_finish(struct node_server *server, const char *failure,
                        const struct strings *losses)
{
    if (failure && !server->session)
        refuse_ranks(server, failure);
    files_close(&server->listener);
    AUTO_FREE char *lines = failure ? xasprintf("node: %s", failure) : strings_join(losses, "\n");
    node_send(server->last_rank, NODE_FINISHED, lines);
    files_close(&server->last_rank);
    close(server->source.fd);
    node_devices_free(server->devices);
    free(server->awaiting_start.items);
    free(server);
}
