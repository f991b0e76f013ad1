/* Walks a plugin through the contract, each pass in a worker of its own, and judges it. */
#pragma once

#include "base/memory.h"
#include "base/text.h"
#include "helpers/worker/trial.h"

enum gravity {
    GRAVITY_BREACH,
    GRAVITY_OBSTACLE, /* the plugin is within its rights, but could not be checked */
    GRAVITY_WARNING,
    GRAVITY_COUNT,
};

enum other_host { HOST_SCOREP, HOST_LO2S, HOST_COUNT };

/* A rule of the plugin contract: how grave it is to break it, and what to do about it. */
struct rule_text {
    const char *name;
    enum gravity gravity;
    unsigned stops; /* a bit for each other host that then skips the plugin, or fails */
    const char *fix;
};

extern const struct rule_text rule_texts[RULE_COUNT];

struct check_request {
    const char *name;
    const char *library;
    struct strings tokens; /* with none, the plugin's default tokens, or else "*" */
    uint64_t duration_ns;  /* of each pass that measures */
    uint64_t timeout_ns;
};

struct check_finding {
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

struct check_verdict {
    const char *name;
    char *path;
    struct trial_table table;
    struct strings tokens;
    ARRAY(struct check_finding) findings;
    size_t counts[GRAVITY_COUNT];
    ARRAY(struct checked_metric) metrics;
    struct trial_cost plain_cost, extension_cost;
    struct host_verdict hosts[HOST_COUNT];
};

/* Fails only if there is no plugin to judge. Free the verdict either way. */
int check_plugin(const struct check_request *request, struct check_verdict *verdict);
void verdict_free(struct check_verdict *verdict);

void verdict_print(FILE *out, const struct check_verdict *verdict);
void verdict_print_json(FILE *out, const struct check_verdict *verdict);
