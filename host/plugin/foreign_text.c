#include "plugin/foreign_text.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Steps are aligned, so none crosses a page. */
enum { LONGEST_TEXT = 2048, STEP = 256 };

/* Through a pipe: where we would fault, the kernel only says EFAULT. */
static bool copy_carefully(const char *text, char copy[LONGEST_TEXT + STEP])
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return false;
    bool ended = false;
    for (size_t length = 0; !ended && length < LONGEST_TEXT;) {
        const char *from = text + length;
        ssize_t step = STEP - (ssize_t)((uintptr_t)from % STEP);
        if (syscall(SYS_write, ends[1], from, step) != step ||
            read(ends[0], copy + length, (size_t)step) != step)
            break;
        ended = memchr(copy + length, '\0', (size_t)step) != NULL;
        length += (size_t)step;
    }
    close(ends[0]);
    close(ends[1]);
    return ended;
}

static bool is_text(const char *text)
{
    for (const unsigned char *c = (const unsigned char *)text; *c; c++)
        if (*c < ' ' && !isspace(*c))
            return false;
    return true;
}

char *foreign_text_copy(const char *text, bool trusted, const char *otherwise)
{
    char copy[LONGEST_TEXT + STEP];
    if (text && trusted)
        return strndup(text, LONGEST_TEXT);
    return strdup(text && copy_carefully(text, copy) && is_text(copy) ? copy : otherwise);
}
