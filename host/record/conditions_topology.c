#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/files.h"
#include "base/process.h"
#include "model/facts.h"
#include "record/conditions.h"

enum { PATIENCE_MS = 2000, LONGEST_ANSWER = 128 * 1024 };

static void read_answer(int input, char *text, size_t size)
{
    while (size > 1 && poll(&(struct pollfd){.fd = input, .events = POLLIN}, 1, PATIENCE_MS) == 1) {
        ssize_t length = read(input, text, size - 1);
        if (length <= 0)
            return;
        text += length;
        size -= (size_t)length;
    }
}

void conditions_record_topology(struct channel *channel)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return;
    CLEANUP(files_close) int input = ends[0];
    AUTO_FREE char *program = files_module("topology");
    pid_t helper = process_spawn(&(struct spawn){
        .program = program, .fds = {SPAWN_NO_FILE, ends[1], SPAWN_NO_FILE}, .fd_count = 3});
    close(ends[1]);
    if (!helper)
        return;
    AUTO_FREE char *answer = xcalloc(LONGEST_ANSWER, 1);
    read_answer(input, answer, LONGEST_ANSWER);
    kill(helper, SIGKILL);
    waitpid(helper, NULL, 0);

    for (char *line = answer, *end; (end = strchr(line, '\n')); line = end + 1) {
        *end = '\0';
        char *value = strchr(line, '=');
        if (!value)
            continue;
        *value++ = '\0';
        AUTO_FREE char *key = xasprintf(FACT_PREFIX_MACHINE "%s", line);
        channel_fact(channel, key, value);
    }
}
