#include "trace/convert/archive.h"

#include <stdlib.h>

#include "base/files.h"
#include "common/fail.h"

OTF2_StringRef archive_string(struct archive_writer *archive, const char *text)
{
    if (!archive->strings.writer)
        archive->strings.writer = OTF2_Archive_GetGlobalDefWriter(archive->otf2);
    return otf2_strings_ref(&archive->strings, or_empty(text));
}

struct json_writer *archive_begin_json(struct archive_writer *archive)
{
    free(archive->json_text);
    archive->json = (struct json_writer){.stream = xopen_memstream(&archive->json_text, NULL)};
    json_begin_object(&archive->json, NULL);
    return &archive->json;
}

const char *archive_end_json(struct archive_writer *archive)
{
    json_end_object(&archive->json);
    fclose(archive->json.stream);
    return archive->json_text;
}

static int fill(OTF2_Archive *otf2, void *context)
{
    struct archive_writer *archive = context;
    archive->otf2 = otf2;
    int error = archive_write_events(archive);
    return error ? error : archive_write_definitions(archive);
}

int archive_write(int folder_fd, struct recording *recording)
{
    struct archive_writer archive = {
        .folder_fd = folder_fd, .recording = recording, .layout = layout_plan(recording)};
    AUTO_FREE char *folder = files_path_of(folder_fd);
    int error = layout_take_short_threads(&archive.layout, recording);
    if (!error)
        error = otf2_write(folder, 0, fill, &archive);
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
    free(archive.json_text);
    HASH_FREE(archive.attributes, free);
    archive_stacks_free(&archive);
    layout_free(&archive.layout);
    return error;
}
