/* Finds, checks and opens an archive. */
#include "trace/read/reader_internal.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/quantity.h"
#include "common/fail.h"
#include "trace/journal.h"
#include "trace/libotf2.h"

#define ANCHOR_SUFFIX ".otf2"

enum { NEWEST_FORMAT = 1 };

static bool is_anchor_name(const char *path)
{
    const char *suffix = strrchr(path, '.');
    return suffix && strcmp(suffix, ANCHOR_SUFFIX) == 0;
}

static int refuse_unfinished(const char *folder)
{
    AUTO_FREE char *path = xasprintf("%s/" JOURNAL_NAME, folder);
    CLEANUP(files_close) int journal = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (journal < 0 && (errno == ENOENT || access(path, F_OK) != 0))
        return 0;
    if (journal >= 0 && flock(journal, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return fail(EBUSY, "%s is still being recorded. Wait for the run to end", folder);
    return fail(EINPROGRESS, "%s was not finished by its recorder. Run `metrihost recover %s`",
                folder, folder);
}

static int select_anchor(const struct dirent *entry)
{
    return is_anchor_name(entry->d_name);
}

static int select_job_part(const struct dirent *entry)
{
    const char *name = entry->d_name;
    if (text_starts_with(name, "rank-"))
        return name[5] && !name[5 + strspn(name + 5, "0123456789")];
    return text_starts_with(name, "node-") && entry->d_type != DT_REG;
}

/* Returns 0 or a negative errno, and sets no message. */
static int list_folder(const char *folder, int (*select)(const struct dirent *),
                       struct strings *paths)
{
    AUTO_FREE struct dirent **entries = NULL;
    int count = scandir(folder, &entries, select, versionsort);
    for (int i = 0; i < count; i++) {
        strings_format(paths, "%s/%s", folder, entries[i]->d_name);
        free(entries[i]);
    }
    return count < 0 ? -errno : 0;
}

bool trace_list(const char *path, struct strings *archives)
{
    size_t before = archives->count;
    if (!files_exist(path, "traces" ANCHOR_SUFFIX))
        list_folder(path, select_job_part, archives);
    if (archives->count > before)
        return true;
    strings_add(archives, path);
    return false;
}

static int find_anchor_in(const char *folder, const char **anchor)
{
    if (files_exist(folder, "traces" ANCHOR_SUFFIX)) {
        *anchor = xasprintf("%s/traces" ANCHOR_SUFFIX, folder);
        return 0;
    }
    CLEANUP(strings_free) struct strings anchors = {0};
    CLEANUP(strings_free) struct strings parts = {0};
    int error = list_folder(folder, select_anchor, &anchors);
    if (error || (error = list_folder(folder, select_job_part, &parts)))
        return reader_cannot_read(folder, -error);
    if (parts.count)
        return fail(EINVAL, "%s is a job's folder. Give one of its runs, such as %s", folder,
                    parts.items[0]);
    if (anchors.count == 0)
        return fail(ENOENT, "%s holds no trace. Give the folder that has traces.otf2", folder);
    if (anchors.count > 1)
        return fail(EINVAL, "%s holds several traces. Give one, such as %s", folder,
                    anchors.items[0]);
    *anchor = xstrdup(anchors.items[0]);
    return 0;
}

static int find_anchor(const char *path, const char **anchor)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return reader_cannot_read(path, errno);
    if (S_ISDIR(status.st_mode)) {
        size_t length = strlen(path);
        while (length > 1 && path[length - 1] == '/')
            length--;
        AUTO_FREE char *folder = xstrndup(path, length);
        int error = refuse_unfinished(folder);
        return error ? error : find_anchor_in(folder, anchor);
    }
    if (!S_ISREG(status.st_mode) || !is_anchor_name(path))
        return fail(EINVAL, "%s is no trace. Give a run's folder, or an .otf2 file", path);
    *anchor = xstrdup(path);
    const char *slash = strrchr(path, '/');
    AUTO_FREE char *folder = slash ? xstrndup(path, (size_t)(slash - path)) : xstrdup(".");
    return refuse_unfinished(folder);
}

int reader_open_archive(struct trace *trace)
{
    trace->reader->otf2 = otf2_open(trace->path);
    if (!trace->reader->otf2)
        return reader_library_failed(trace->path, trace->path,
                                     "is no OTF2 anchor file, or one of a newer OTF2");
    trace->reader->locations_met = 0;
    return 0;
}

void trace_rest(struct trace *trace)
{
    if (trace->reader->otf2)
        OTF2_Reader_Close(trace->reader->otf2);
    trace->reader->otf2 = NULL;
}

static int read_format(struct trace *trace)
{
    AUTO_FREE char *creator = NULL;
    OTF2_Reader_GetCreator(trace->reader->otf2, &creator);
    free((char *)trace->creator);
    trace->creator = text_as_utf8(creator ? creator : "");

    AUTO_FREE char *text = NULL;
    if (OTF2_Reader_GetProperty(trace->reader->otf2, "METRIHOST::FORMAT", &text) != OTF2_SUCCESS)
        return 0;
    uint64_t format;
    if (parse_count(text, 1, INT_MAX, &format) != 0)
        return reader_damaged(trace->path, "its format version is no number");
    trace->format = (int)format;
    if (format > NEWEST_FORMAT)
        return fail(ENOTSUP, "%s has format %d, and this metrihost reads up to %d. Use a newer one",
                    trace->path, trace->format, NEWEST_FORMAT);
    return 0;
}

void reader_take_archive(struct trace *trace, size_t index)
{
    struct trace_reader *reader = trace->reader;
    if (reader->archive != &reader->archives[index])
        trace_rest(trace);
    reader->archive = &reader->archives[index];
    trace->path = reader->archive->anchor;
}

static int load_archive(struct trace *trace, size_t index, const struct trace_source *source)
{
    struct archive_reader *archive = &trace->reader->archives[index];
    *archive =
        (struct archive_reader){.shift = source->shift, .first_location = trace->locations.count};
    int error = find_anchor(source->path, &archive->anchor);
    if (error)
        return error;
    reader_take_archive(trace, index);
    // NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): it takes fail() to return 0
    archive->folder = xstrndup(trace->path, strlen(trace->path) - strlen(ANCHOR_SUFFIX));
    if ((error = reader_open_archive(trace)) || (error = read_format(trace)) ||
        (error = definitions_read(trace)))
        return error;
    model_link(trace);
    if (trace->reader->archive_count > 1 && trace->runs.count != index + 1)
        return fail(ESTALE, "%s changed while it was being read", trace->path);
    if (!trace_is_ours(trace) && facts_text(&trace->runs.items[0]->facts, FACT_ROLE))
        return reader_damaged(trace->path, "it has lost its format version");
    return series_read_notes(trace);
}

static int load(struct trace *trace, const struct trace_source *sources, size_t count)
{
    int error = 0;
    for (size_t i = 0; i < count && !error; i++)
        error = load_archive(trace, i, &sources[i]);
    if (error || (error = series_find_metrics(trace)) || (error = short_threads_read(trace)))
        return error;
    metric_names_assign(trace);
    return reader_mend_span(trace);
}

int trace_open_joined(const struct trace_source *sources, size_t count, struct trace **opened)
{
    struct trace *trace = xcalloc(1, sizeof *trace);
    trace->reader = xcalloc(1, sizeof *trace->reader);
    trace->reader->archives = xcalloc(count, sizeof *trace->reader->archives);
    trace->reader->archive_count = count;
    int error = load(trace, sources, count);
    if (error)
        trace_close(&trace);
    *opened = trace;
    return error;
}

int trace_open(const char *path, struct trace **opened)
{
    return trace_open_joined(&(struct trace_source){.path = path}, 1, opened);
}

void trace_close(struct trace **address)
{
    struct trace *trace = *address;
    if (!trace)
        return;
    trace_rest(trace);
    short_threads_free(trace);
    model_free(trace);
    for (size_t i = 0; i < trace->reader->archive_count; i++) {
        struct archive_reader *archive = &trace->reader->archives[i];
        definitions_free(archive);
        free(archive->folder);
        free((char *)archive->anchor);
    }
    strings_free(&trace->warnings);
    strings_free(&trace->reader->handlings);
    free(trace->reader->archives);
    free(trace->reader);
    free((char *)trace->creator);
    free(trace);
    *address = NULL;
}
