#include "record/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"
#include "common/clock.h"
#include "common/fail.h"

int relay_open(struct relay *relay)
{
    static const int our_own_faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
    sigset_t signals;
    sigfillset(&signals);
    for (size_t i = 0; i < COUNT_OF(our_own_faults); i++)
        sigdelset(&signals, our_own_faults[i]);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    *relay = (struct relay){.fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK)};
    return relay->fd < 0 ? fail(errno, "cannot watch for signals: %m") : 0;
}

static void take_default_action(int number)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    signal(number, SIG_DFL);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    sigprocmask(SIG_BLOCK, &only, NULL);
}

static bool is_stop(int number)
{
    return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

static bool is_end(int number)
{
    return number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT;
}

/* Whether the terminal sent it to our whole process group. A hang-up goes to the leader alone. */
static bool is_from_terminal(const struct signalfd_siginfo *info)
{
    int number = (int)info->ssi_signo;
    if (info->ssi_code != SI_KERNEL)
        return false;
    if (number == SIGHUP || number == SIGCONT)
        return getsid(0) != getpid();
    return is_stop(number) || number == SIGINT || number == SIGQUIT || number == SIGWINCH;
}

static void pass_on(struct relay *relay, const struct signalfd_siginfo *info, pid_t command)
{
    int number = (int)info->ssi_signo;
    /* What our own writes and limits raise is not the command's business. */
    bool is_ours =
        (pid_t)info->ssi_pid == getpid() || (number == SIGXCPU && info->ssi_code == SI_KERNEL);
    if (number == SIGCHLD || is_ours)
        return;
    bool reached_it =
        witness_saw(&relay->witness, number, (pid_t)info->ssi_pid) && getpgid(command) == getpgrp();
    if (reached_it || (pid_t)info->ssi_pid == command)
        return;
    /* A command that makes itself a group's leader, as timeout does, would have led ours. */
    bool leads_own_group = getpgid(command) == command && getpgrp() == getpid();
    if (is_from_terminal(info) || number == SIGCONT) {
        if (leads_own_group)
            kill(-command, number);
        else if (!is_from_terminal(info))
            kill(command, number);
    } else if (info->ssi_code == SI_QUEUE) {
        sigqueue(command, number, (union sigval){.sival_ptr = (void *)(uintptr_t)info->ssi_ptr});
    } else {
        kill(command, number);
    }
}

void relay_attend(struct relay *relay, pid_t command)
{
    struct signalfd_siginfo info;
    while (read(relay->fd, &info, sizeof info) == sizeof info) {
        int number = (int)info.ssi_signo;
        if (is_end(number))
            relay->asked_to_end_at = clock_now();
        if (is_stop(number) || number == SIGCONT)
            relay->asked_to_stop = number != SIGCONT;
        if (command)
            pass_on(relay, &info, command);
        else if (is_stop(number))
            take_default_action(number);
    }
}

bool relay_was_just_asked_to_end(const struct relay *relay)
{
    return relay->asked_to_end_at && clock_now() - relay->asked_to_end_at < 5 * NS_PER_S;
}

static bool is_in_foreground(void)
{
    CLEANUP(files_close) int terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC | O_NOCTTY);
    return terminal >= 0 && tcgetpgrp(terminal) == getpgrp();
}

void relay_follow_stop(struct relay *relay, int number)
{
    /* Whoever stops the command alone will continue it alone, and we would stay stopped. */
    if (relay->asked_to_stop || (number == SIGTSTP && is_in_foreground()))
        take_default_action(is_stop(number) ? number : SIGTSTP);
    relay->asked_to_stop = false;
}

void relay_die_of(int number)
{
    prctl(PR_SET_DUMPABLE, 0); /* our core would overwrite the command's */
    take_default_action(number);
}
