/* The rules of the plugin contract: how grave it is to break each, and what to do about it. */
#pragma once

#include "helpers/worker/trial.h"

enum gravity {
    GRAVITY_BREACH,
    GRAVITY_OBSTACLE, /* the plugin is within its rights, but could not be checked */
    GRAVITY_WARNING,
    GRAVITY_COUNT,
};

enum other_host { HOST_SCOREP, HOST_LO2S, HOST_COUNT };

struct rule_text {
    const char *name;
    enum gravity gravity;
    unsigned stops; /* a bit for each other host that then skips the plugin, or fails */
    const char *fix;
};

extern const struct rule_text rule_texts[RULE_COUNT];

const char *gravity_name(enum gravity gravity);
