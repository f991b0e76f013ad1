#include "common/fail.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char message[2048];

/* Both format into a copy, since an argument may be the message itself. */

int fail(int code, const char *format, ...)
{
    char text[sizeof message];
    va_list arguments;
    va_start(arguments, format);
    errno = code;
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    memcpy(message, text, strlen(text) + 1);
    return code ? -code : -EIO;
}

int fail_context(int error, const char *format, ...)
{
    char context[sizeof message / 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
    return fail(-error, "%s: %s", context, message);
}

const char *fail_message(void)
{
    return message;
}
