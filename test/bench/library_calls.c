/*
 * library_calls NAMES DEPTH THREADS: times the calls of the region library and of the SDK's
 * helpers. Each thread works below DEPTH open regions, and goes round NAMES names. The calls take
 * turns, in batches, and each batch prints a label and its CPU nanoseconds a call.
 */
#include <fcntl.h>
#include <metrihost/helpers.h>
#include <metrihost/region.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define NUMBER_FILE "/proc/sys/kernel/pid_max"

enum { BATCHES = 11, PAIRS = 100000, MANY = 20000, SOME = 1000, FEW = 5 };
enum { MOST_NAMES = 50000, MOST_THREADS = 64, KEYS = 16, FORTRAN_LENGTH = 32 };

void metrihost_f_begin_(const char *name, size_t length);
void metrihost_f_end_(const char *name, size_t length);
void metrihost_f_count_(const char *name, const double *amount, const char *unit, size_t length,
                        size_t unit_length);

static size_t name_count, depth;
static char names[MOST_NAMES][16], padded[MOST_NAMES][FORTRAN_LENGTH];
static metrihost_handle handles[MOST_NAMES];
static int number_file;
static _Thread_local struct metrihost_buffer buffer;

static void list_properties(void)
{
    SCOREP_Metric_Plugin_MetricProperties *properties = metrihost_properties_new();
    for (size_t i = 0; i < name_count; i++)
        metrihost_properties_add(&properties, &(struct metrihost_metric){names[0]});
    for (size_t i = 0; i < name_count; i++)
        free(properties[i].name);
    free(properties);
}

static void idle(void *unused)
{
}

static void start_and_stop_poller(void)
{
    struct metrihost_poller *poller = NULL;
    metrihost_poller_start(&poller, idle, NULL, 1000000000);
    metrihost_poller_stop(&poller);
}

static double cpu_ns(void)
{
    return (double)metrihost_clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

/* Times `count` rounds of the statements, in which `at` goes round the names. */
#define TIME(label, count, ...)                                                                    \
    do {                                                                                           \
        double start = cpu_ns();                                                                   \
        for (size_t i = 0, at = 0; i < (count); i++, at = at + 1 < name_count ? at + 1 : 0) {      \
            __VA_ARGS__;                                                                           \
        }                                                                                          \
        printf("%s\t%.2f\n", label, (cpu_ns() - start) / (count));                                 \
    } while (0)

static void time_regions(void)
{
    struct timespec now;
    TIME("two clock_gettime", PAIRS, clock_gettime(CLOCK_MONOTONIC, &now),
         clock_gettime(CLOCK_MONOTONIC, &now));
    TIME("by name", PAIRS, metrihost_begin(names[at]), metrihost_end(names[at]));
    TIME("by handle", PAIRS, metrihost_begin_handle(handles[at]),
         metrihost_end_handle(handles[at]));
    TIME("in Fortran", PAIRS, metrihost_f_begin_(padded[at], FORTRAN_LENGTH),
         metrihost_f_end_(padded[at], FORTRAN_LENGTH));
    TIME("an iteration", PAIRS, metrihost_begin_iteration(names[at], 1), metrihost_end(names[at]));
    TIME("a scope", PAIRS, METRIHOST_SCOPE(names[at]));
    TIME("handle_for", MANY, metrihost_handle_for(names[at]));
}

static void time_values_and_queries(void)
{
    TIME("set_int", MANY, metrihost_set_int(names[i % KEYS], 1));
    TIME("set_string and unset", MANY, metrihost_set_string(names[i % KEYS], "multigrid"),
         metrihost_unset(names[i % KEYS]));
    TIME("count", MANY, metrihost_count(names[i % KEYS], 1, NULL));
    TIME("count in Fortran", MANY,
         metrihost_f_count_(padded[i % KEYS], &(double){1}, NULL, FORTRAN_LENGTH, 0));
    TIME("gauge", MANY, metrihost_gauge("residual", 1, NULL));
    TIME("metadata", FEW, metrihost_metadata("mesh", "wing"));
    TIME("query", SOME, metrihost_query(names[at], NULL, NULL));
    TIME("current", MANY, metrihost_current());
    TIME("is_active", MANY, metrihost_is_active());
    TIME("reset", FEW, metrihost_reset());
}

static void time_helpers(void)
{
    uint64_t number;
    TIME("buffer_add", MANY, metrihost_buffer_add(&buffer, i, i));
    metrihost_buffer_free(&buffer);
    TIME("pread_u64", SOME, metrihost_pread_u64(number_file, &number));
    TIME("read_u64", SOME, metrihost_read_u64(&number, NUMBER_FILE));
    TIME("option_duration", SOME, metrihost_option_duration("bench", "period", &number));
    TIME("properties_add, once a name", 1, list_properties());
    TIME("poller_start and _stop", FEW, start_and_stop_poller());
}

static void *work(void *unused)
{
    for (size_t i = 0; i < depth; i++)
        metrihost_begin("outer");
    for (int batch = 0; batch < BATCHES; batch++) {
        time_regions();
        time_values_and_queries();
        time_helpers();
    }
    for (size_t i = 0; i < depth; i++)
        metrihost_end("outer");
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    name_count = strtoul(argv[1], NULL, 10);
    depth = strtoul(argv[2], NULL, 10);
    size_t thread_count = strtoul(argv[3], NULL, 10);
    if (name_count < KEYS || name_count > MOST_NAMES || thread_count > MOST_THREADS)
        return 2;
    for (size_t i = 0; i < name_count; i++) {
        int length = snprintf(names[i], sizeof names[i], "kernel_%05hu", (unsigned short)i);
        memcpy(memset(padded[i], ' ', FORTRAN_LENGTH), names[i], (size_t)length);
        handles[i] = metrihost_handle_for(names[i]);
    }
    number_file = open(NUMBER_FILE, O_RDONLY);
    pthread_t threads[MOST_THREADS];
    for (size_t i = 0; i < thread_count; i++)
        pthread_create(&threads[i], NULL, work, NULL);
    for (size_t i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
