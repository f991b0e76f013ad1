/*
 * Sorts timed records into lanes and gives them back in time order, in flat memory. The journal
 * interleaves all streams, but OTF2 needs megabytes for each location that is open at once.
 */
#pragma once

#include <stdbool.h>

#include "base/memory.h"
#include "common/records.h"

struct spool_extent {
    bool is_local;
    uint64_t offset;
    size_t size;
};

struct lane {
    void *owner; /* for the caller */
    ARRAY(struct spool_extent) spilled;
    char *buffer; /* what came after the last extent */
    size_t size;
    size_t capacity;
    uint64_t latest;
    bool unordered; /* such a lane is sorted in memory */
};

struct scratch_file {
    int fd; /* -1 until it is needed */
    uint64_t size;
};

struct spool {
    /* TMPDIR spares a shared file system, but may be small; the run's folder takes the rest. */
    struct scratch_file local, overflow;
    bool local_has_failed;
    int folder_fd;
    ARRAY(struct lane *) lanes;
    size_t buffered;
    uint64_t record_count;
};

struct spool spool_in(int folder_fd);
void spool_free(struct spool *spool);

/* The spool owns the lane. */
struct lane *spool_new_lane(struct spool *spool, void *owner);
int spool_add(struct spool *spool, struct lane *lane, const struct record_timed *record);

typedef int spool_visitor(void *context, void *owner, const struct record_timed *record);

/*
 * Visits the records of `lanes` by time; ties go by lane, then in the order of adding. The visitor
 * may add to other lanes, and stops the walk by returning an error.
 */
int spool_replay(struct spool *spool, struct lane *const *lanes, size_t count, spool_visitor *visit,
                 void *context);
