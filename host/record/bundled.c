#include "record/bundled.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "common/fail.h"

const struct bundled_kind bundled_kinds[BUNDLED_COUNT] = {
    {"perf"},
    {"proc"},
    {"rapl"},
    {"hwmon"},
    {"nvml"},
    {"meter", .heavy = true},
    {"papi", .heavy = true},
};

const char *bundled_strip_prefix(const char *name)
{
    return name + (text_starts_with(name, BUNDLED_PREFIX) ? strlen(BUNDLED_PREFIX) : 0);
}

char *bundled_path(size_t index)
{
    AUTO_FREE char *file = xasprintf("lib" BUNDLED_PREFIX "%s.so", bundled_kinds[index].source);
    return files_module(file);
}

int bundled_load(struct plugin *plugin, size_t index)
{
    AUTO_FREE char *name = xasprintf(BUNDLED_PREFIX "%s", bundled_kinds[index].source);
    AUTO_FREE char *path = bundled_path(index);
    int error = plugin_load(plugin, name, path);
    if (!error)
        return 0;
    plugin->path = NULL;
    if (access(path, F_OK) == 0)
        return fail(ENOTSUP, "%s", fail_message());
    return fail(ENOENT, "metrihost was built without it; install its library and build again");
}

int bundled_find(const char *source, size_t length)
{
    for (int i = 0; i < BUNDLED_COUNT; i++)
        if (strlen(bundled_kinds[i].source) == length &&
            strncmp(bundled_kinds[i].source, source, length) == 0)
            return i;
    return -1;
}
