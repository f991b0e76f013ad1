/* exec:COMMAND. It may print readings for ever, or print one and end; then it is run again. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "plugin.h"

enum { STATUS_CANNOT_RUN = 126, STATUS_NOT_FOUND = 127 };

/*
 * Its output is a pseudo-terminal, so that stdio and Python write each line at once. That is also
 * its controlling terminal, so it gets SIGHUP even if the recorder is killed. Returns an errno.
 */
static int spawn(const char *command, int terminal, int error_fd, pid_t *pid)
{
    char path[64];
    if (unlockpt(terminal) < 0 || ptsname_r(terminal, path, sizeof path) != 0)
        return errno;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, error_fd, STDERR_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, path, O_RDWR, 0);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);

    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    char *words[] = {"sh", "-c", (char *)command, NULL};
    int error = posix_spawn(pid, "/bin/sh", &actions, &attributes, words, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

static bool ends_soon(pid_t pid)
{
    enum { LOOKS = 200, LOOK_EVERY_US = 500 };
    for (int i = 0; i < LOOKS; i++) {
        siginfo_t info = {0};
        if (waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) < 0 || info.si_pid)
            return true;
        usleep(LOOK_EVERY_US);
    }
    return false;
}

/* Ends its whole group, while the leader's id is still taken. Returns its wait status. */
static int end_command(pid_t pid, bool is_ending)
{
    if (!is_ending || !ends_soon(pid)) {
        kill(-pid, SIGTERM);
        ends_soon(pid);
    }
    kill(-pid, SIGKILL);
    int status = 0;
    waitpid(pid, &status, 0);
    return status;
}

static void tell_of_end(struct meter *meter, int status, const char *complaint)
{
    const char *colon = complaint[0] ? ": " : "";
    if (WIFSIGNALED(status))
        meter_note_trouble(meter, "its command died of signal %d%s%s", WTERMSIG(status), colon,
                           complaint);
    else if (status || complaint[0])
        meter_note_trouble(meter, "its command ended with status %d%s%s", WEXITSTATUS(status),
                           colon, complaint);
    pthread_mutex_lock(&meter->lock);
    meter->is_hopeless =
        !meter->track.heard && WIFEXITED(status) &&
        (WEXITSTATUS(status) == STATUS_CANNOT_RUN || WEXITSTATUS(status) == STATUS_NOT_FOUND);
    pthread_mutex_unlock(&meter->lock);
}

static void attend(struct meter *meter)
{
    int errors[2] = {-1, -1};
    int terminal = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC | O_NONBLOCK);
    pid_t pid = 0;
    int error = terminal < 0 || pipe2(errors, O_CLOEXEC) < 0
                    ? errno
                    : spawn(meter->address, terminal, errors[1], &pid);
    close(errors[1]);
    if (error || !pid) {
        meter_note_trouble(meter, "cannot start its command on a pseudo-terminal: %s",
                           strerror(error));
    } else {
        char complaint[METER_TROUBLE_SIZE] = "";
        fcntl(errors[0], F_SETFL, O_NONBLOCK);
        bool is_ending = meter_follow(meter, terminal, false, errors[0], complaint);
        tell_of_end(meter, end_command(pid, is_ending), complaint);
    }
    close(errors[0]);
    close(terminal);
}

const struct meter_route exec_route = {
    .prefix = "exec:", .least_period_ns = 200 * MILLISECOND_NS, .attend = attend};
