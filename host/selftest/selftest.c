#include "selftest/selftest.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/fail.h"
#include "model/facts.h"
#include "record/cpus.h"
#include "record/kernel_file.h"
#include "selftest/checks.h"
#include "selftest/runner.h"

enum { FIRST_ITERATIONS = 1000000, NOISY_ATTEMPTS = 2 };

static const struct known_answer NO_ANSWER = {
    .expected = NAN, .got = NAN, .least = NAN, .most = NAN};

const char *selftest_verdict_name(enum selftest_verdict verdict)
{
    static const char *const names[] = {
        [SELFTEST_PASS] = "pass", [SELFTEST_FAIL] = "fail", [SELFTEST_ABSENT] = "absent"};
    return names[verdict];
}

const char *selftest_remedy(const struct selftest_result *result)
{
    if (result->verdict != SELFTEST_FAIL)
        return NULL;
    /* A check's own remedy is for a figure that is off. */
    return result->reason ? "Do not rely on this figure here until that is mended."
                          : result->check->remedy;
}

static void add_check(struct selftest *selftest, const struct selftest_check *check)
{
    array_for_each (result, &selftest->results)
        if (result->check == check)
            return;
    *array_push(&selftest->results) = (struct selftest_result){.check = check, .answer = NO_ANSWER};
}

int selftest_choose(struct selftest *selftest, const char *name)
{
    CLEANUP(strings_free) struct strings names = {0};
    for (const struct selftest_check *check = selftest_checks; check->name; check++) {
        strings_add(&names, check->name);
        if (!name || strcmp(name, check->name) == 0)
            add_check(selftest, check);
    }
    if (!name || strings_contain(&names, name))
        return 0;
    const char *meant = text_suggest(name, &names);
    if (meant)
        return fail(ENOENT, "unknown check '%s'; did you mean '%s'?", name, meant);
    return fail(ENOENT, "unknown check '%s'; `metrihost selftest --list` shows them", name);
}

static const char *read_sysctl(struct texts **texts, const char *name)
{
    AUTO_FREE char *text = kernel_file_read("/proc/sys/kernel/%s", name);
    return *text ? texts_take(texts, xstrndup(text, strcspn(text, "\n"))) : NULL;
}

static void list_pmus(struct strings *pmus)
{
    struct dirent **entries = NULL;
    int count = scandir("/sys/bus/event_source/devices", &entries, NULL, versionsort);
    for (int i = 0; i < count; i++) {
        if (entries[i]->d_name[0] != '.')
            strings_add(pmus, entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
}

static void describe_machine(struct selftest_machine *machine, const struct facts *facts)
{
    struct texts **texts = &machine->texts;
    struct cpu_mask allowed;
    machine->kernel = read_sysctl(texts, "osrelease");
    machine->architecture = texts_keep(texts, facts_text(facts, FACT_MACHINE_ARCHITECTURE));
    machine->cpu = texts_keep(texts, facts_text(facts, FACT_MACHINE_CPU));
    machine->cpus = facts_number(facts, FACT_MACHINE_CPUS, -1);
    machine->allowed_cpus = cpu_mask_of(getpid(), &allowed) ? cpu_mask_count(&allowed) : -1;
    machine->paranoid = read_sysctl(texts, "perf_event_paranoid");
    machine->nmi_watchdog = read_sysctl(texts, "nmi_watchdog");
    machine->is_root = geteuid() == 0;
    list_pmus(&machine->pmus);
}

/* Once this works, a run that is refused is refused for what it asks to measure. */
static int make_first_run(struct selftest *selftest, struct selftest_runner *runner)
{
    CLEANUP(workload_run_free) struct workload_run run = {0};
    struct workload_request request = {
        .options = "-e proc:cpu-time", .work = WORK_LOOP, .amount = FIRST_ITERATIONS};
    int error = workload_record(runner, request, &run);
    describe_machine(&selftest->machine, error ? &(struct facts){0} : &run.summary->facts);
    if (!error && !(run.answer > 0))
        error = fail(EIO, "the kernel's clock of CPU time does not move");
    if (error)
        return fail_context(error, "even the simplest run fails");
    runner->iterations_per_ms = FIRST_ITERATIONS / (run.answer / (double)NS_PER_MS);
    return 0;
}

static int attempt(struct selftest_runner *runner, struct selftest_result *result)
{
    struct known_answer *answer = &result->answer;
    *answer = NO_ANSWER;
    const struct selftest_check *check = result->check;
    int error = check->count ? measure_count(runner, *check->count, answer)
                             : check->measure(runner, answer);
    result->attempts++;
    free(result->reason);
    result->reason = error ? xstrdup(fail_message()) : NULL;
    if (error == -ENOTSUP)
        result->verdict = SELFTEST_ABSENT;
    else if (!error && answer->got >= answer->least && answer->got <= answer->most)
        result->verdict = SELFTEST_PASS;
    else
        result->verdict = SELFTEST_FAIL;
    return error == -EINTR ? error : 0;
}

static int make_check(struct selftest_runner *runner, struct selftest_result *result)
{
    unsigned attempts = result->check->is_noisy ? NOISY_ATTEMPTS : 1;
    int error;
    do
        error = attempt(runner, result);
    while (!error && result->verdict == SELFTEST_FAIL && result->attempts < attempts);
    return error;
}

static int make_checks(struct selftest *selftest, struct selftest_runner *runner,
                       void (*tell)(const struct selftest *, const struct selftest_result *))
{
    int first_error = make_first_run(selftest, runner);
    if (first_error == -EINTR)
        return first_error;
    array_for_each (result, &selftest->results) {
        if (first_error) {
            result->verdict = SELFTEST_FAIL;
            result->reason = xstrdup(fail_message());
        } else if (make_check(runner, result)) {
            return -EINTR;
        }
        selftest->counts[result->verdict]++;
        if (tell)
            tell(selftest, result);
    }
    return 0;
}

int selftest_run(struct selftest *selftest,
                 void (*tell)(const struct selftest *, const struct selftest_result *))
{
    uint64_t began = clock_now();
    struct selftest_runner runner;
    int error = selftest_runner_start(&runner);
    if (!error)
        error = make_checks(selftest, &runner, tell);
    selftest->interrupted_by = runner.supervisor.interrupted_by;
    selftest_runner_stop(&runner);
    selftest->seconds = (double)(clock_now() - began) / 1e9;
    return error;
}

void selftest_free(struct selftest *selftest)
{
    array_for_each (result, &selftest->results)
        free(result->reason);
    free(selftest->results.items);
    texts_free(&selftest->machine.texts);
    strings_free(&selftest->machine.pmus);
}
