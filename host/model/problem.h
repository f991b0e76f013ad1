/* Something that went wrong in a run, or that its reader should know. */
#pragma once

#include <metrihost/extension.h>

struct json_object;
struct json_writer;

/* The texts belong to someone else. */
struct problem {
    enum metrihost_severity severity;
    const char *source, *text;
    const char *at; /* in a job, the first rank or node that had it; else NULL */
    size_t repeats; /* how many more had it */
};

/* "note", "warning" or "loss". */
const char *problem_severity_name(enum metrihost_severity severity);

/* As members of the open object. `at` and `repeats` are not stored. */
void problem_encode(struct json_writer *json, const struct problem *problem);
/* `object` is `text`, parsed, or NULL. What cannot be read may have been a loss, and is one. */
struct problem problem_decode(struct json_object *object, const char *text);
