#include "trace/convert/calls.h"

#include <string.h>
#include <sys/param.h>

#include "base/text.h"

const struct recorded_region *calls_region(struct recording *recording, const char *name,
                                           enum call_kind kind)
{
    AUTO_FREE char *text = text_as_utf8(name);
    size_t key_size = 1 + strlen(text);
    struct recorded_region *region = xcalloc(1, sizeof *region + key_size), *known;
    region->kind = (char)kind;
    memcpy(region->name, text, key_size);
    HASH_FIND(hh, recording->regions, &region->kind, key_size, known); // NOLINT: the key is whole
    if (known) {
        free(region);
        return known;
    }
    region->index = HASH_COUNT(recording->regions);
    HASH_ADD_KEYPTR(hh, recording->regions, &region->kind, key_size, region);
    return region;
}

struct recorded_caller *calls_caller(struct recording *recording, struct call_thread thread)
{
    struct recorded_caller *caller;
    HASH_FIND_OR_ADD(recording->callers, thread, thread, caller); // NOLINT: as above
    if (!caller->defined_count)
        calls_path(caller, caller->defined_count++);
    return caller;
}

struct recorded_path *calls_path(struct recorded_caller *caller, uint32_t id)
{
    while (caller->paths.count <= id)
        array_push(&caller->paths)->totals.min_ns = UINT64_MAX;
    return &caller->paths.items[id];
}

uint32_t calls_define_path(struct recorded_caller *caller, uint32_t parent,
                           const struct recorded_region *region)
{
    uint32_t id = caller->defined_count;
    if (parent >= id || caller->paths.items[parent].depth > CALL_DEEPEST)
        return 0;
    struct recorded_path *path = calls_path(caller, id);
    path->region = region;
    path->parent = parent;
    path->depth = caller->paths.items[parent].depth + 1;
    return caller->defined_count++;
}

static int by_ids_and_begin(const struct recorded_caller *left, const struct recorded_caller *right)
{
    const struct call_thread *a = &left->thread, *b = &right->thread;
    if (a->pid != b->pid)
        return a->pid < b->pid ? -1 : 1;
    if (a->tid != b->tid)
        return a->tid < b->tid ? -1 : 1;
    return (a->begin > b->begin) - (a->begin < b->begin);
}

void calls_end_at_successors(struct recording *recording)
{
    HASH_SORT(recording->callers, by_ids_and_begin); // NOLINT: the analyzer misreads the hash
    for (struct recorded_caller *caller = recording->callers; caller; caller = caller->hh.next) {
        const struct recorded_caller *next = caller->hh.next;
        if (next && next->thread.pid == caller->thread.pid &&
            next->thread.tid == caller->thread.tid)
            caller->last_seen = MIN(caller->last_seen, next->thread.begin);
    }
}

uint64_t calls_end_of(const struct recording *recording, const struct recorded_caller *caller)
{
    uint64_t end = caller->state.ended;
    if (!end) {
        end = (uint64_t)facts_number(&recording->facts, FACT_ENDED, INT64_MAX);
        end = caller->last_seen ? MIN(end, caller->last_seen) : end;
    }
    return MAX(MIN(end, recording->latest), recording->header.time);
}

const struct call_attribute *calls_next_attribute(const struct record_boundary *boundary,
                                                  const struct call_attribute *previous)
{
    const char *at =
        previous ? (const char *)previous + previous->size : (const char *)(boundary + 1);
    size_t left = (size_t)((const char *)boundary + boundary->header.size - at);
    const struct call_attribute *attribute = (const void *)at;
    if (left <= sizeof *attribute || attribute->size <= sizeof *attribute ||
        attribute->size > left || attribute->size % RECORD_ALIGNMENT ||
        attribute->type > ATTRIBUTE_STRING || at[attribute->size - 1] != '\0')
        return NULL;
    bool has_room_for_text =
        sizeof *attribute + strlen(at + sizeof *attribute) + 1 < attribute->size;
    return attribute->type != ATTRIBUTE_STRING || has_room_for_text ? attribute : NULL;
}

static void free_caller(struct recorded_caller *caller)
{
    array_for_each (path, &caller->paths)
        free(path->counters.items);
    free(caller->paths.items);
    free(caller->counters.items);
    free(caller);
}

void calls_free(struct recording *recording)
{
    HASH_FREE(recording->callers, free_caller);
    HASH_FREE(recording->regions, free);
    free(recording->shell_marks.items);
}
