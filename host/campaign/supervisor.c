#include "campaign/supervisor.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <metrihost/helpers.h>

#include "base/files.h"
#include "base/memory.h"
#include "base/process.h"
#include "common/clock.h"
#include "common/fail.h"

/* Time for a recorder to finish its trace, and for a launcher to end its ranks. */
static const uint64_t GRACE_NS[] = {[FOREGROUND] = 3 * NS_PER_S, [BACKGROUND] = 10 * NS_PER_S};
/* A batch system signals all processes of a job, but not at the same instant. */
static const uint64_t SIGNAL_SPREAD_NS = 250 * NS_PER_MS;
static const uint64_t LONG_WAIT_NS = NS_PER_S, POLL_NS = 10 * NS_PER_MS;

struct waiting {
    const char *what; /* NULL once it was told, or if it is not to be */
    uint64_t begun;
};

static struct waiting begin_waiting(const char *what)
{
    return (struct waiting){.what = what, .begun = clock_now()};
}

/* Waits for a child's news, or until `deadline` unless that is 0. */
static int await(struct supervisor *supervisor, uint64_t deadline, struct waiting *wait)
{
    uint64_t now = clock_now(), long_from = wait->begun + LONG_WAIT_NS;
    if (wait->what && now >= long_from) {
        if (supervisor->tell_wait)
            supervisor->tell_wait(supervisor->context, wait->what);
        wait->what = NULL;
    }
    if (wait->what && (!deadline || deadline > long_from))
        deadline = long_from;
    struct timespec left = clock_timespec(deadline > now ? deadline - now : 0);
    int number = sigtimedwait(&supervisor->awaited, NULL, deadline ? &left : NULL);
    if (number < 0 || number == SIGCHLD)
        return 0;
    supervisor->interrupted_by = number;
    return fail(EINTR, "stopped by a signal (%s)", strsignal(number));
}

static bool runs_in_group(const char *pid, pid_t group)
{
    char text[128] = "";
    metrihost_read_text(text, sizeof text, "/proc/%s/stat", pid);
    /* "PID (NAME) STATE PARENT GROUP ..." */
    const char *name_end = strrchr(text, ')');
    const char *parent_end = name_end && strlen(name_end) > 4 ? strchr(name_end + 4, ' ') : NULL;
    return parent_end && name_end[2] != 'Z' && strtol(parent_end, NULL, 10) == group;
}

static bool group_lives(pid_t group)
{
    while (waitpid(-group, NULL, WNOHANG) > 0) {
    }
    if (kill(-group, 0) < 0)
        return false;
    /* Zombies take signals too, and a container's init may never reap them. */
    DIR *processes = opendir("/proc");
    if (!processes)
        return true;
    const struct dirent *entry;
    while ((entry = readdir(processes)) && !runs_in_group(entry->d_name, group)) {
    }
    closedir(processes);
    return entry;
}

/* A signal to us cuts the grace short. */
int supervisor_end_group(struct supervisor *supervisor, enum group_slot slot)
{
    pid_t group = supervisor->groups[slot];
    static const int signals[] = {SIGTERM, SIGKILL};
    struct waiting wait =
        begin_waiting(slot == FOREGROUND ? "the command to end" : "the server to end");
    int error = 0;
    for (size_t i = 0; group && i < COUNT_OF(signals); i++) {
        kill(-group, signals[i]);
        kill(-group, SIGCONT);
        uint64_t deadline = clock_now() + GRACE_NS[slot];
        int interrupted = 0;
        while (!interrupted && group_lives(group) && clock_now() < deadline)
            interrupted = await(supervisor, clock_now() + POLL_NS, &wait);
        error = interrupted ? interrupted : error;
    }
    supervisor->groups[slot] = 0;
    return error;
}

