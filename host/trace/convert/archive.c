#include "trace/convert/archive.h"

#include <stdlib.h>

#include "base/files.h"
#include "common/fail.h"
#include "trace/convert/archive_calls.h"
#include "trace/libotf2.h"

struct otf2_strings *archive_strings(struct archive *archive)
{
    if (!archive->strings.writer)
        archive->strings.writer = OTF2_Archive_GetGlobalDefWriter(archive->otf2);
    return &archive->strings;
}

static int fill(OTF2_Archive *otf2, void *context)
{
    struct archive *archive = context;
    archive->otf2 = otf2;
    int error = archive_write_events(archive);
    return error ? error : archive_write_definitions(archive);
}

int archive_write(int folder_fd, struct recording *recording)
{
    struct archive archive = {
        .folder_fd = folder_fd, .recording = recording, .layout = layout_plan(recording)};
    AUTO_FREE char *folder = files_path_of(folder_fd);
    int error = otf2_write(folder, 0, fill, &archive);
    if (error) {
        AUTO_FREE char *cause = xstrdup(fail_message());
        otf2_write_remove(folder_fd);
        fail(-error, "%s", cause);
    }
    array_for_each (ref, &archive.metric_refs)
        free(ref->members);
    free(archive.metric_refs.items);
    free(archive.class_refs.items);
    otf2_strings_free(&archive.strings);
    archive_calls_free(&archive);
    layout_free(&archive.layout);
    return error;
}
