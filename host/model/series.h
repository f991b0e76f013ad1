/* What a location's `metrihost::series` property says of one metric in one scope. */
#pragma once

#include "model/metric.h"
#include "model/quality.h"
#include "model/scope.h"

/* The texts belong to someone else. */
struct series_note {
    const char *metric, *source;
    enum scope scope;
    int64_t pid; /* for SCOPE_PROCESS */
    struct quality quality;
    bool is_peak;
    enum energy_role energy;
};

/* As members of the open object. */
void series_note_encode(struct json_writer *json, const struct series_note *note);
/* As an object of its own. The caller frees it. */
char *series_note_text(const struct series_note *note);
/* False unless it names a metric and a scope. The texts live as long as `object`. */
bool series_note_decode(struct json_object *object, struct series_note *note);
