#include "campaign/supervisor.h"

#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"

enum { BYTES_READ = 16384, MOST_LINES = 4, LONGEST_LINE = 400, SHORTEST_RULE = 20 };

#define OWN_PREFIX "metrihost: "

char *complaint_read(int fd, bool with_headings)
{
    struct stat status = {0};
    fstat(fd, &status);
    AUTO_FREE char *text = xcalloc((size_t)MIN(status.st_size, BYTES_READ) + 1, 1);
    if (!status.st_size ||
        pread(fd, text, MIN(status.st_size, BYTES_READ), MAX(status.st_size - BYTES_READ, 0)) < 0)
        return xstrdup("");

    /* Open MPI follows a rank's last words with notices of its own, between rules of dashes. */
    CLEANUP(strings_free) struct strings lines = {0}, said = {0}, notices = {0};
    strings_split(&lines, text, "\r\n");
    bool in_notice = false;
    for (size_t i = 0; i < lines.count; i++) {
        char *line = lines.items[i] + strspn(lines.items[i], " \t");
        bool is_heading =
            line == lines.items[i] && i + 1 < lines.count && *lines.items[i + 1] == ' ';
        line += text_starts_with(line, OWN_PREFIX) ? strlen(OWN_PREFIX) : 0;
        if (strspn(line, "-") >= SHORTEST_RULE)
            in_notice = !in_notice;
        else if (*line &&
                 (with_headings || !is_heading)) /* once: each rank of a job says the same */
            strings_format_once(in_notice ? &notices : &said, "%.*s", LONGEST_LINE, line);
    }
    if (!said.count)
        return strings_join(&(struct strings){notices.items, MIN(notices.count, MOST_LINES)}, " ");
    size_t count = MIN(said.count, MOST_LINES);
    return strings_join(&(struct strings){said.items + said.count - count, count}, "; ");
}
