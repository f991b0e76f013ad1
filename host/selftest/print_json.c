#include <stdlib.h>

#include "base/json_writer.h"
#include "selftest/selftest.h"

enum { FORMAT = 1 };

/* For text that is not the self-test's own. */
static void write_anonymous(struct json_writer *json, const char *key, const char *text)
{
    AUTO_FREE char *anonymous = text ? text_anonymous(text) : NULL;
    json_write_text(json, key, anonymous);
}

static void write_sysctl(struct json_writer *json, const char *key, const char *text)
{
    if (text)
        json_write_integer(json, key, strtol(text, NULL, 10));
    else
        json_write_null(json, key);
}

static void write_machine(struct json_writer *json, const struct selftest_machine *machine)
{
    json_begin_object(json, "machine");
    /* A kernel that someone has built may bear their name. */
    write_anonymous(json, "kernel", machine->kernel);
    json_write_text(json, "architecture", machine->architecture);
    json_write_text(json, "cpu", machine->cpu);
    json_write_known(json, "cpus", machine->cpus);
    json_write_known(json, "allowed_cpus", machine->allowed_cpus);
    write_sysctl(json, "perf_event_paranoid", machine->paranoid);
    write_sysctl(json, "nmi_watchdog", machine->nmi_watchdog);
    json_write_bool(json, "root", machine->is_root);
    json_write_strings(json, "pmus", &machine->pmus);
    json_end_object(json);
}

static void write_result(struct json_writer *json, const struct selftest_result *result)
{
    json_begin_object(json, NULL);
    json_write_text(json, "name", result->check->name);
    json_write_rounded(json, "expected", result->answer.expected);
    json_write_rounded(json, "got", result->answer.got);
    json_write_text(json, "verdict", selftest_verdict_name(result->verdict));
    json_write_rounded(json, "least", result->answer.least);
    json_write_rounded(json, "most", result->answer.most);
    json_write_text(json, "unit", result->check->unit);
    json_write_integer(json, "attempts", result->attempts);
    write_anonymous(json, "reason", result->reason);
    json_write_text(json, "remedy", selftest_remedy(result));
    json_end_object(json);
}

void selftest_print_json(FILE *out, const struct selftest *selftest)
{
    struct json_writer json = json_writer_indented(out);
    json_begin_object(&json, NULL);
    json_write_integer(&json, "format", FORMAT);
    json_write_text(&json, "version", METRIHOST_VERSION);
    write_machine(&json, &selftest->machine);
    json_write_rounded(&json, "seconds", selftest->seconds);
    json_begin_array(&json, "checks");
    array_for_each (result, &selftest->results)
        write_result(&json, result);
    json_end_array(&json);
    json_end_object(&json);
}
