#include "common/link.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/macros.h"

/* The longest that a stopped or stuck recorder may hold the program up, once. */
#define PATIENCE_NS (2 * NS_PER_S)
/* After that, the time in which it can show by an answer that it runs again. */
#define GRACE_NS (5 * NS_PER_MS)

static struct sockaddr_un address = {.sun_family = AF_UNIX};
static char secret[LINK_SECRET_LENGTH];
/* Until it takes a message again, nobody waits for it. */
static _Atomic bool own_stuck_flag;
static _Atomic bool *recorder_is_stuck = &own_stuck_flag;
static ino_t recorders_pid_namespace;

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
    char digits[9] = "";
    memcpy(digits, value + strlen(LINK_NAME_PREFIX), sizeof digits - 1);
    recorders_pid_namespace = strtoul(digits, NULL, 16);
    return true;
}

void link_share_stuck_flag(_Atomic bool *flag)
{
    recorder_is_stuck = flag;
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

#define KEEP_CALLER_STATE() CLEANUP(restore_state) struct caller_state state = save_state()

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
    int flags = MSG_NOSIGNAL | (*recorder_is_stuck ? MSG_DONTWAIT : 0);
    bool sent = TEMP_FAILURE_RETRY(sendmsg(fd, &packet, flags)) >= 0;
    *recorder_is_stuck = !sent && errno == EAGAIN;
    close(fd);
    return sent;
}

bool link_announce(struct link_message *message)
{
    KEEP_CALLER_STATE();
    if (message->kind == LINK_SPAWNED)
        message->child = link_task_id(message->child);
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

/* Returns a memfd that cannot shrink, with its first `mapped` bytes at `*memory`, or -1. */
static int create_memory(size_t size, size_t mapped, void **memory)
{
    struct rlimit limit; /* past it, ftruncate would kill the program with SIGXFSZ */
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < size)
        return -1;
    int fd = memfd_create("metrihost", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0)
        return -1;
    if (ftruncate(fd, (off_t)size) == 0 && fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK) == 0 &&
        (*memory = mmap(NULL, mapped, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)) != MAP_FAILED)
        return fd;
    close(fd);
    return -1;
}

static bool wait_for_answer(struct link_question *question, uint64_t patience_ns)
{
    uint64_t give_up = clock_now() + patience_ns;
    for (uint64_t now; !question->is_answered && (now = clock_now()) < give_up;) {
        struct timespec left = clock_timespec(give_up - now);
        syscall(SYS_futex, &question->is_answered, FUTEX_WAIT, 0, &left);
    }
    return question->is_answered;
}

static bool ask_about(pid_t task, bool wants_ancestors, struct lineage *answer)
{
    KEEP_CALLER_STATE();
    struct link_question *question;
    int fd = create_memory(sizeof *question, sizeof *question, (void **)&question);
    if (fd < 0)
        return false;
    question->wants_ancestors = wants_ancestors;
    bool was_stuck = *recorder_is_stuck;
    bool is_sent = fcntl(fd, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, task}) == 0 &&
                   send_message(&(struct link_message){.kind = LINK_QUESTION}, fd);
    close(fd);
    if (is_sent)
        *recorder_is_stuck = !wait_for_answer(question, was_stuck ? GRACE_NS : PATIENCE_NS);
    bool is_known = question->is_answered && question->answer.processes[0];
    if (is_known)
        *answer = question->answer;
    munmap(question, sizeof *question);
    return is_known;
}

bool link_shares_pid_namespace(void)
{
    KEEP_CALLER_STATE();
    struct stat status;
    return stat(LINK_PID_NAMESPACE, &status) == 0 && status.st_ino == recorders_pid_namespace;
}

pid_t link_task_id(pid_t task)
{
    struct lineage lineage;
    if (link_shares_pid_namespace() || !ask_about(task, false, &lineage))
        return task;
    return lineage.processes[0];
}

bool link_ask_lineage(struct lineage *lineage)
{
    return ask_about(getpid(), true, lineage);
}

void *link_open_part(enum link_kind kind, struct channel *channel, size_t capacity,
                     size_t table_size, size_t mapped)
{
    KEEP_CALLER_STATE();
    size_t ring_size = ring_memory_size(capacity);
    void *memory;
    int fd = create_memory(ring_size + table_size, ring_size + mapped, &memory);
    if (fd < 0)
        return NULL;
    struct link_message message = {
        .kind = kind, .capacity = (uint32_t)capacity, .table_size = table_size};
    bool is_sent = send_message(&message, fd);
    close(fd);
    if (!is_sent) {
        munmap(memory, ring_size + mapped);
        return NULL;
    }
    *channel = (struct channel){.ring = ring_over(memory, capacity), .make_room = wait_for_drain};
    return (char *)memory + ring_size;
}

void *link_open(enum link_kind kind, struct channel *channel, size_t capacity, size_t table_size)
{
    return link_open_part(kind, channel, capacity, table_size, table_size);
}

void *link_map_more(struct channel *channel, size_t mapped, size_t wanted)
{
    KEEP_CALLER_STATE();
    size_t ring_size = ring_memory_size(channel->ring.capacity);
    void *memory =
        mremap(channel->ring.memory, ring_size + mapped, ring_size + wanted, MREMAP_MAYMOVE);
    if (memory == MAP_FAILED)
        return NULL;
    channel->ring.memory = memory;
    return (char *)memory + ring_size;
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
