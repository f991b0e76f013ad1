/* Which GPUs the target can use, by CUDA_VISIBLE_DEVICES and its like. */
#ifndef METER_VISIBLE_H
#define METER_VISIBLE_H

#include "channel.h"

enum { MOST_GPUS = 128, VARIABLE_SIZE = 8192 };

/* GPUs in the order in which a runtime numbers them. */
struct gpu_list {
    size_t count;
    struct listed_gpu {
        char uuid[IDENTITY_SIZE]; /* "GPU-..." */
        unsigned key;             /* the caller's */
    } items[MOST_GPUS];
};

/* Copies a variable of the target. False if it is unset, differs among its processes, or for -a. */
bool visible_variable(const char *name, char value[VARIABLE_SIZE]);

/*
 * Keeps the GPUs that `text` names, in its order: by number, or by the start of a UUID. As in CUDA
 * and ROCm, an entry that names none, or one that was named before, ends the list. `translate`, if
 * not NULL, may first rewrite an entry.
 */
void visible_filter(struct gpu_list *list, const char *text,
                    void (*translate)(char entry[IDENTITY_SIZE]));

bool visible_has(const struct gpu_list *list, unsigned key);

#endif
