#include "link/link.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"

/* The longest that a stopped or stuck recorder may hold the program up, once. */
#define PATIENCE_NS (2 * NS_PER_S)

static struct sockaddr_un address = {.sun_family = AF_UNIX};
static char secret[LINK_SECRET_LENGTH];
/* Until it takes a message again, nobody waits for it. */
static _Atomic bool recorder_is_stuck;

bool link_find_recorder(void)
{
    return link_use_recorder(secure_getenv(LINK_VARIABLE));
}

bool link_use_recorder(const char *value)
{
    if (!value || strlen(value) != LINK_NAME_LENGTH + 1 + LINK_SECRET_LENGTH)
        return false;
    memcpy(address.sun_path + 1, value, LINK_NAME_LENGTH);
    memcpy(secret, value + LINK_NAME_LENGTH + 1, LINK_SECRET_LENGTH);
    return true;
}

/* The program must see no change of errno, and no new point at which it can be cancelled. */
struct caller_state {
    int saved_errno;
    int cancel_state;
};

static struct caller_state save_state(void)
{
    struct caller_state state = {errno};
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state.cancel_state);
    return state;
}

static void restore_state(const struct caller_state *state)
{
    pthread_setcancelstate(state->cancel_state, NULL);
    errno = state->saved_errno;
}

#define KEEP_CALLER_STATE()                                                                        \
    CLEANUP(restore_state) __attribute__((unused)) struct caller_state state = save_state()

/* `memory_fd` is -1 if there is none. */
static bool send_message(struct link_message *message, int memory_fd)
{
    message->version = LINK_VERSION;
    memcpy(message->secret, secret, sizeof secret);
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof(int))];
    } rights = {.space = {0}};
    rights.header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(&rights.header), &memory_fd, sizeof memory_fd);
    size_t size = offsetof(struct link_message, text) + strlen(message->text);
    struct msghdr packet = {
        .msg_name = &address,
        .msg_namelen = offsetof(struct sockaddr_un, sun_path) + 1 + LINK_NAME_LENGTH,
        .msg_iov = &(struct iovec){message, size},
        .msg_iovlen = 1,
        .msg_control = memory_fd < 0 ? NULL : &rights,
        .msg_controllen = memory_fd < 0 ? 0 : sizeof rights,
    };
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return false;
    struct timeval patience = {.tv_sec = PATIENCE_NS / NS_PER_S};
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    int flags = MSG_NOSIGNAL | (recorder_is_stuck ? MSG_DONTWAIT : 0);
    bool sent = TEMP_FAILURE_RETRY(sendmsg(fd, &packet, flags)) >= 0;
    recorder_is_stuck = !sent && errno == EAGAIN;
    close(fd);
    return sent;
}

bool link_announce(struct link_message *message)
{
    KEEP_CALLER_STATE();
    return send_message(message, -1);
}

/* After one wait in vain, channel->context holds where the consumer stood, until it moves. */
static bool wait_for_drain(struct channel *channel)
{
    _Atomic uint64_t *taken = &channel->ring.memory->taken;
    uint64_t before = *taken;
    if (channel->context == (void *)(uintptr_t)(before + 1))
        return false;
    KEEP_CALLER_STATE();
    uint64_t give_up = send_message(&(struct link_message){.kind = LINK_DRAIN}, -1)
                           ? clock_now() + PATIENCE_NS
                           : 0;
    while (*taken == before && clock_now() < give_up)
        nanosleep(&(struct timespec){.tv_nsec = 100 * NS_PER_US}, NULL);
    channel->context = (void *)(uintptr_t)(before + 1);
    return true; /* one more try: the drain may have come just before we looked */
}

static void *share_memory(enum link_kind kind, size_t capacity, size_t table_size)
{
    size_t size = ring_memory_size(capacity) + table_size;
    struct rlimit limit; /* past it, ftruncate would kill the program with SIGXFSZ */
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < size)
        return MAP_FAILED;
    int fd = memfd_create("metrihost", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0)
        return MAP_FAILED;
    void *memory = MAP_FAILED;
    if (ftruncate(fd, (off_t)size) == 0 && fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK) == 0)
        memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    struct link_message message = {
        .kind = kind, .capacity = (uint32_t)capacity, .table_size = table_size};
    if (memory != MAP_FAILED && !send_message(&message, fd)) {
        munmap(memory, size);
        memory = MAP_FAILED;
    }
    close(fd);
    return memory;
}

void *link_open(enum link_kind kind, struct channel *channel, size_t capacity, size_t table_size)
{
    KEEP_CALLER_STATE();
    void *memory = share_memory(kind, capacity, table_size);
    if (memory == MAP_FAILED)
        return NULL;
    *channel = (struct channel){.ring = ring_over(memory, capacity), .make_room = wait_for_drain};
    return (char *)memory + ring_memory_size(capacity);
}

void link_forget(struct channel *channel, size_t table_size)
{
    munmap(channel->ring.memory, ring_memory_size(channel->ring.capacity) + table_size);
    channel->ring = (struct ring){0};
}

void link_close(struct channel *channel, size_t table_size)
{
    ring_close(&channel->ring);
    link_forget(channel, table_size);
}

bool link_report(enum metrihost_severity severity, const char *source, const char *text)
{
    struct channel channel;
    if (!link_open(LINK_RECORDS, &channel, LINK_SMALL_CAPACITY, 0))
        return false;
    channel_problem(&channel, severity, source, "%s", text);
    link_close(&channel, 0);
    return true;
}
