
#include <ctype.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "sensors.h"

/* `word` has room for twice the text. */
static void quote_for_shell(char *word, const char *text)
{
    for (; *text; text++) {
        if (isascii(*text) && !isalnum(*text) && !strchr("/._+-", *text))
            *word++ = '\\';
        *word++ = *text;
    }
    *word = '\0';
}

int remedy_fail(const char *format, ...)
{
    char cause[REASON_SIZE], program[PATH_MAX] = "", word[2 * PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    if (!catalog.host || readlink("/proc/self/exe", program, sizeof program - 1) < 0)
        return metrihost_fail("%s", cause);
    /* By its whole path: sudo searches its own secure_path, which lacks ~/.local/bin. */
    quote_for_shell(word, program);
    return metrihost_fail("%s, or begin the command line with `sudo %s run --user=$USER`", cause,
                          word);
}
