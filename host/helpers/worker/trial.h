/* What `metrihost check` shares with a worker, which takes one pass of the trial as one step. */
#pragma once

#include "common/driver.h"
#include "helpers/worker/protocol.h"

enum trial_pass {
    PASS_TABLE,     /* only load it, and ask an extension for names */
    PASS_PLAIN,     /* as Score-P drives it */
    PASS_EXTENSION, /* with the extension's callbacks */
    PASS_STRAY,     /* only ask for a token that it cannot know */
};

/* check/rules.c says what each means. */
enum rule {
    RULE_ENTRY,
    RULE_NAME,
    RULE_TAKEN_NAME,
    RULE_VERSION,
    RULE_KIND,
    RULE_STRICT_SCOPE,
    RULE_MISSING_CALLBACK,
    RULE_RESERVED,
    RULE_NEVER_READ,
    RULE_PERIODS,
    RULE_CRASH,
    RULE_EXIT,
    RULE_EXCEPTION,
    RULE_HANG,
    RULE_REFUSAL,
    RULE_LEFT_OUT,
    RULE_NULL_PROPERTIES,
    RULE_PROPERTY,
    RULE_WILD_TEXT,
    RULE_KEPT_TOKEN,
    RULE_ARRAY_MEMORY,
    RULE_NAME_MEMORY,
    RULE_STRAY_TOKEN,
    RULE_REPEATED_NAME,
    RULE_REPEATED_ID,
    RULE_STRICT_COUNTERS,
    RULE_LIST_MEMORY,
    RULE_FOREIGN_TIME,
    RULE_ODD_TIME,
    RULE_UNORDERED_TIME,
    RULE_REPEATED_SAMPLES,
    RULE_FALLING_VALUE,
    RULE_NOT_FINITE,
    RULE_NO_VALUE,
    RULE_LEFT_THREAD,
    RULE_LEAKED_DESCRIPTOR,
    RULE_COUNT,
};

enum { TRIAL_MOST_FINDINGS = 16, TRIAL_MOST_LISTED = 32, TRIAL_NAME_SIZE = 256 };

struct trial_findings {
    uint32_t count; /* only the first are kept */
    char texts[TRIAL_MOST_FINDINGS][1024];
};

struct trial_metric {
    char name[TRIAL_NAME_SIZE];
    char unit[32];
    uint64_t samples;
    double last_value; /* scaled */
};

struct trial_page {
    struct worker_status status;

    /* From metrihost. */
    enum trial_pass pass;
    uint64_t duration_ns;
    bool tokens_are_guesses; /* any may fail; if all do, those of `listed` are tried */

    /* From the worker. `listed` is from PASS_TABLE, and is handed to the other passes. */
    struct trial_table {
        bool is_read;
        uint32_t version, run_per, sync;
        bool has_extension;
        char default_tokens[1024];
        uint32_t listed_count;
        char listed[TRIAL_MOST_LISTED][TRIAL_NAME_SIZE];
    } table;
    struct trial_cost {
        uint64_t reads;
        uint64_t median_ns, longest_ns; /* of one read of all metrics */
        double background_share;        /* of a CPU, taken by threads of the plugin's own */
    } cost;
    struct trial_findings findings[RULE_COUNT];
    uint32_t metric_count;
    struct trial_metric metrics[DRIVER_MOST_METRICS];
};
