#include "trace/archive.h"

#include <stdlib.h>

#include "base/fail.h"
#include "trace/otf2_write.h"

static int fill(OTF2_Archive *otf2, void *context)
{
    struct archive *archive = context;
    archive->otf2 = otf2;
    int error = archive_write_events(archive);
    if (!error)
        archive_write_definitions(archive);
    return error;
}

int archive_write(const char *folder, struct recording *recording)
{
    struct archive archive = {.recording = recording, .layout = layout_plan(recording)};
    int error = otf2_write(folder, fill, &archive);
    if (error) {
        AUTO_FREE char *cause = xstrdup(fail_message());
        otf2_write_remove(folder);
        fail(-error, "%s", cause);
    }
    array_for_each (ref, &archive.metric_refs)
        free(ref->members);
    free(archive.metric_refs.items);
    free(archive.class_refs.items);
    layout_free(&archive.layout);
    return error;
}
