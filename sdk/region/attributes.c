#include "caller.h"

#include <errno.h>
#include <metrihost/helpers.h>
#include <metrihost/region.h>
#include <stdio.h>
#include <sys/param.h>

#include "common/clock.h"

enum { MOST_METADATA = 4096 };
/* A reading is a system call, and at this distance takes under 1% of a thread's time. */
#define CPU_READING_PERIOD_NS (100 * NS_PER_US)

static void fill(struct attribute *attribute, const char *key, enum attribute_type type,
                 uint64_t bits, const char *text)
{
    memset(attribute->texts, 0, sizeof attribute->texts);
    char *end = stpcpy(attribute->texts, key) + 1;
    if (text)
        end = stpcpy(end, text) + 1;
    size_t size = sizeof attribute->head + (size_t)(end - attribute->texts);
    attribute->head =
        (struct call_attribute){(uint32_t)roundup(size, RECORD_ALIGNMENT), type, bits};
}

static char *pack(char *bytes, const struct attribute *attribute)
{
    bytes = mempcpy(bytes, &attribute->head, sizeof attribute->head);
    return mempcpy(bytes, attribute->texts, attribute->head.size - sizeof attribute->head);
}

size_t attributes_pack(const struct caller *caller, const struct frame *frame, char *bytes)
{
    char *end = bytes;
    if (frame->has_iteration) {
        struct attribute iteration;
        fill(&iteration, "iteration", ATTRIBUTE_INT64, (uint64_t)frame->iteration, NULL);
        end = pack(end, &iteration);
    } else if (frame->path->continues) {
        struct attribute continues;
        fill(&continues, CALL_CONTINUES_ATTRIBUTE, ATTRIBUTE_INT64, 1, NULL);
        end = pack(end, &continues);
    }
    for (uint32_t i = 0; i < caller->attribute_count; i++)
        if (caller->attributes[i].since <= frame->path->totals.begun)
            end = pack(end, &caller->attributes[i]);
    return (size_t)(end - bytes);
}

size_t attributes_pack_cpu_time(struct caller *caller, uint64_t now, char *bytes)
{
    if (now < caller->next_cpu_reading)
        return 0;
    caller->next_cpu_reading = now + CPU_READING_PERIOD_NS;
    struct attribute cpu_time;
    fill(&cpu_time, CALL_CPU_ATTRIBUTE, ATTRIBUTE_INT64, clock_read(CLOCK_THREAD_CPUTIME_ID), NULL);
    return (size_t)(pack(bytes, &cpu_time) - bytes);
}

/* The place after the last if the key is not set. */
static struct attribute *find(struct caller *caller, const char *key)
{
    struct attribute *attribute = caller->attributes;
    while (attribute < caller->attributes + caller->attribute_count &&
           strcmp(attribute->texts, key) != 0)
        attribute++;
    return attribute;
}

static void unset(struct caller *caller, const char *key)
{
    struct attribute *attribute = find(caller, key);
    if (attribute < caller->attributes + caller->attribute_count)
        *attribute = caller->attributes[--caller->attribute_count];
}

static bool is_key(const char *key)
{
    return key && *key && strlen(key) <= LONGEST_KEY;
}

static int refuse_key(struct caller *caller)
{
    return caller_warn(caller, EINVAL, "a value is left out: its key must have 1 to %d bytes",
                       LONGEST_KEY);
}

static int store(struct caller *caller, const char *key, enum attribute_type type, uint64_t bits,
                 const char *text)
{
    if (!is_key(key))
        return refuse_key(caller);
    if (type == ATTRIBUTE_STRING && (!text || strlen(text) > LONGEST_ATTRIBUTE_TEXT)) {
        unset(caller, key); /* the old value would be a wrong one */
        return caller_warn(caller, EINVAL, "attribute '%s' is left out: give at most %d bytes", key,
                           LONGEST_ATTRIBUTE_TEXT);
    }
    struct attribute *attribute = find(caller, key);
    if (attribute == caller->attributes + MOST_ATTRIBUTES)
        return caller_warn(caller, ENOSPC,
                           "attribute '%s' is left out: a thread has at most %d; unset one", key,
                           MOST_ATTRIBUTES);
    caller->attribute_count += attribute == caller->attributes + caller->attribute_count;
    fill(attribute, key, type, bits, text);
    /* Later than every open call, and no later than the next. */
    attribute->since = ++caller->clock.last;
    return 0;
}

static int set(const char *key, enum attribute_type type, uint64_t bits, const char *text)
{
    struct caller *caller = caller_take();
    return caller ? caller_release(caller, store(caller, key, type, bits, text)) : 0;
}

int metrihost_set_int(const char *key, int64_t value)
{
    return set(key, ATTRIBUTE_INT64, (uint64_t)value, NULL);
}

int metrihost_set_double(const char *key, double value)
{
    return set(key, ATTRIBUTE_DOUBLE, metrihost_double_bits(value), NULL);
}

int metrihost_set_string(const char *key, const char *value)
{
    return set(key, ATTRIBUTE_STRING, 0, value);
}

int metrihost_unset(const char *key)
{
    struct caller *caller = caller_take();
    if (!caller)
        return 0;
    if (!is_key(key))
        return caller_release(caller, refuse_key(caller));
    unset(caller, key);
    return caller_release(caller, 0);
}

static int write_metadata(struct caller *caller, const char *key, const char *value)
{
    static atomic_ullong written;
    if (!is_key(key))
        return refuse_key(caller);
    if (!value)
        return caller_warn(caller, EINVAL, "metadata '%s' is left out: its value is NULL", key);
    if (written++ >= MOST_METADATA)
        return caller_meets_limit(caller, LIMIT_METADATA);
    char fact[sizeof FACT_PREFIX_META + LONGEST_KEY];
    snprintf(fact, sizeof fact, FACT_PREFIX_META "%s", key);
    channel_fact(&caller->channel, fact, value);
    return 0;
}

int metrihost_metadata(const char *key, const char *value)
{
    struct caller *caller = caller_take();
    return caller ? caller_release(caller, write_metadata(caller, key, value)) : 0;
}
