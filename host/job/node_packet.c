/* What ranks, readers and the node's recorder send each other. */
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "job/node.h"

enum { LONGEST_PACKET = 128 * 1024, FDS_SIZE = NODE_FDS * sizeof(int) };

union control {
    struct cmsghdr header;
    char space[CMSG_SPACE(FDS_SIZE)];
};

void node_send_with(int connection, enum node_word word, const char *text, const int fds[NODE_FDS])
{
    AUTO_FREE char *packet = xasprintf("%c%.*s", word, LONGEST_PACKET - 2, text);
    struct msghdr message = {.msg_iov = &(struct iovec){packet, strlen(packet)}, .msg_iovlen = 1};
    union control control = {.space = {0}};
    if (fds) {
        control.header = (struct cmsghdr){
            .cmsg_len = CMSG_LEN(FDS_SIZE), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(CMSG_DATA(&control.header), fds, FDS_SIZE);
        message.msg_control = &control;
        message.msg_controllen = sizeof control;
    }
    sendmsg(connection, &message, MSG_NOSIGNAL | MSG_DONTWAIT);
}

void node_send(int connection, enum node_word word, const char *text)
{
    node_send_with(connection, word, text, NULL);
}

char *node_receive_with(int connection, int fds[NODE_FDS])
{
    for (size_t i = 0; fds && i < NODE_FDS; i++)
        fds[i] = -1;
    ssize_t size = recv(connection, NULL, 0, MSG_PEEK | MSG_TRUNC);
    if (size <= 0)
        return NULL;
    char *packet = xcalloc((size_t)size + 1, 1);
    union control control = {.space = {0}};
    struct msghdr message = {.msg_iov = &(struct iovec){packet, (size_t)size},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = fds ? sizeof control : 0};
    if (recvmsg(connection, &message, MSG_CMSG_CLOEXEC) < 0) {
        free(packet);
        return NULL;
    }
    if (fds && control.header.cmsg_type == SCM_RIGHTS)
        memcpy(fds, CMSG_DATA(&control.header), control.header.cmsg_len - CMSG_LEN(0));
    return packet;
}

char *node_receive(int connection)
{
    return node_receive_with(connection, NULL);
}

bool node_peer_is_ours(int connection)
{
    struct ucred peer;
    return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
           peer.uid == geteuid();
}
