#include "plugin.h"

#include <stdlib.h>
#include <string.h>

enum { SAPPHIRE_RAPIDS = 0x8F, EMERALD_RAPIDS = 0xCF };

/* What follows "KEY:" for the first CPU, up to the end of the text. */
static const char *field(const char *key)
{
    static char cpuinfo[1024];
    if (!cpuinfo[0])
        metrihost_read_text(cpuinfo, sizeof cpuinfo, "/proc/cpuinfo");
    size_t length = strlen(key);
    for (const char *line = cpuinfo; line; line = strchr(line, '\n')) {
        line += *line == '\n';
        if (strncmp(line, key, length) != 0)
            continue;
        const char *colon = line + length + strspn(line + length, " \t");
        if (*colon == ':')
            return colon + 1 + strspn(colon + 1, " \t");
    }
    return "";
}

static bool is_made_by(const char *vendor)
{
    return strncmp(field("vendor_id"), vendor, strlen(vendor)) == 0;
}

enum vendor processor_vendor(void)
{
    if (is_made_by("AuthenticAMD") || is_made_by("HygonGenuine"))
        return VENDOR_AMD;
    return is_made_by("GenuineIntel") ? VENDOR_INTEL : VENDOR_UNKNOWN;
}

bool processor_is_sapphire_rapids(void)
{
    long model = strtol(field("model"), NULL, 10);
    return processor_vendor() == VENDOR_INTEL && strtol(field("cpu family"), NULL, 10) == 6 &&
           (model == SAPPHIRE_RAPIDS || model == EMERALD_RAPIDS);
}
