/* The witness inherits its signals blocked, so they stay pending until it is asked about them. */
#include <signal.h>
#include <unistd.h>

#include "helpers/witness/protocol.h"

enum { WITNESS_WAIT_MS = 20 }; /* a batch system signals one process after another */

int main(void)
{
    close(STDERR_FILENO);
    struct witness_question question;
    while (read(STDIN_FILENO, &question, sizeof question) == sizeof question) {
        sigset_t only;
        sigemptyset(&only);
        sigaddset(&only, question.signal);
        siginfo_t info;
        struct timespec wait = {.tv_nsec = WITNESS_WAIT_MS * 1000000L};
        bool saw = sigtimedwait(&only, &info, &wait) > 0 && info.si_pid == question.sender;
        if (write(STDIN_FILENO, &saw, sizeof saw) < 0)
            break;
    }
    return 0;
}
