#include "model/problem.h"

#include <string.h>

#include "base/json_writer.h"
#include "base/stored_json.h"

const char *problem_severity_name(enum metrihost_severity severity)
{
    static const char *const names[] = {
        [METRIHOST_NOTE] = "note", [METRIHOST_WARNING] = "warning", [METRIHOST_LOSS] = "loss"};
    return names[severity];
}

void problem_encode(struct json_writer *json, const struct problem *problem)
{
    json_write_text(json, "severity", problem_severity_name(problem->severity));
    json_write_text(json, "source", problem->source);
    json_write_text(json, "text", problem->text);
}

struct problem problem_decode(struct json_object *object, const char *text)
{
    const char *severity = stored_json_text(object, "severity");
    const char *source = stored_json_text(object, "source");
    const char *own_text = stored_json_text(object, "text");
    struct problem problem = {
        .severity = severity ? METRIHOST_NOTE : METRIHOST_LOSS,
        .source = source ? source : "",
        .text = own_text ? own_text : text,
    };
    while (problem.severity < METRIHOST_LOSS &&
           strcmp(severity, problem_severity_name(problem.severity)) != 0)
        problem.severity++;
    return problem;
}
