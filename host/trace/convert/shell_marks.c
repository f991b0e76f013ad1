/*
 * Each shell mark comes from a process of its own, and names its ancestors. The parent of a begin
 * owns the call. A call goes on the track of its owner or of an ancestor, inside the call that is
 * open there; one that does not fit, such as that of a background job, gets a track of its own.
 */
#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "trace/convert/decoder.h"

enum { SELF, OWNER, UNRELATED = SHELL_MARK_MOST_PROCESSES };

struct shell_call {
    const struct shell_mark *begin;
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
    ARRAY(const struct shell_call *) open;
    struct known_path *paths;
};

struct shell_process {
    pid_t pid;
    bool uses_library; /* then its location is taken */
    struct track *own;
    struct track *latest; /* where its last call went */
    UT_hash_handle hh;
};

struct placer {
    struct recording *recording;
    ARRAY(struct shell_call) calls;
    ARRAY(struct track *) tracks;
    struct shell_process *processes;
    uint64_t run_end;
    int error;
};

int decode_shell_mark(struct decoder *decoder, const struct record_shell_mark *record)
{
    struct recording *recording = decoder->recording;
    if (record->kind > CALL_LOOP || strlen(decoder->texts[0]) > CALL_LONGEST_NAME)
        return -EBADMSG;
    if (decoder_admits_time(decoder, record->time))
        *array_push(&recording->shell_marks) = (struct shell_mark){
            .record = *record,
            .region = calls_region(recording, decoder->texts[0], record->kind),
            .caller_name = recording_text(recording, "%s", decoder->texts[1]),
        };
    return 0;
}

static pid_t owner_of(const struct shell_call *call)
{
    return call->begin->record.processes[OWNER];
}

/* How many generations `pid` is above the process that made the mark. */
static int distance(const struct shell_mark *mark, pid_t pid)
{
    int steps = SELF;
    while (steps < UNRELATED && mark->record.processes[steps] != pid)
        steps++;
    return steps;
}

static void warn(struct placer *placer, const char *before, const struct shell_mark *mark,
                 const char *after)
{
    recording_add_problem(placer->recording, METRIHOST_WARNING, CALLS_SOURCE, "%s'%s' %s", before,
                          mark->region->name, after);
}

static int by_time(const void *left, const void *right)
{
    const struct shell_mark *a = left, *b = right;
    return (a->record.time > b->record.time) - (a->record.time < b->record.time);
}

/* An end belongs to the open call of its name whose owner is nearest, and of those the latest. */
static void pair_marks(struct placer *placer)
{
    enum { MOST_OPEN = 8192 };
    AUTO_FREE size_t *open = xcalloc(MOST_OPEN, sizeof *open);
    size_t count = 0;
    array_for_each (mark, &placer->recording->shell_marks) {
        if (!(mark->record.header.flags & SHELL_MARK_END)) {
            if (count == MOST_OPEN) /* the oldest stays open */
                memmove(open, open + 1, --count * sizeof *open);
            open[count++] = placer->calls.count;
            array_push(&placer->calls)->begin = mark;
            continue;
        }
        size_t best = count;
        for (int nearest = UNRELATED + 1, i = (int)count - 1; i >= 0; i--) {
            const struct shell_call *call = &placer->calls.items[open[i]];
            if (strcmp(call->begin->region->name, mark->region->name) == 0 &&
                distance(mark, owner_of(call)) < nearest) {
                nearest = distance(mark, owner_of(call));
                best = (size_t)i;
            }
        }
        if (best == count) {
            warn(placer, "the end of ", mark, "is ignored: it was not open");
            continue;
        }
        placer->calls.items[open[best]].end = mark->record.time;
        memmove(open + best, open + best + 1, (--count - best) * sizeof *open);
    }
}

static struct shell_process *find_process(struct placer *placer, pid_t pid)
{
    struct shell_process *process;
    HASH_FIND_OR_ADD(placer->processes, pid, pid, process); // NOLINT: the key is whole
    return process;
}

static void add_boundary(struct placer *placer, const struct track *track, enum record_type type,
                         const struct shell_call *call)
{
    struct record_boundary record = {
        .header = {sizeof record, type, call->was_left_open ? LEAVE_UNMATCHED : 0},
        .path = call->path,
        .time = type == RECORD_ENTER ? call->begin->record.time : call->end,
    };
    if (!placer->error)
        placer->error = spool_add(&placer->recording->spool, track->caller->stream->lane,
                                  (const void *)&record);
}

