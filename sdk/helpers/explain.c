#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <metrihost/helpers.h>

static _Thread_local char failure[768];

int metrihost_fail(const char *format, ...)
{
    char text[sizeof failure]; /* an argument may be the failure before */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    memcpy(failure, text, strlen(text) + 1);
    return -1;
}

void metrihost_fail_clear(void)
{
    failure[0] = '\0';
}

const char *metrihost_explain(void)
{
    return failure[0] ? failure : NULL;
}

void metrihost_print_refusal(const char *plugin, const char *token)
{
    fprintf(stderr, "%s: cannot measure '%s': %s\n", plugin, token,
            failure[0] ? failure : "the name is unknown; `metrihost list` shows the names");
}
