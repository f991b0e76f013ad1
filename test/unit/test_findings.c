/* The rules for findings, on made-up runs of 10 s on a machine with 8 CPUs. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "analysis/diagnosis/rules.h"
#include "model/conditions.h"
#include "model/roles.h"

static struct summary *summary;
static struct node_load node;

static void state_fact(const char *key, const char *value)
{
    *array_push(&summary->facts) = (struct fact){key, value};
}

static void add_total(const char *role, double total)
{
    state_fact(role, role);
    *array_push(&summary->metrics) =
        (struct metric_summary){.definition.name = role, .figures.total = total};
}

static void add_threads(int count, const char *cpus, double cpu, double queue, double blocked)
{
    for (int i = 0; i < count; i++) {
        struct task_times times = {
            .cpu = cpu * 1e9, .user = cpu * 1e9, .queue = queue * 1e9, .blocked = blocked * 1e9};
        *array_push(&summary->tasks.threads) = (struct listed_thread){
            .thread = {.pid = 1, .seen = 10e9, .times = times, .allowed_cpus = cpus},
            .origin.host = node.host,
            .program = "app",
        };
        node.cpu += cpu;
        node.queue += queue;
    }
}

static int begin(void **state)
{
    summary = xcalloc(1, sizeof *summary);
    summary->seconds = 10;
    node = (struct node_load){.host = "n1", .facts = &summary->facts};
    state_fact(FACT_MACHINE_CPUS, "8");
    state_fact(FACT_ALLOWED_CPUS, "0-7");
    return 0;
}

static int end(void **state)
{
    summary_free(&summary);
    return 0;
}

static void expect_only(enum finding_kind kind, double seconds, const char *words)
{
    findings_list(summary, &node, 1);
    assert_int_equal(summary->diagnosis.findings.count, 1);
    const struct run_finding *finding = summary->diagnosis.findings.items;
    assert_int_equal(finding->kind, kind);
    assert_float_equal(finding->seconds, seconds, 0.01);
    assert_non_null(strstr(finding->text, words));
}

static void a_busy_thread_with_a_runtimes_helpers_is_healthy(void **state)
{
    add_threads(1, "0-7", 9.5, 0.2, 0.1);
    add_threads(2, "0-7", 1, 0.1, 0);
    add_threads(20, "0-7", 0.01, 0, 0);
    findings_list(summary, &node, 1);
    assert_int_equal(summary->diagnosis.findings.count, 0);
}

static void two_threads_are_bound_to_one_cpu(void **state)
{
    add_threads(2, "0", 5, 5, 0);
    state_fact(FACT_BUSY_NS, "10000000000");
    expect_only(FINDING_SHARED_CPU, 5, "2 busy threads share CPU 0 and waited 50% of the time; 7");
}

static void there_are_more_threads_than_cpus(void **state)
{
    add_threads(32, "0-7", 2.5, 7.5, 0);
    expect_only(FINDING_OVERSUBSCRIBED, 7.5, "8 CPUs and waited 75% of the time. Give them more");
}

static void fewer_ranks_would_save_their_spinning(void **state)
{
    add_threads(32, "0-7", 2.5, 7.5, 0);
    summary->profile.all.seconds = 80;
    *array_push(&summary->profile.ranks) = (struct mpi_waiting){.seconds = 80, .mpi_seconds = 48};
    expect_only(FINDING_OVERSUBSCRIBED, 6, "60% of their CPU time waiting for each other. Start");
}

static void too_many_threads_get_little_of_a_busy_machine(void **state)
{
    add_threads(32, "0-7", 0.5, 9.5, 0);
    state_fact(FACT_BUSY_MS_BY_CPU,
               "0:10000,1:10000,2:10000,3:10000,4:10000,5:10000,6:10000,7:10000");
    findings_list(summary, &node, 1);
    assert_int_equal(summary->diagnosis.findings.items->kind, FINDING_CPU_STARVED);
    assert_float_equal(summary->diagnosis.findings.items->seconds, 8, 0.01);
}

/* Programs of 9.6 s in all, of which one process takes `longest`. */
static void add_build(const char *driver, double longest)
{
    static struct listed_process brief, slowest;
    slowest.process.cpu_ns = longest * 1e9;
    *array_push(&summary->tasks.programs) = (struct program_summary){"cc1", .slowest = &slowest};
    *array_push(&summary->tasks.programs) = (struct program_summary){driver, .slowest = &brief};
    node.cpu = 9.6;
}

static void make_runs_one_job(void **state)
{
    add_build("make", 2);
    expect_only(FINDING_SERIAL, 7.6, "Give it -j8");
}

static void make_runs_one_long_program(void **state)
{
    add_build("make", 6);
    findings_list(summary, &node, 1);
    assert_int_equal(summary->diagnosis.findings.count, 0);
}

