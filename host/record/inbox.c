#include "record/inbox.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/fail.h"
#include "base/files.h"
#include "link/agent_plan.h"
#include "record/call_watch.h"

struct guest {
    struct ring ring;
    pid_t pid;
    size_t size; /* of its memory */
    struct call_watch *calls;
    const struct agent_status *agent;
};

struct inbox {
    struct source source;
    struct session *session;
    char *secret;
    ARRAY(struct guest *) guests;
    uint64_t next_sweep;
    bool refused_any;
    struct agent_watch *agents; /* NULL in a run without the agent */
};

struct delivery {
    struct link_message message;
    int memory_fd;
    pid_t sender;
};

/* Returns false when nothing waits. */
static bool receive(int socket, struct delivery *delivery)
{
    union {
        struct cmsghdr align;
        char space[CMSG_SPACE(sizeof(struct ucred)) + CMSG_SPACE(sizeof(int))];
    } control;
    *delivery = (struct delivery){.memory_fd = -1};
    struct msghdr packet = {
        .msg_iov = &(struct iovec){&delivery->message, sizeof delivery->message},
        .msg_iovlen = 1,
        .msg_control = &control,
        /* Without the padding, into which the kernel would put a second descriptor. */
        .msg_controllen = CMSG_SPACE(sizeof(struct ucred)) + CMSG_LEN(sizeof(int)),
    };
    if (recvmsg(socket, &packet, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) < 0)
        return false;
    for (struct cmsghdr *part = CMSG_FIRSTHDR(&packet); part; part = CMSG_NXTHDR(&packet, part)) {
        if (part->cmsg_type == SCM_RIGHTS)
            memcpy(&delivery->memory_fd, CMSG_DATA(part), sizeof(int));
        else if (part->cmsg_type == SCM_CREDENTIALS)
            memcpy(&delivery->sender, CMSG_DATA(part) + offsetof(struct ucred, pid), sizeof(pid_t));
    }
    return true;
}

/* The seal matters: memory that shrank under us would be a SIGBUS. */
static bool admit(struct inbox *inbox, const struct delivery *delivery)
{
    size_t capacity = delivery->message.capacity, table_size = delivery->message.table_size;
    size_t size = ring_memory_size(capacity) + table_size;
    int seals = fcntl(delivery->memory_fd, F_GET_SEALS);
    struct stat status;
    if (capacity < sizeof(struct ring_memory) || capacity > LINK_MAX_CAPACITY ||
        table_size > LINK_MAX_TABLE_SIZE || __builtin_popcountl(capacity) != 1 || seals < 0 ||
        !(seals & F_SEAL_SHRINK) || fstat(delivery->memory_fd, &status) < 0 ||
        status.st_size < (off_t)size)
        return false;
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, delivery->memory_fd, 0);
    if (memory == MAP_FAILED)
        return false;
    struct guest *guest = xcalloc(1, sizeof *guest);
    *guest = (struct guest){ring_over(memory, capacity), delivery->sender, size};
    const void *table = (char *)memory + size - table_size;
    if (delivery->message.kind == LINK_RECORDS)
        guest->calls = call_watch_new(table, table_size);
    else if (table_size == sizeof *guest->agent && inbox->agents)
        guest->agent = table;
    *array_push(&inbox->guests) = guest;
    journal_attach_guest(inbox->session->journal, &guest->ring);
    return true;
}

static void dismiss(struct inbox *inbox, struct guest *guest)
{
    journal_detach(inbox->session->journal, &guest->ring);
    call_watch_end(guest->calls, &inbox->session->channel);
    if (guest->agent)
        agent_watch_departure(inbox->agents, guest->pid, guest->agent);
    munmap(guest->ring.memory, guest->size);
    free(guest);
}

