#include "check/check.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "common/fail.h"
#include "record/worker_process.h"

#define STRAY_TOKEN "no-such-metric"

struct check_pass {
    enum trial_pass kind;
    bool with_extension;
    struct check_verdict *verdict;
};

/* Takes `text` over. What an earlier pass has found is not repeated. */
static void add_finding(const struct check_pass *pass, enum rule rule, const char *callback,
                        char *text)
{
    struct check_verdict *verdict = pass->verdict;
    if (pass->kind == PASS_STRAY) {
        AUTO_FREE char *cause = text;
        text = xasprintf("given a token that it cannot know, %s", cause);
        rule = RULE_STRAY_TOKEN;
    }
    array_for_each (known, &verdict->findings) {
        if (known->rule == rule && strcmp(known->text, text) == 0) {
            free(text);
            return;
        }
    }
    *array_push(&verdict->findings) = (struct check_finding){
        .rule = rule, .with_extension = pass->with_extension, .callback = callback, .text = text};
    verdict->counts[rule_texts[rule].gravity]++;
}

/* The rule that is broken if the host dies over what a callback returned; else RULE_COUNT. */
static enum rule rule_of_memory(uint32_t callback)
{
    if (callback == CALLBACK_RESULT_OF_GET_EVENT_INFO)
        return RULE_ARRAY_MEMORY;
    if (callback == CALLBACK_METRIC_NAME)
        return RULE_NAME_MEMORY;
    return callback == CALLBACK_RESULT_OF_GET_ALL_VALUES ? RULE_LIST_MEMORY : RULE_COUNT;
}

static void add_fault(void *context, const struct worker_fault *fault)
{
    static const enum rule rules_of_ends[] = {
        [WORKER_EXITED] = RULE_EXIT,
        [WORKER_CRASHED] = RULE_CRASH,
        [WORKER_THREW] = RULE_EXCEPTION,
        [WORKER_HUNG] = RULE_HANG,
    };
    struct check_pass pass = *(const struct check_pass *)context;
    pass.with_extension |= fault->callback == CALLBACK_EXTENSION;
    const char *callback = callback_name(fault->callback);
    enum rule rule = rule_of_memory(fault->callback);
    if (rule != RULE_COUNT)
        add_finding(&pass, rule, callback,
                    xasprintf("the host %s as it read or freed %s", fault->what, callback));
    else
        add_finding(&pass, rules_of_ends[fault->end], callback,
                    xasprintf("it %s in %s", fault->what, callback));
}

static void take_findings(const struct check_pass *pass, const struct trial_page *page)
{
    for (enum rule rule = 0; rule < RULE_COUNT; rule++) {
        const struct trial_findings *found = &page->findings[rule];
        if (pass->kind == PASS_STRAY && rule != RULE_NULL_PROPERTIES)
            continue;
        for (size_t i = 0; i < MIN(found->count, TRIAL_MOST_FINDINGS); i++)
            add_finding(pass, rule, NULL, WORKER_TEXT(found->texts[i]));
        if (found->count > TRIAL_MOST_FINDINGS)
            add_finding(pass, rule, NULL,
                        xasprintf("%u more of this kind", found->count - TRIAL_MOST_FINDINGS));
    }
}

static void take_metrics(struct check_verdict *verdict, const struct trial_page *page)
{
    for (size_t i = 0; i < MIN(page->metric_count, DRIVER_MOST_METRICS); i++) {
        const struct trial_metric *metric = &page->metrics[i];
        *array_push(&verdict->metrics) = (struct checked_metric){
            .name = WORKER_TEXT(metric->name),
            .unit = WORKER_TEXT(metric->unit),
            .samples = metric->samples,
            .last_value = metric->samples ? metric->last_value : NAN,
        };
    }
}

static int take_results(const struct check_pass *pass, const struct worker_process *process)
{
    const struct trial_page *page = (const struct trial_page *)process->status;
    struct check_verdict *verdict = pass->verdict;
    int error = worker_process_refusal(process);
    if (error && !*page->status.path)
        return error;
    if (error)
        add_finding(pass, RULE_ENTRY, NULL, xstrdup(fail_message()));
    take_findings(pass, page);

    if (pass->kind == PASS_TABLE) {
        verdict->path = *page->status.path ? WORKER_TEXT(page->status.path) : NULL;
        verdict->table = page->table;
    } else if (pass->kind == PASS_PLAIN) {
        take_metrics(verdict, page);
        verdict->plain_cost = page->cost;
    } else if (pass->kind == PASS_EXTENSION) {
        verdict->extension_cost = page->cost;
    }
    return 0;
}

