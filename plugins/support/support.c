#include "support.h"

#include <fnmatch.h>
#include <limits.h>
#include <locale.h>
#include <search.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

void *append(void *address_of_items, size_t *count, size_t item_size)
{
    char *items;
    memcpy(&items, address_of_items, sizeof items);
    /* The capacity is implied: the next power of two. */
    if ((*count & (*count - 1)) == 0) {
        items = reallocarray(items, *count ? 2 * *count : 1, item_size);
        if (!items) {
            out_of_memory();
            return NULL;
        }
        memcpy(address_of_items, &items, sizeof items);
    }
    return memset(items + (*count)++ * item_size, 0, item_size);
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(a, b);
}

const char *lasting_text(const char *text)
{
    static void *texts;
    char *copy = strdup(text);
    char **kept = copy ? tsearch(copy, &texts, compare_texts) : NULL;
    if (!kept || *kept != copy)
        free(copy);
    return kept ? *kept : "";
}

int out_of_memory(void)
{
    return metrihost_fail("out of memory");
}

void offer_metric(SCOREP_Metric_Plugin_MetricProperties **properties,
                  const struct metrihost_metric *metric)
{
    if (*properties && metrihost_properties_add(properties, metric) == 0)
        return;
    for (size_t i = 0; *properties && (*properties)[i].name; i++)
        free((*properties)[i].name);
    free(*properties);
    *properties = NULL;
    out_of_memory();
}

uint64_t monotonic_now(void)
{
    return metrihost_clock_ns(CLOCK_MONOTONIC);
}

uint64_t timeval_ns(struct timeval time)
{
    return time.tv_sec * SECOND_NS + time.tv_usec * UINT64_C(1000);
}

int quiet_thread_create(pthread_t *thread, void *(*run)(void *argument), void *argument)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error ? metrihost_fail("cannot start a thread: %s", strerror(error)) : 0;
}

void condition_init(pthread_cond_t *condition)
{
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &monotonic);
}

void condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, uint64_t ns)
{
    pthread_cond_timedwait(condition, lock, &(struct timespec){ns / SECOND_NS, ns % SECOND_NS});
}

static int by_version(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

glob_t find_paths(const char *pattern_format, ...)
{
    char pattern[PATH_MAX];
    va_list arguments;
    va_start(arguments, pattern_format);
    vsnprintf(pattern, sizeof pattern, pattern_format, arguments);
    va_end(arguments);
    glob_t paths = {0};
    if (glob(pattern, GLOB_NOSORT | GLOB_BRACE, NULL, &paths) == 0)
        qsort(paths.gl_pathv, paths.gl_pathc, sizeof *paths.gl_pathv, by_version);
    return paths;
}

size_t count_paths(const char *pattern)
{
    glob_t paths = find_paths("%s", pattern);
    size_t count = paths.gl_pathc;
    globfree(&paths);
    return count;
}

bool name_matches(const char *text, const char *pattern)
{
    return fnmatch(pattern, text, FNM_EXTMATCH) == 0;
}

bool file_matches(const char *folder, const char *file, const char *pattern)
{
    char text[64];
    return metrihost_read_text(text, sizeof text, "%s/%s", folder, file) == 0 &&
           name_matches(text, pattern);
}

double parse_scale(const char *text)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    if (!plain)
        return 0;
    char *end;
    double scale = strtod_l(text, &end, plain);
    freelocale(plain);
    return *end ? 0 : scale;
}

static uint64_t (*read_host_clock)(void);
static uint64_t begin_time, begin_ns;

void host_clock_set(uint64_t (*read)(void))
{
    read_host_clock = read;
}

uint64_t host_clock_begin(void)
{
    begin_time = read_host_clock();
    return begin_ns = monotonic_now();
}

uint64_t host_clock_at(uint64_t monotonic_ns)
{
    uint64_t now_ns = monotonic_now(), now = read_host_clock();
    if (monotonic_ns <= begin_ns)
        return begin_time;
    double share = (double)(now_ns - MIN(monotonic_ns, now_ns)) / (now_ns - begin_ns);
    return now - (uint64_t)(share * (now - begin_time));
}
