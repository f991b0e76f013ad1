#include "record/ring_server.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/files.h"
#include "common/call_table.h"
#include "common/fail.h"

struct guest {
    struct ring ring;
    pid_t pid;
    size_t size; /* of its mapping */
    struct call_watch *calls;
    const struct agent_status *agent;
};

struct ring_server {
    struct source source;
    struct session *session;
    char *secret;
    ARRAY(struct guest *) guests;
    uint64_t next_sweep;
    size_t kept_count;   /* of guests, by the last sweep */
    const char *refusal; /* why some thread's data was not taken, or NULL */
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

static void dismiss(struct ring_server *server, struct guest *guest)
{
    journal_detach(server->session->journal, &guest->ring);
    call_watch_end(guest->calls, &server->session->channel);
    if (guest->agent)
        agent_watch_departure(server->session->agents, guest->pid, guest->agent);
    munmap(guest->ring.memory, guest->size);
    free(guest);
}

static void sweep(struct ring_server *server)
{
    size_t kept = 0;
    array_for_each (each, &server->guests) {
        struct guest *guest = *each;
        if (ring_is_closed(&guest->ring) || (kill(guest->pid, 0) < 0 && errno == ESRCH)) {
            dismiss(server, guest);
            continue;
        }
        call_watch_attend(guest->calls, &server->session->channel);
        server->guests.items[kept++] = guest;
    }
    server->guests.count = server->kept_count = kept;
    server->next_sweep = clock_now() + JOURNAL_DRAIN_PERIOD_NS / 2;
}

/* The seal matters: memory that shrank under us would be a SIGBUS. */
static bool is_sealed_at(int memory_fd, size_t size)
{
    int seals = fcntl(memory_fd, F_GET_SEALS);
    struct stat status;
    return seals >= 0 && (seals & F_SEAL_SHRINK) && fstat(memory_fd, &status) == 0 &&
           status.st_size >= (off_t)size;
}

/* NULL if there is no room, even without the guests that have left. */
static void *map_shared(struct ring_server *server, int memory_fd, size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, memory_fd, 0);
    if (memory != MAP_FAILED)
        return memory;
    sweep(server);
    memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, memory_fd, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

/* Returns why not, or NULL. */
static const char *admit(struct ring_server *server, const struct delivery *delivery)
{
    const struct link_message *message = &delivery->message;
    size_t capacity = message->capacity, table_size = message->table_size;
    size_t ring_size = ring_memory_size(capacity);
    if (capacity < sizeof(struct ring_memory) || capacity > LINK_MAX_CAPACITY ||
        table_size > LINK_MAX_TABLE_SIZE || __builtin_popcountl(capacity) != 1 ||
        !is_sealed_at(delivery->memory_fd, ring_size + table_size))
        return "what it sent is malformed";
    bool has_calls = message->kind == LINK_RECORDS && table_size == sizeof(struct call_table);
    size_t size = ring_size + (has_calls ? call_table_size(CALL_FIRST_PATHS, 0) : table_size);
    void *memory = map_shared(server, delivery->memory_fd, size);
    if (!memory)
        return "metrihost has no address space left for it; raise `ulimit -v`, or with tens of "
               "thousands of threads vm.max_map_count";
    struct guest *guest = xcalloc(1, sizeof *guest);
    *guest =
        (struct guest){.ring = ring_over(memory, capacity), .pid = delivery->sender, .size = size};
    if (has_calls)
        guest->calls = call_watch_new(memory, ring_size);
    else if (message->kind != LINK_RECORDS && table_size == sizeof *guest->agent &&
             server->session->agents)
        guest->agent = (const void *)((char *)memory + ring_size);
    *array_push(&server->guests) = guest;
    journal_attach_guest(server->session->journal, &guest->ring);
    return NULL;
}

static void answer(struct ring_server *server, int memory_fd)
{
    struct link_question *question;
    struct f_owner_ex owner;
    if (!is_sealed_at(memory_fd, sizeof *question) || fcntl(memory_fd, F_GETOWN_EX, &owner) < 0 ||
        !(question = map_shared(server, memory_fd, sizeof *question)))
        return;
    question->answer.processes[0] = owner.pid;
    if (question->wants_ancestors)
        question->answer = lineage_of(owner.pid);
    question->is_answered = true;
    syscall(SYS_futex, &question->is_answered, FUTEX_WAKE, 1);
    munmap(question, sizeof *question);
}

static void take(struct ring_server *server, const struct delivery *delivery)
{
    const struct link_message *message = &delivery->message;
    const char *refusal = NULL;
    if (message->version != LINK_VERSION)
        refusal = "it is linked with another release's region library; link it again";
    else if (message->kind == LINK_QUESTION)
        answer(server, delivery->memory_fd);
    else if (message->kind < LINK_DRAIN)
        refusal = admit(server, delivery);
    if (refusal)
        server->refusal = refusal;
    else if (server->session->agents)
        agent_watch_message(server->session->agents, delivery->sender, message);
    /* Short threads can come by the thousand between two sweeps, and each holds address space. */
    if (server->guests.count > 2 * server->kept_count + 16)
        sweep(server);
}

static void attend(struct source *source)
{
    enum { MOST_AT_ONCE = 4096 }; /* a flood must not keep us from signals and the journal */
    struct ring_server *server = (struct ring_server *)source;
    bool wants_drain = false;
    struct delivery delivery;
    for (int i = 0; i < MOST_AT_ONCE && receive(source->fd, &delivery); i++) {
        if (memcmp(delivery.message.secret, server->secret, LINK_SECRET_LENGTH) == 0) {
            wants_drain |= delivery.message.kind == LINK_DRAIN;
            take(server, &delivery);
        }
        files_close(&delivery.memory_fd);
    }
    if (clock_now() >= server->next_sweep)
        sweep(server);
    if (wants_drain)
        journal_collect(server->session->journal);
}

static void finish(struct source *source)
{
    struct ring_server *server = (struct ring_server *)source;
    attend(source);
    if (server->refusal)
        channel_problem(&server->session->channel, METRIHOST_LOSS, "metrihost",
                        "could not take the data of a thread of the command: %s", server->refusal);
}

static void free_ring_server(struct source *source)
{
    struct ring_server *server = (struct ring_server *)source;
    array_for_each (guest, &server->guests)
        dismiss(server, *guest);
    files_close(&source->fd); /* only now, or a child that starts meanwhile counts as a loss */
    agent_watch_end(server->session->agents);
    free(server->guests.items);
    free(server->secret);
    free(server);
}

int ring_server_prepare(struct session *session)
{
    static const struct source_methods methods = {
        .attend = attend, .finish = finish, .free = free_ring_server};
    uint64_t random[3];
    if (getrandom(random, sizeof random, 0) != sizeof random)
        return fail(errno, "cannot get random numbers: %m");
    struct stat pid_namespace = {0}; /* without /proc, every thread asks for its id */
    stat(LINK_PID_NAMESPACE, &pid_namespace);
    AUTO_FREE char *name = xasprintf(LINK_NAME_PREFIX "%08" PRIx32 "%08" PRIx32,
                                     (uint32_t)pid_namespace.st_ino, (uint32_t)random[0]);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    memcpy(address.sun_path + 1, name, LINK_NAME_LENGTH);

    struct ring_server *server = xcalloc(1, sizeof *server);
    *server = (struct ring_server){
        .source = {.methods = &methods, .fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)},
        .session = session,
        .secret = xasprintf("%016" PRIx64 "%016" PRIx64, random[1], random[2]),
    };
    session_add_source(session, &server->source);
    int fd = server->source.fd;
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, &address, offsetof(struct sockaddr_un, sun_path) + 1 + LINK_NAME_LENGTH) < 0)
        return fail(errno, "cannot open a socket for the command's regions: %m");

    session->link = xasprintf("%s:%s", name, server->secret);
    session_setenv(session, LINK_VARIABLE "=%s", session->link);
    return 0;
}
