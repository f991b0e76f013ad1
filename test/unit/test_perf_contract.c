/* The perf plugin as Score-P drives it: no extension, and many threads at once. */
#include <dirent.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <cmocka.h>

#include <metrihost/helpers.h>

enum { THREADS = 32, SPIN_NS = 2000000 };

SCOREP_Metric_Plugin_Info SCOREP_MetricPlugin_metrihost_perf_get_info(void);

static SCOREP_Metric_Plugin_Info plugin;
static pthread_key_t exit_key;

struct worker {
    pthread_t thread;
    int32_t id;
    uint64_t at_work_end, at_exit;
};

static size_t count_metrics(char *token)
{
    SCOREP_Metric_Plugin_MetricProperties *properties = plugin.get_event_info(token);
    size_t count = 0;
    for (; properties[count].name; count++)
        free(properties[count].name);
    free(properties);
    return count;
}

static size_t count_descriptors(void)
{
    DIR *folder = opendir("/proc/self/fd");
    size_t count = 0;
    while (folder && readdir(folder))
        count++;
    if (folder)
        closedir(folder);
    return count;
}

static int64_t thread_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static void read_at_exit(void *argument)
{
    struct worker *worker = argument;
    plugin.get_optional_value(worker->id, &worker->at_exit);
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    worker->id = plugin.add_counter("task-clock");
    pthread_setspecific(exit_key, worker);
    for (int64_t end = thread_ns() + SPIN_NS; thread_ns() < end;) {
    }
    plugin.get_optional_value(worker->id, &worker->at_work_end);
    return NULL;
}

static void threads_count_themselves_and_leave_no_descriptor(void **state)
{
    if (count_metrics("{cpu-clock,task-clock}") == 0)
        skip(); /* perf_event is forbidden here */
    assert_true(plugin.add_counter("task-clock") >= 0);
    pthread_key_create(&exit_key, read_at_exit); /* after the plugin's, so it runs later */
    size_t descriptors = count_descriptors();

    struct worker workers[THREADS] = {0};
    for (size_t i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
    uint64_t sum = 0;
    for (size_t i = 0; i < THREADS; i++) {
        pthread_join(workers[i].thread, NULL);
        assert_true(workers[i].at_exit > workers[i].at_work_end);
        sum += workers[i].at_work_end;
    }
    assert_in_range(sum / THREADS, SPIN_NS * 0.9, SPIN_NS * THREADS / 4);
    assert_int_equal(count_descriptors(), descriptors);
}

static void only_offered_metrics_can_be_added(void **state)
{
    assert_int_equal(count_metrics("rss"), 0);
    assert_null(metrihost_explain());
    assert_true(plugin.add_counter("rss") < 0);
    assert_false(plugin.get_optional_value(0, &(uint64_t){0}));
}

static void an_overlong_token_is_refused_not_cut(void **state)
{
    static char token[5000] = "task-clock:";
    memset(token + strlen(token), 'p', sizeof token - strlen(token) - 1);
    assert_int_equal(count_metrics(token), 0);
    assert_non_null(strstr(metrihost_explain(), "at most 4095"));
}

static int initialize(void **state)
{
    plugin = SCOREP_MetricPlugin_metrihost_perf_get_info();
    return plugin.initialize();
}

static int finalize(void **state)
{
    plugin.finalize();
    return 0;
}

int main(void)
{
#define WITH_PLUGIN(test) cmocka_unit_test_setup_teardown(test, initialize, finalize)
    const struct CMUnitTest tests[] = {
        WITH_PLUGIN(threads_count_themselves_and_leave_no_descriptor),
        WITH_PLUGIN(only_offered_metrics_can_be_added),
        WITH_PLUGIN(an_overlong_token_is_refused_not_cut),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
