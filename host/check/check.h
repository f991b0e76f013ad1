/* Walks a plugin through the contract, each pass in a worker of its own, and judges it. */
#pragma once

#include "base/memory.h"
#include "base/text.h"
#include "check/rules.h"

struct check_request {
    const char *name;
    const char *library;
    struct strings tokens; /* with none, the plugin's default tokens, or else "*" */
    uint64_t duration_ns;  /* of each pass that measures */
    uint64_t timeout_ns;
};

struct finding {
    enum rule rule;
    bool with_extension;  /* so no other host meets it */
    const char *callback; /* in which the plugin died, or NULL */
    char *text;
};

struct checked_metric {
    char *name;
    char *unit;
    uint64_t samples;
    double last_value;
};

enum acceptance { ACCEPTANCE_UNKNOWN, ACCEPTANCE_YES, ACCEPTANCE_NO };

struct host_verdict {
    enum acceptance acceptance;
    const char *reason; /* may be NULL; it lives as long as the verdict */
};

struct verdict {
    const char *name;
    char *path;
    struct trial_table table;
    struct strings tokens;
    ARRAY(struct finding) findings;
    size_t counts[GRAVITY_COUNT];
    ARRAY(struct checked_metric) metrics;
    struct trial_cost plain_cost, extension_cost;
    struct host_verdict hosts[HOST_COUNT];
};

/* Fails only if there is no plugin to judge. Free the verdict either way. */
int check_plugin(const struct check_request *request, struct verdict *verdict);
void verdict_free(struct verdict *verdict);