static void a_script_may_run_one_step_at_a_time(void **state)
{
    add_build("sh", 2);
    findings_list(summary, &node, 1);
    assert_int_equal(summary->diagnosis.findings.count, 0);
}

static void others_take_the_cpus(void **state)
{
    add_threads(1, "2-3", 6, 4, 0);
    state_fact(FACT_BUSY_MS_BY_CPU, "0:10000,2:10000,3:10000");
    expect_only(FINDING_CPU_STARVED, 4, "other processes used 1.4 of its 2 CPUs");
}

static void another_process_shares_the_cpu_of_one_rank(void **state)
{
    add_threads(1, "0", 10, 0, 0);
    add_threads(1, "1", 5, 5, 0);
    add_threads(1, "2", 10, 0, 0);
    state_fact(FACT_BUSY_MS_BY_CPU, "0:10000,1:10000,2:10000");
    expect_only(FINDING_CPU_STARVED, 5, "other processes used 50% of CPU 1.");
}

static void a_quota_throttles(void **state)
{
    add_threads(4, "0-7", 1.25, 8.75, 0);
    state_fact(FACT_CPU_QUOTA_MILLI, "500");
    state_fact(FACT_THROTTLED_NS, "30000000000");
    expect_only(FINDING_CPU_STARVED, 8.75, "quota of 0.5 CPUs");
}

static void the_only_thread_is_blocked(void **state)
{
    add_threads(1, "0-7", 3, 0, 7);
    expect_only(FINDING_IO_WAIT, 7, "blocked on I/O 70%");
}

static void a_writer_beside_a_busy_thread_costs_nothing(void **state)
{
    add_threads(1, "0-7", 9.9, 0, 0);
    add_threads(1, "0-7", 0.05, 0, 7);
    findings_list(summary, &node, 1);
    assert_int_equal(summary->diagnosis.findings.count, 0);
}

static void major_faults_explain_the_blocking(void **state)
{
    add_threads(1, "0-7", 3, 0, 7);
    add_total(ROLE_MAJOR_FAULTS, 50000);
    expect_only(FINDING_PAGING, 7, "50,000 major faults");
}

static void threads_take_turns(void **state)
{
    add_threads(4, "0-7", 2.5, 0, 0);
    expect_only(FINDING_SERIAL, 7.5, "4 threads of app take turns");
}

static void a_rank_waits_for_another(void **state)
{
    struct mpi_waiting idle = {.label = "rank 0", .samples = 1000, .seconds = 10, .mpi_seconds = 8};
    *array_push(&idle.calls) = (struct profile_share){"MPI_Allreduce", 770, 7.7};
    *array_push(&summary->profile.ranks) = idle;
    *array_push(&summary->profile.ranks) =
        (struct mpi_waiting){.label = "rank 1", .samples = 1000, .seconds = 10};
    expect_only(FINDING_IMBALANCE, 4,
                "rank 0 waits 77% of the time in MPI_Allreduce; rank 1 computes longest");
}

static void a_neighbour_doubles_the_energy(void **state)
{
    add_threads(1, "0-7", 10, 0, 0);
    state_fact(FACT_BUSY_NS, "20000000000");
    summary->energy = (struct energy_summary){.measured = true, .valid = true, .joules = 600};
    expect_only(FINDING_BUSY_MACHINE, 0, "Other processes used 1.0 CPUs");
    assert_float_equal(summary->diagnosis.own_joules, 300, 0.01);
}

#define RULE_TEST(name) cmocka_unit_test_setup_teardown(name, begin, end)

int main(void)
{
    const struct CMUnitTest tests[] = {
        RULE_TEST(a_busy_thread_with_a_runtimes_helpers_is_healthy),
        RULE_TEST(two_threads_are_bound_to_one_cpu),
        RULE_TEST(there_are_more_threads_than_cpus),
        RULE_TEST(fewer_ranks_would_save_their_spinning),
        RULE_TEST(too_many_threads_get_little_of_a_busy_machine),
        RULE_TEST(make_runs_one_job),
        RULE_TEST(make_runs_one_long_program),
        RULE_TEST(a_script_may_run_one_step_at_a_time),
        RULE_TEST(others_take_the_cpus),
        RULE_TEST(another_process_shares_the_cpu_of_one_rank),
        RULE_TEST(a_quota_throttles),
        RULE_TEST(the_only_thread_is_blocked),
        RULE_TEST(a_writer_beside_a_busy_thread_costs_nothing),
        RULE_TEST(major_faults_explain_the_blocking),
        RULE_TEST(threads_take_turns),
        RULE_TEST(a_rank_waits_for_another),
        RULE_TEST(a_neighbour_doubles_the_energy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
