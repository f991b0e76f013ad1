/* Sees the program forbid itself what a reading needs: system calls, or the time-stamp counter. */
#include <linux/seccomp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/link.h"
#include "inject/measuring.h"

/* Nothing tells which system calls a plugin makes, and a forbidden one kills the program. */
static void withdraw(void)
{
    bool may_share_memory = agent.pid && !measuring_is_on(); /* as the child of vfork does */
    if (!agent.plan.variable || agent.is_restricted || may_share_memory)
        return;
    measuring_end(PROCESS_EXITS);
    link_report(METRIHOST_LOSS, "metrihost",
                "a process restricted its system calls with seccomp, so plugins inside it stopped "
                "there, and its children are not measured; the events of -e are not affected");
    agent.is_restricted = true;
    char *plan = getenv(PLAN_VARIABLE);
    if (plan && plan_is_in(&agent.plan, plan))
        *plan = '\0'; /* for system and popen */
}

static void see_prctl(long option, long mode, long filter)
{
    if ((int)option == PR_SET_TSC)
        agent.may_lack_tsc = true;
    if ((int)option == PR_SET_SECCOMP && ((int)mode == SECCOMP_MODE_STRICT || filter))
        withdraw();
}

/* libseccomp probes the kernel with arguments that it must refuse. */
static void see_seccomp(unsigned operation, unsigned flags, long filter)
{
    if ((operation == SECCOMP_SET_MODE_STRICT && !flags) ||
        (operation == SECCOMP_SET_MODE_FILTER && filter))
        withdraw();
}

/* As in glibc, all that a call can have are taken, whatever the caller gave. */
#define TAKE_ARGUMENTS(words, count, last_named)                                                   \
    long words[count];                                                                             \
    va_list rest;                                                                                  \
    va_start(rest, last_named);                                                                    \
    for (int i = 0; i < (count); i++)                                                              \
        (words)[i] = va_arg(rest, long);                                                           \
    va_end(rest)

INTERPOSE(int, prctl, int option, ...)
{
    TAKE_ARGUMENTS(words, 4, option);
    see_prctl(option, words[0], words[1]);
    return NEXT(prctl)(option, words[0], words[1], words[2], words[3]);
}

INTERPOSE(long, syscall, long number, ...)
{
    TAKE_ARGUMENTS(words, 6, number);
    if (number == SYS_prctl)
        see_prctl(words[0], words[1], words[2]);
    if (number == SYS_seccomp)
        see_seccomp((unsigned)words[0], (unsigned)words[1], words[2]);
    return NEXT(syscall)(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
