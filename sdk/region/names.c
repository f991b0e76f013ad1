#include "names.h"

#include <errno.h>
#include <pthread.h>
#include <search.h>
#include <stdlib.h>

#include "common/region_filter.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *tree;

void names_lock(void)
{
    pthread_mutex_lock(&lock);
}

void names_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

static int compare(const void *left, const void *right)
{
    const struct metrihost_name *a = left, *b = right;
    if (a->hash != b->hash)
        return a->hash < b->hash ? -1 : 1;
    if (a->length != b->length)
        return a->length < b->length ? -1 : 1;
    return memcmp(a->text, b->text, a->length);
}

static struct metrihost_name *add(const struct metrihost_name *model)
{
    struct metrihost_name *name = calloc(1, sizeof *name + model->length + 1);
    if (!name)
        return NULL;
    *name = *model;
    name->text = memcpy(name + 1, model->text, model->length);
    name->is_wanted = region_filter_wants(name->text);
    if (tsearch(name, &tree, compare))
        return name;
    free(name);
    return NULL;
}

const struct metrihost_name *names_keep(const char *text, size_t length)
{
    struct metrihost_name model = {name_hash(text, length, name_ends(text, length)), text, length};
    int saved_errno = errno;
    names_lock();
    struct metrihost_name **found = tfind(&model, &tree, compare);
    const struct metrihost_name *name = found ? *found : add(&model);
    names_unlock();
    errno = saved_errno;
    return name;
}
