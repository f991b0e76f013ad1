/* The input is the argument of -e, that of --plugin, and a list in Score-P's variables. */
#include <stdlib.h>
#include <string.h>

#include "record/selection.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_events(const char *list)
{
    CLEANUP(selection_free) struct selection selection = {0};
    if ((selection_add_events(&selection, list) == 0) != (selection.events.count > 0))
        abort();
    array_for_each (event, &selection.events)
        if (!*event->label || !strstr(list, event->label) || !strstr(event->label, event->token))
            abort();

    size_t count = selection.events.count;
    selection_add_events(&selection, list);
    if (selection.events.count != count)
        abort();
}

static void check_plugins(const char *text)
{
    CLEANUP(selection_free) struct selection selection = {0};
    setenv("SCOREP_METRIC_PLUGINS", text, 1);
    setenv("SCOREP_METRIC_PAPI", text, 1);
    setenv("SCOREP_METRIC_A", text, 1);
    selection_add_plugin(&selection, text);
    selection_add_environment(&selection);
    selection_complete(&selection);
    array_for_each (plugin, &selection.plugins)
        if (!*plugin->name || !*plugin->library || !plugin->tokens.count)
            abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = xstrndup((const char *)data, size);
    check_events(text);
    check_plugins(text);
    return 0;
}