static _Noreturn void guard(struct supervisor *supervisor, int lifeline, int lock_fd,
                            off_t lock_byte)
{
    /* Whatever kills the campaign by its group or its name must miss the guard. */
    setsid();
    prctl(PR_SET_NAME, "campaign-guard");
    supervisor->tell_wait = NULL;
    sigemptyset(&supervisor->awaited);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(supervisor->null, fd);

    struct flock lock = {.l_type = F_WRLCK, .l_start = lock_byte, .l_len = 1};
    char byte = 0;
    if (fcntl(lock_fd, F_SETLKW, &lock) == 0 && send(lifeline, &byte, 1, MSG_NOSIGNAL) == 1 &&
        read(lifeline, &byte, 1) <= 0) {
        supervisor_end_group(supervisor, FOREGROUND);
        supervisor_end_group(supervisor, BACKGROUND);
        if (supervisor->after_kill)
            supervisor->after_kill(supervisor->context);
    }
    _exit(EXIT_SUCCESS);
}

static void block_signals(struct supervisor *supervisor)
{
    static const int interrupts[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    signal(SIGCHLD, SIG_DFL);
    sigemptyset(&supervisor->awaited);
    sigaddset(&supervisor->awaited, SIGCHLD);
    for (size_t i = 0; i < COUNT_OF(interrupts); i++) {
        struct sigaction action;
        if (sigaction(interrupts[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&supervisor->awaited, interrupts[i]);
    }
    sigprocmask(SIG_BLOCK, &supervisor->awaited, &supervisor->old_mask);
}

static int await_guard(struct supervisor *supervisor)
{
    struct waiting wait = begin_waiting("the last run of the killed campaign to end");
    struct pollfd ready = {.fd = supervisor->lifeline, .events = POLLIN};
    while (supervisor->guard > 0 && poll(&ready, 1, POLL_NS / NS_PER_MS) == 0) {
        int error = await(supervisor, clock_now(), &wait);
        if (error) {
            kill(supervisor->guard, SIGKILL);
            return error;
        }
    }
    char byte;
    if (supervisor->guard < 0 || read(supervisor->lifeline, &byte, 1) != 1)
        return fail(EAGAIN, "cannot start a process to guard the runs; check `ulimit -u`");
    return 0;
}

int supervisor_start(struct supervisor *supervisor, int lock_fd, off_t lock_byte)
{
    supervisor->lifeline = -1;
    supervisor->null = open("/dev/null", O_RDWR | O_CLOEXEC);
    block_signals(supervisor);
    /* Orphans come to us, so that a group is gone once we have reaped it. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    void *shared = mmap(NULL, GROUP_SLOTS * sizeof(pid_t), PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        out_of_memory();
    supervisor->groups = shared;

    int ends[2];
    if (supervisor->null < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail(errno, "cannot start the campaign: %m");
    supervisor->lifeline = ends[0];
    supervisor->guard = fork();
    if (supervisor->guard == 0) {
        close(ends[0]);
        guard(supervisor, ends[1], lock_fd, lock_byte);
    }
    close(ends[1]);
    return await_guard(supervisor);
}

void supervisor_stop(struct supervisor *supervisor)
{
    /* A byte tells the guard that this is no kill. */
    send(supervisor->lifeline, "", 1, MSG_NOSIGNAL);
    files_close(&supervisor->lifeline);
    files_close(&supervisor->null);
    if (supervisor->guard > 0)
        waitpid(supervisor->guard, NULL, 0);
    munmap((void *)supervisor->groups, GROUP_SLOTS * sizeof(pid_t));
    sigprocmask(SIG_SETMASK, &supervisor->old_mask, NULL);
}

int supervisor_sleep(struct supervisor *supervisor, uint64_t ns, const char *what)
{
    struct waiting wait = begin_waiting(what);
    uint64_t deadline = wait.begun + ns;
    int error;
    do
        error = await(supervisor, deadline, &wait);
    while (!error && clock_now() < deadline);
    return error;
}

/* Ours, with `added` in place of those of the same names. The caller frees only the array. */
static char **environment_with(const struct strings *added)
{
    ARRAY(char *) entries = {0};
    for (char **entry = environment_given(); *entry; entry++) {
        bool replaced = false;
        array_for_each (other, added)
            replaced |= strncmp(*entry, *other, strcspn(*other, "=") + 1) == 0;
        if (!replaced)
            *array_push(&entries) = *entry;
    }
    array_for_each (entry, added)
        *array_push(&entries) = *entry;
    array_push(&entries);
    return entries.items;
}

/* Runs in the parent's memory, so it makes nothing but system calls. */
static _Noreturn void become(const struct supervisor *supervisor, const struct child *child,
                             enum group_slot slot, char **environment, volatile int *failure)
{
    /* Until exec this process holds the lifeline too, so the guard cannot miss the group. */
    setpgid(0, 0);
    supervisor->groups[slot] = getpid();
    dup2(supervisor->null, STDIN_FILENO);
    dup2(child->output < 0 ? supervisor->null : child->output, STDOUT_FILENO);
    dup2(child->errors, STDERR_FILENO);
    /* Under systemd it is ignored, and then the writer in `yes | head` reports an error. */
    signal(SIGPIPE, SIG_DFL);
    sigprocmask(SIG_SETMASK, &supervisor->old_mask, NULL);
    execve(child->words->items[0], child->words->items, environment);
    *failure = errno;
    _exit(EXIT_FAILURE);
}

/* fork would double our cost of a run, and posix_spawn cannot tell the guard before the exec. */
pid_t supervisor_spawn(const struct supervisor *supervisor, const struct child *child,
                       enum group_slot slot)
{
    AUTO_FREE char **environment = environment_with(child->environment);
    volatile int failure = 0;
    pid_t pid = vfork();
    if (pid == 0)
        become(supervisor, child, slot, environment, &failure); // NOLINT(clang-analyzer-unix.Vfork)
    if (pid > 0 && !failure)
        return pid;
    supervisor->groups[slot] = 0;
    return fail(failure ? failure : errno, "cannot start %s: %m", child->words->items[0]);
}

static int wait_for(struct supervisor *supervisor, pid_t pid, const struct child *child,
                    struct ending *ending)
{
    struct waiting wait = begin_waiting(child->what);
    uint64_t deadline = child->timeout_ns ? wait.begun + child->timeout_ns : 0;
    for (;;) {
        int status;
        pid_t ended = waitpid(-1, &status, WNOHANG | WUNTRACED);
        if (ended == pid && !WIFSTOPPED(status)) {
            ending->status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
            return 0;
        }
        if (ended == pid && (WSTOPSIG(status) == SIGTTIN || WSTOPSIG(status) == SIGTTOU))
            return fail(ENOTTY, "a command waits for the terminal, which runs do not get; if it is "
                                "sudo, type `sudo -v` first");
        if (ended > 0)
            continue;
        ending->timed_out = deadline && clock_now() >= deadline;
        if (ending->timed_out)
            return 0;
        int error = await(supervisor, deadline, &wait);
        if (error)
            return error;
    }
}

int supervisor_run(struct supervisor *supervisor, const struct child *child, struct ending *ending)
{
    *ending = (struct ending){0};
    pid_t pid = supervisor_spawn(supervisor, child, FOREGROUND);
    if (pid < 0)
        return pid;

    int error = wait_for(supervisor, pid, child, ending);
    bool cut_short = error || ending->timed_out;
    ending->left_processes = !cut_short && group_lives(pid);
    if (cut_short || (ending->left_processes && !child->may_leave_processes)) {
        int interrupted = supervisor_end_group(supervisor, FOREGROUND);
        error = interrupted ? interrupted : error;
    }
    supervisor->groups[FOREGROUND] = 0;

    /* A command that was ended together with the campaign has not failed. */
    int signal = ending->status - 128;
    bool from_outside =
        signal == SIGTERM || signal == SIGKILL || signal == SIGINT || signal == SIGHUP;
    if (!error && ending->status != 0)
        error = supervisor_sleep(supervisor, from_outside ? SIGNAL_SPREAD_NS : 0, NULL);
    return error;
}