/* Ends the calls that are over by `time`, and gives the innermost of the rest, or NULL. */
static const struct shell_call *advance(struct placer *placer, struct track *track, uint64_t time)
{
    for (; track->open.count; track->open.count--) {
        const struct shell_call *call = track->open.items[track->open.count - 1];
        if (call->end > time)
            return call;
        add_boundary(placer, track, RECORD_LEAVE, call);
    }
    return NULL;
}

static bool fits_inside(struct placer *placer, struct track *track, const struct shell_call *call)
{
    const struct shell_call *outer =
        track ? advance(placer, track, call->begin->record.time) : NULL;
    if (!outer || distance(call->begin, owner_of(outer)) == UNRELATED)
        return false;
    if (call->end > outer->end && owner_of(outer) == owner_of(call))
        warn(placer, "", call->begin, "ended after the region around it, and is shown apart");
    return call->end <= outer->end;
}

static struct track *new_track(struct placer *placer, pid_t pid, const struct shell_mark *first)
{
    struct recorded_stream *stream = recording_add_stream(placer->recording, SCOPE_THREAD, 0);
    stream->pid = stream->tid = pid;
    stream->begin = first->record.time;
    stream->name = first->caller_name;
    /* By a key that no thread has. */
    stream->caller =
        calls_caller(placer->recording, (struct call_thread){placer->tracks.count, -1, -1});
    stream->caller->stream = stream;
    stream->caller->is_shell = true;
    struct track *track = xcalloc(1, sizeof *track);
    track->caller = stream->caller;
    return *array_push(&placer->tracks) = track;
}

static struct track *choose_track(struct placer *placer, const struct shell_call *call)
{
    const struct record_shell_mark *record = &call->begin->record;
    for (int i = OWNER; i < SHELL_MARK_MOST_PROCESSES && record->processes[i]; i++) {
        const struct shell_process *process = find_process(placer, record->processes[i]);
        if (fits_inside(placer, process->latest, call))
            return process->latest;
        if (fits_inside(placer, process->own, call))
            return process->own;
    }
    struct shell_process *owner = find_process(placer, owner_of(call));
    if (owner->uses_library || (owner->own && advance(placer, owner->own, record->time)))
        return new_track(placer, record->processes[SELF], call->begin);
    if (!owner->own)
        owner->own = new_track(placer, owner->pid, call->begin);
    return owner->own;
}

/* 0 if it is too deep. */
static uint32_t find_path(struct track *track, uint32_t parent,
                          const struct recorded_region *region)
{
    struct path_key key = {parent, region->index};
    struct known_path *path;
    HASH_FIND_OR_ADD(track->paths, key, key, path); // NOLINT: the key is whole
    if (!path->id)
        path->id = calls_define_path(track->caller, parent, region);
    return path->id;
}

static void place(struct placer *placer, struct shell_call *call)
{
    const struct shell_mark *begin = call->begin;
    struct track *track = choose_track(placer, call);
    find_process(placer, owner_of(call))->latest = track;
    const struct shell_call *outer = advance(placer, track, begin->record.time);
    if (track->open.count >= MIN(begin->record.deepest, CALL_DEEPEST))
        return;
    if (!call->end) {
        warn(placer, "", begin, "was never ended");
        call->was_left_open = true;
        call->end = outer ? outer->end : placer->run_end;
    }
    call->path = find_path(track, outer ? outer->path : 0, begin->region);
    add_boundary(placer, track, RECORD_ENTER, call);
    *array_push(&track->open) = call;
}

static void free_track(struct track *track)
{
    HASH_FREE(track->paths, free);
    free(track->open.items);
    free(track);
}

static void free_placer(struct placer *placer)
{
    HASH_FREE(placer->processes, free);
    array_for_each (track, &placer->tracks)
        free_track(*track);
    free(placer->tracks.items);
    free(placer->calls.items);
}

int shell_marks_add_callers(struct recording *recording)
{
    size_t count = recording->shell_marks.count;
    if (!count)
        return 0;
    qsort(recording->shell_marks.items, count, sizeof *recording->shell_marks.items, by_time);
    CLEANUP(free_placer) struct placer placer = {.recording = recording};
    placer.run_end = calls_end_of(recording, &(struct recorded_caller){0});
    placer.run_end = MAX(placer.run_end, recording->shell_marks.items[count - 1].record.time);
    for (const struct recorded_caller *caller = recording->callers; caller;
         caller = caller->hh.next)
        find_process(&placer, caller->thread.tid)->uses_library = true;

    pair_marks(&placer);
    array_for_each (call, &placer.calls)
        place(&placer, call);
    array_for_each (track, &placer.tracks)
        advance(&placer, *track, UINT64_MAX);
    return placer.error;
}
