/*
 * Each mark comes from a process of its own, and names its ancestors. The parent of a begin owns
 * the call. A call goes on the track of its owner or of an ancestor, inside the call that is open
 * there; one that does not fit, such as that of a background job, gets a track of its own.
 */
#include "trace/convert/marks.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "trace/convert/calls.h"

enum { SELF, OWNER, UNRELATED = MARK_MOST_PROCESSES };

struct call {
    const struct recorded_mark *begin;
    uint64_t end; /* 0 if it has none */
    uint32_t path;
    bool was_left_open;
};

struct known_path {
    struct path_key {
        uint32_t parent;
        uint32_t region;
    } key;
    uint32_t id;
    UT_hash_handle hh;
};

struct track {
    struct recorded_caller *caller;
    ARRAY(const struct call *) open;
    struct known_path *paths;
};

struct process {
    pid_t pid;
    bool uses_library; /* then its location is taken */
    struct track *own;
    struct track *latest; /* where its last call went */
    UT_hash_handle hh;
};

struct marker {
    struct recording *recording;
    ARRAY(struct call) calls;
    ARRAY(struct track *) tracks;
    struct process *processes;
    uint64_t run_end;
    int error;
};

static pid_t owner_of(const struct call *call)
{
    return call->begin->record.processes[OWNER];
}

/* How many generations `pid` is above the process that made the mark. */
static int distance(const struct recorded_mark *mark, pid_t pid)
{
    int steps = SELF;
    while (steps < UNRELATED && mark->record.processes[steps] != pid)
        steps++;
    return steps;
}

static void warn(struct marker *marker, const char *before, const struct recorded_mark *mark,
                 const char *after)
{
    AUTO_FREE char *text = xasprintf("%s'%s' %s", before, mark->region->name, after);
    recording_add_problem(marker->recording, METRIHOST_WARNING, CALLS_SOURCE, text);
}

static int by_time(const void *left, const void *right)
{
    const struct recorded_mark *a = left, *b = right;
    return (a->record.time > b->record.time) - (a->record.time < b->record.time);
}

/* An end belongs to the open call of its name whose owner is nearest, and of those the latest. */
static void pair_marks(struct marker *marker)
{
    enum { MOST_OPEN = 8192 };
    AUTO_FREE size_t *open = xcalloc(MOST_OPEN, sizeof *open);
    size_t count = 0;
    array_for_each (mark, &marker->recording->marks) {
        if (!(mark->record.header.flags & MARK_END)) {
            if (count == MOST_OPEN) /* the oldest stays open */
                memmove(open, open + 1, --count * sizeof *open);
            open[count++] = marker->calls.count;
            array_push(&marker->calls)->begin = mark;
            continue;
        }
        size_t best = count;
        for (int nearest = UNRELATED + 1, i = (int)count - 1; i >= 0; i--) {
            const struct call *call = &marker->calls.items[open[i]];
            if (strcmp(call->begin->region->name, mark->region->name) == 0 &&
                distance(mark, owner_of(call)) < nearest) {
                nearest = distance(mark, owner_of(call));
                best = (size_t)i;
            }
        }
        if (best == count) {
            warn(marker, "the end of ", mark, "is ignored: it was not open");
            continue;
        }
        marker->calls.items[open[best]].end = mark->record.time;
        memmove(open + best, open + best + 1, (--count - best) * sizeof *open);
    }
}

static struct process *find_process(struct marker *marker, pid_t pid)
{
    struct process *process;
    HASH_FIND(hh, marker->processes, &pid, sizeof pid, process); // NOLINT: the key is whole
    if (!process) {
        process = xcalloc(1, sizeof *process);
        process->pid = pid;
        HASH_ADD(hh, marker->processes, pid, sizeof pid, process);
    }
    return process;
}

static void add_boundary(struct marker *marker, const struct track *track, enum record_type type,
                         const struct call *call)
{
    struct record_boundary record = {
        {sizeof record, type, call->was_left_open ? LEAVE_UNMATCHED : 0},
        call->path,
        .time = type == RECORD_ENTER ? call->begin->record.time : call->end,
    };
    if (!marker->error)
        marker->error = spool_add(&marker->recording->spool, track->caller->stream->lane,
                                  (const void *)&record);
}

/* Ends the calls that are over by `time`, and gives the innermost of the rest, or NULL. */
static const struct call *advance(struct marker *marker, struct track *track, uint64_t time)
{
    for (; track->open.count; track->open.count--) {
        const struct call *call = track->open.items[track->open.count - 1];
        if (call->end > time)
            return call;
        add_boundary(marker, track, RECORD_LEAVE, call);
    }
    return NULL;
}

