#include "paths.h"

#include <errno.h>

#include "common/region_filter.h"

static const struct metrihost_name *admit(struct caller *caller, const char *text, size_t length,
                                          enum call_kind kind, bool continues)
{
    if (length == 0 || length > CALL_LONGEST_NAME) {
        caller_warn(caller, EINVAL, "a region is left out: its name must have 1 to %d bytes",
                    CALL_LONGEST_NAME);
        return NULL;
    }
    if (caller->table->path_count == CALL_MOST_PATHS) {
        caller_meets_limit(caller, LIMIT_PATHS);
        return NULL;
    }
    size_t room = CALL_FIRST_PATHS;
    while (room <= caller->table->path_count)
        room *= 2;
    if (!caller_map_table(caller, call_table_size(room, 0)))
        return NULL;
    const struct metrihost_name *name = names_keep(text, length);
    struct record_call_path record = {
        {.type = RECORD_CALL_PATH, .flags = continues ? PATH_CONTINUES : 0},
        caller->top->scope,
        kind};
    bool written = name && channel_record(&caller->channel, &record.header, sizeof record,
                                          (const char *[]){name->text, NULL});
    return caller_wrote(caller, written) ? name : NULL;
}

static struct path *add(struct caller *caller, const char *text, size_t length, enum call_kind kind,
                        bool continues)
{
    const struct metrihost_name *name = admit(caller, text, length, kind, continues);
    if (!name)
        return &caller->unknown;
    const struct path *parent = &caller->paths[caller->top->scope];
    uint32_t id = caller->table->path_count;
    uint16_t *chain = paths_chain(caller, name->hash);
    caller->paths[id] = (struct path){
        .totals.min_ns = UINT64_MAX,
        .ends = name_ends(text, length),
        .length = (uint16_t)length,
        .id = (uint16_t)id,
        .parent = parent->id,
        .is_left_out = !name->is_wanted || parent->depth >= region_filter_deepest(),
        .kind = kind,
        .continues = continues,
        .name = name,
        .depth = parent->depth + 1,
        .next_in_chain = *chain,
    };
    __atomic_store_n(&caller->table->path_count, id + 1, __ATOMIC_RELEASE);
    *chain = (uint16_t)id;
    return &caller->paths[id];
}

struct path *paths_add(struct caller *caller, uint16_t *bucket, const char *text, size_t length,
                       enum call_kind kind)
{
    struct path *path = add(caller, text, length, kind, false);
    *bucket = path->id; /* 0 for the unknown path */
    return path;
}

/* These paths are in no bucket, so that a begin never finds one. */
struct path *paths_continued(struct caller *caller, const struct metrihost_name *name,
                             enum call_kind kind)
{
    for (uint16_t id = *paths_chain(caller, name->hash); id; id = caller->paths[id].next_in_chain) {
        struct path *path = &caller->paths[id];
        if (path->continues && path->name == name && path->parent == caller->top->scope)
            return path;
    }
    return add(caller, name->text, name->length, kind, true);
}