static int take_pass(const struct check_request *request, struct check_verdict *verdict,
                     enum trial_pass kind)
{
    struct check_pass pass = {
        .kind = kind, .with_extension = kind == PASS_EXTENSION, .verdict = verdict};
    CLEANUP(worker_process_close)
    struct worker_process process = {
        .timeout_ns = request->timeout_ns,
        .is_muted = kind == PASS_STRAY,
        .context = &pass,
        .report = add_fault,
        .socket = -1,
    };
    int error = worker_process_open(&process, sizeof(struct trial_page));
    if (error)
        return error;
    struct trial_page *page = (struct trial_page *)process.status;
    page->pass = kind;
    page->duration_ns = request->duration_ns;
    page->tokens_are_guesses = !request->tokens.count;
    page->table = verdict->table;

    char *stray[] = {STRAY_TOKEN, NULL};
    error = worker_process_start(&process, WORKER_MODE_TRIAL, request->name, request->library,
                                 kind == PASS_STRAY ? stray : verdict->tokens.items);
    if (error)
        return error;
    worker_process_await_step(&process);
    worker_process_dismiss(&process);
    return take_results(&pass, &process);
}

static void choose_tokens(const struct check_request *request, struct check_verdict *verdict)
{
    AUTO_FREE char *defaults = WORKER_TEXT(verdict->table.default_tokens);
    array_for_each (token, &request->tokens)
        strings_add(&verdict->tokens, *token);
    if (!verdict->tokens.count)
        strings_split(&verdict->tokens, defaults, ",");
    if (!verdict->tokens.count)
        strings_add(&verdict->tokens, "*");
}

static bool can_be_driven(const struct check_verdict *verdict)
{
    array_for_each (finding, &verdict->findings)
        if (rule_texts[finding->rule].gravity == GRAVITY_BREACH && finding->rule != RULE_NAME)
            return false;
    return true;
}

static bool has_died(const struct check_verdict *verdict)
{
    array_for_each (finding, &verdict->findings)
        if (finding->callback)
            return true;
    return false;
}

static struct host_verdict judge(const struct check_verdict *verdict, enum other_host host)
{
    const struct trial_table *table = &verdict->table;
    if (host == HOST_LO2S && table->is_read &&
        (table->sync != SCOREP_METRIC_ASYNC || table->run_per < SCOREP_METRIC_PER_HOST))
        return (struct host_verdict){ACCEPTANCE_NO,
                                     "it takes only ASYNC plugins that are PER_HOST or ONCE"};
    array_for_each (finding, &verdict->findings)
        if (!finding->with_extension && rule_texts[finding->rule].stops >> host & 1)
            return (struct host_verdict){ACCEPTANCE_NO, finding->text};
    if (!verdict->plain_cost.reads)
        return (struct host_verdict){ACCEPTANCE_UNKNOWN, "the plugin could not be read"};
    return (struct host_verdict){ACCEPTANCE_YES};
}

static int take_passes(const struct check_request *request, struct check_verdict *verdict)
{
    int error = take_pass(request, verdict, PASS_TABLE);
    choose_tokens(request, verdict);
    if (error || !can_be_driven(verdict) || (error = take_pass(request, verdict, PASS_PLAIN)))
        return error;
    /* The other passes would only run into the same. */
    if (has_died(verdict) || !verdict->metrics.count)
        return 0;
    if (verdict->table.has_extension && (error = take_pass(request, verdict, PASS_EXTENSION)))
        return error;
    return take_pass(request, verdict, PASS_STRAY);
}

int check_plugin(const struct check_request *request, struct check_verdict *verdict)
{
    *verdict = (struct check_verdict){.name = request->name};
    /* So a field that was never set is garbage every time. glibc's two caches would skip that. */
    setenv("GLIBC_TUNABLES",
           "glibc.malloc.perturb=165:glibc.malloc.tcache_count=0:glibc.malloc.mxfast=0", 1);
    int error = take_passes(request, verdict);
    for (enum other_host host = 0; host < HOST_COUNT; host++)
        verdict->hosts[host] = judge(verdict, host);
    return error ? fail_context(error, "plugin %s", request->name) : 0;
}

void verdict_free(struct check_verdict *verdict)
{
    array_for_each (finding, &verdict->findings)
        free(finding->text);
    array_for_each (metric, &verdict->metrics) {
        free(metric->name);
        free(metric->unit);
    }
    free(verdict->findings.items);
    free(verdict->metrics.items);
    free(verdict->path);
    strings_free(&verdict->tokens);
}
