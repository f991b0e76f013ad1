#include "common/plugin.h"
#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { LONGEST_TEXT = 2048 }; /* below PATH_MAX */

/* Handed over as a path: where we would fault, the kernel only says EFAULT. */
static bool is_readable(const char *text)
{
    return syscall(SYS_faccessat, -1, text, F_OK) == 0 || errno != EFAULT;
}

bool foreign_text_is_sound(const char *text)
{
    if (!is_readable(text))
        return false;
    for (size_t i = 0; i < LONGEST_TEXT && text[i]; i++)
        if ((unsigned char)text[i] < ' ' && !isspace(text[i]))
            return false;
    return true;
}

char *foreign_text_copy(const char *text, const char *otherwise)
{
    return strndup(text && foreign_text_is_sound(text) ? text : otherwise, LONGEST_TEXT);
}