static bool fits_inside(struct marker *marker, struct track *track, const struct call *call)
{
    const struct call *outer = track ? advance(marker, track, call->begin->record.time) : NULL;
    if (!outer || distance(call->begin, owner_of(outer)) == UNRELATED)
        return false;
    if (call->end > outer->end && owner_of(outer) == owner_of(call))
        warn(marker, "", call->begin, "ended after the region around it, and is shown apart");
    return call->end <= outer->end;
}

static struct track *new_track(struct marker *marker, pid_t pid, const struct recorded_mark *first)
{
    struct recorded_stream *stream = recording_add_stream(marker->recording, SCOPE_THREAD, 0);
    stream->pid = stream->tid = pid;
    stream->begin = first->record.time;
    stream->name = xstrdup(first->caller_name);
    /* By a key that no thread has. */
    stream->caller =
        calls_caller(marker->recording, (struct call_thread){marker->tracks.count, -1, -1});
    stream->caller->stream = stream;
    stream->caller->is_shell = true;
    struct track *track = xcalloc(1, sizeof *track);
    track->caller = stream->caller;
    return *array_push(&marker->tracks) = track;
}

static struct track *choose_track(struct marker *marker, const struct call *call)
{
    const struct record_mark *record = &call->begin->record;
    for (int i = OWNER; i < MARK_MOST_PROCESSES && record->processes[i]; i++) {
        const struct process *process = find_process(marker, record->processes[i]);
        if (fits_inside(marker, process->latest, call))
            return process->latest;
        if (fits_inside(marker, process->own, call))
            return process->own;
    }
    struct process *owner = find_process(marker, owner_of(call));
    if (owner->uses_library || (owner->own && advance(marker, owner->own, record->time)))
        return new_track(marker, record->processes[SELF], call->begin);
    return owner->own = owner->own ?: new_track(marker, owner->pid, call->begin);
}

/* 0 if it is too deep. */
static uint32_t find_path(struct track *track, uint32_t parent,
                          const struct recorded_region *region)
{
    struct path_key key = {parent, region->index};
    struct known_path *path;
    HASH_FIND(hh, track->paths, &key, sizeof key, path); // NOLINT: the key is whole
    if (!path) {
        path = xcalloc(1, sizeof *path);
        *path = (struct known_path){key, calls_define_path(track->caller, parent, region)};
        HASH_ADD(hh, track->paths, key, sizeof key, path);
    }
    return path->id;
}

static void place(struct marker *marker, struct call *call)
{
    const struct recorded_mark *begin = call->begin;
    struct track *track = choose_track(marker, call);
    find_process(marker, owner_of(call))->latest = track;
    const struct call *outer = advance(marker, track, begin->record.time);
    if (track->open.count >= MIN(begin->record.deepest, CALL_DEEPEST))
        return;
    if (!call->end) {
        warn(marker, "", begin, "was never ended");
        call->was_left_open = true;
        call->end = outer ? outer->end : marker->run_end;
    }
    call->path = find_path(track, outer ? outer->path : 0, begin->region);
    add_boundary(marker, track, RECORD_ENTER, call);
    *array_push(&track->open) = call;
}

static void free_track(struct track *track)
{
    HASH_FREE(track->paths, free);
    free(track->open.items);
    free(track);
}

static void free_marker(struct marker *marker)
{
    HASH_FREE(marker->processes, free);
    array_for_each (track, &marker->tracks)
        free_track(*track);
    free(marker->tracks.items);
    free(marker->calls.items);
}

int marks_add_callers(struct recording *recording)
{
    size_t count = recording->marks.count;
    if (!count)
        return 0;
    qsort(recording->marks.items, count, sizeof *recording->marks.items, by_time);
    CLEANUP(free_marker) struct marker marker = {.recording = recording};
    marker.run_end = calls_end_of(recording, &(struct recorded_caller){0});
    marker.run_end = MAX(marker.run_end, recording->marks.items[count - 1].record.time);
    for (const struct recorded_caller *caller = recording->callers; caller;
         caller = caller->hh.next)
        find_process(&marker, caller->thread.tid)->uses_library = true;

    pair_marks(&marker);
    array_for_each (call, &marker.calls)
        place(&marker, call);
    array_for_each (track, &marker.tracks)
        advance(&marker, *track, UINT64_MAX);
    return marker.error;
}
