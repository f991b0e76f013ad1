#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

#include <metrihost/helpers.h>

enum { FIRST_CAPACITY = 64 };

static bool make_room(struct metrihost_buffer *buffer)
{
    if (buffer->count < buffer->capacity)
        return true;
    size_t capacity = MAX(2 * buffer->capacity, FIRST_CAPACITY);
    void *grown = reallocarray(buffer->samples, capacity, sizeof *buffer->samples);
    if (!grown)
        return false;
    buffer->samples = grown;
    buffer->capacity = capacity;
    return true;
}

int metrihost_buffer_add(struct metrihost_buffer *buffer, uint64_t time, uint64_t value)
{
    pthread_mutex_lock(&buffer->lock);
    bool has_room = make_room(buffer);
    buffer->last_time = MAX(time, buffer->last_time);
    if (has_room)
        buffer->samples[buffer->count++] = (SCOREP_MetricTimeValuePair){buffer->last_time, value};
    pthread_mutex_unlock(&buffer->lock);
    return has_room ? 0 : -ENOMEM;
}

uint64_t metrihost_buffer_take(struct metrihost_buffer *buffer, SCOREP_MetricTimeValuePair **list)
{
    pthread_mutex_lock(&buffer->lock);
    size_t count = buffer->count;
    *list = buffer->samples;
    buffer->samples = NULL;
    buffer->count = buffer->capacity = 0;
    pthread_mutex_unlock(&buffer->lock);
    return count;
}

void metrihost_buffer_free(struct metrihost_buffer *buffer)
{
    free(buffer->samples);
    *buffer = (struct metrihost_buffer){0};
}