static void sweep(struct inbox *inbox)
{
    size_t kept = 0;
    array_for_each (each, &inbox->guests) {
        struct guest *guest = *each;
        if (ring_is_closed(&guest->ring) || (kill(guest->pid, 0) < 0 && errno == ESRCH)) {
            dismiss(inbox, guest);
            continue;
        }
        call_watch_attend(guest->calls, &inbox->session->channel);
        inbox->guests.items[kept++] = guest;
    }
    inbox->guests.count = kept;
    inbox->next_sweep = clock_now() + JOURNAL_DRAIN_PERIOD_NS / 2;
}

static bool take(struct inbox *inbox, const struct delivery *delivery)
{
    const struct link_message *message = &delivery->message;
    if (message->version != LINK_VERSION || (message->kind < LINK_DRAIN && !admit(inbox, delivery)))
        return false;
    if (inbox->agents)
        agent_watch_message(inbox->agents, delivery->sender, message);
    return true;
}

static void attend(struct source *source)
{
    enum { MOST_AT_ONCE = 4096 }; /* a flood must not keep us from signals and the journal */
    struct inbox *inbox = (struct inbox *)source;
    bool wants_drain = false;
    struct delivery delivery;
    for (int i = 0; i < MOST_AT_ONCE && receive(source->fd, &delivery); i++) {
        if (memcmp(delivery.message.secret, inbox->secret, LINK_SECRET_LENGTH) == 0) {
            wants_drain |= delivery.message.kind == LINK_DRAIN;
            inbox->refused_any |= !take(inbox, &delivery);
        }
        files_close(&delivery.memory_fd);
    }
    if (clock_now() >= inbox->next_sweep)
        sweep(inbox);
    if (wants_drain)
        journal_drain(inbox->session->journal);
}

static void finish(struct source *source)
{
    struct inbox *inbox = (struct inbox *)source;
    attend(source);
    if (inbox->refused_any)
        channel_problem(&inbox->session->channel, METRIHOST_LOSS, "metrihost",
                        "could not take the data of a thread of the command; if it is linked with "
                        "another release's region library, link it again");
}

static void free_inbox(struct source *source)
{
    struct inbox *inbox = (struct inbox *)source;
    files_close(&source->fd);
    array_for_each (guest, &inbox->guests)
        dismiss(inbox, *guest);
    agent_watch_end(inbox->agents);
    free(inbox->guests.items);
    free(inbox->secret);
    free(inbox);
}

static const struct source_methods methods = {
    .attend = attend, .finish = finish, .free = free_inbox};

static struct inbox *inbox_of(const struct session *session)
{
    array_for_each (source, &session->sources)
        if ((*source)->methods == &methods)
            return (struct inbox *)*source;
    return NULL;
}

void inbox_watch_agents(struct session *session, struct agent_watch *watch)
{
    inbox_of(session)->agents = watch;
}

int inbox_refusal(const struct session *session)
{
    const struct inbox *inbox = inbox_of(session);
    return inbox ? agent_watch_refusal(inbox->agents) : 0;
}

int inbox_prepare(struct session *session)
{
    uint64_t random[3];
    if (getrandom(random, sizeof random, 0) != sizeof random)
        return fail(errno, "cannot get random numbers: %m");
    AUTO_FREE char *name = xasprintf("metrihost-%016" PRIx64, random[0]);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    memcpy(address.sun_path + 1, name, LINK_NAME_LENGTH);

    struct inbox *inbox = xcalloc(1, sizeof *inbox);
    *inbox = (struct inbox){
        .source = {&methods, socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)},
        .session = session,
        .secret = xasprintf("%016" PRIx64 "%016" PRIx64, random[1], random[2]),
    };
    session_add_source(session, &inbox->source);
    int fd = inbox->source.fd;
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, &address, offsetof(struct sockaddr_un, sun_path) + 1 + LINK_NAME_LENGTH) < 0)
        return fail(errno, "cannot open a socket for the command's regions: %m");

    AUTO_FREE char *variable = xasprintf(LINK_VARIABLE "=%s:%s", name, inbox->secret);
    strings_add(&session->environment, variable);
    return 0;
}
