#include "record/launch.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"
#include "base/process.h"
#include "common/fail.h"
#include "common/program.h"

/*
 * The child and we exchange packets. It sends an errno once it is ready, and another if exec fails.
 * We send each variable to add, and then one NUL alone.
 */

static int become(const struct passwd *user)
{
    if (initgroups(user->pw_name, user->pw_gid) < 0 || setgid(user->pw_gid) < 0 ||
        setuid(user->pw_uid) < 0)
        return errno;
    prctl(PR_SET_DUMPABLE, 1); /* as after exec; setuid has closed our files in /proc */
    setenv("HOME", user->pw_dir, 1);
    setenv("USER", user->pw_name, 1);
    setenv("LOGNAME", user->pw_name, 1);
    return 0;
}

static int child_socket;

/* Or the run would pass for one of a command that exited with 125. */
static void report_lack_of_memory(void)
{
    send(child_socket, &(int){ENOMEM}, sizeof(int), MSG_NOSIGNAL);
    while (recv(child_socket, NULL, 0, MSG_TRUNC) > 1)
        continue;
    _exit(125);
}

_Noreturn static void run_child(int socket, char **command, const struct passwd *user)
{
    child_socket = socket;
    at_quick_exit(report_lack_of_memory);
    environ = environment_given();
    int code = user ? become(user) : 0;
    if (user)
        send(socket, &code, sizeof code, MSG_NOSIGNAL);
    /* Before the clock starts: a long PATH on a cluster's file system can take a while. */
    char found[PATH_MAX];
    const char *program = program_find(command[0], found);
    for (;;) {
        ssize_t size = TEMP_FAILURE_RETRY(recv(socket, NULL, 0, MSG_PEEK | MSG_TRUNC));
        if (code || size <= 0)
            _exit(125);
        if (size == 1)
            break;
        char *variable = xcalloc((size_t)size, 1);
        recv(socket, variable, (size_t)size, 0);
        putenv(variable);
    }
    char go;
    recv(socket, &go, 1, 0); /* closing with a packet unread would reset the connection */
    execvp(program ? program : command[0], command);
    code = errno;
    send(socket, &code, sizeof code, MSG_NOSIGNAL);
    _exit(code == ENOENT ? 127 : 126);
}

static int receive_code(const struct launch *launch)
{
    int code = 0;
    return TEMP_FAILURE_RETRY(recv(launch->socket, &code, sizeof code, 0)) > 0 ? code : 0;
}

int launch_hold(struct launch *launch, char **command, const char *user_name)
{
    const struct passwd *user = user_name ? getpwnam(user_name) : NULL;
    if (user_name && !user)
        return fail(ENOENT, "there is no user '%s'; give --user a login name", user_name);
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return fail(errno, "cannot start the command: %m");

    /* If we inherited it ignored, the kernel would throw the exit status away. */
    sighandler_t inherited = signal(SIGCHLD, SIG_DFL);
    pid_t pid = fork();
    if (pid == 0) {
        signal(SIGCHLD, inherited);
        close(ends[0]);
        run_child(ends[1], command, user);
    }
    int code = errno;
    close(ends[1]);
    *launch = (struct launch){.pid = pid < 0 ? 0 : pid, .socket = ends[0], .program = command[0]};
    if (pid < 0)
        return fail(code, "cannot start the command: %m");
    if (user && (code = receive_code(launch)))
        return fail(code, "cannot run the command as %s: %m; --user needs root", user_name);
    return 0;
}

void launch_release(struct launch *launch, const struct strings *environment)
{
    orphans_adopt(launch->pid);
    /* If a signal has killed the child meanwhile these fail, and its status tells. */
    array_for_each (variable, environment)
        send(launch->socket, *variable, strlen(*variable) + 1, MSG_NOSIGNAL);
    send(launch->socket, "", 1, MSG_NOSIGNAL);
    launch->released = true;
}

int launch_exec_error(struct launch *launch)
{
    int code = receive_code(launch);
    if (code == ENOENT && !strchr(launch->program, '/'))
        return fail(code, "%s: command not found", launch->program);
    return code ? fail(code, "cannot run %s: %m", launch->program) : 0;
}

void launch_dismiss(struct launch *launch)
{
    if (!launch->pid)
        return;
    if (!launch->released)
        kill(launch->pid, SIGKILL); /* still our own code, not the user's */
    files_close(&launch->socket);
    waitpid(launch->pid, NULL, 0);
    launch->pid = 0;
}

struct launch_news launch_poll(const struct launch *launch)
{
    struct launch_news news = {0};
    siginfo_t info = {0};
    /* The system call, since libc's waitid does not give the resource usage. */
    syscall(SYS_waitid, P_PID, launch->pid, &info, WEXITED | WNOHANG | WNOWAIT, &news.usage);
    orphans_reap(info.si_pid != 0);
    if (!info.si_pid)
        waitid(P_PID, (id_t)launch->pid, &info, WSTOPPED | WNOHANG);
    if (!info.si_pid)
        return news;
    news.state = info.si_code == CLD_STOPPED ? LAUNCH_STOPPED : LAUNCH_EXITED;
    news.signal = info.si_code == CLD_EXITED ? 0 : info.si_status;
    news.status = news.signal ? 128 + news.signal : info.si_status;
    return news;
}
