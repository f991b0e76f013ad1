/* What the parser in script.c tells of a script, so that checks can be put into it. */
#pragma once

#include "base/memory.h"
#include "campaign/script.h"

struct excerpt {
    const char *begin, *end;
};

/* What the pipeline around a command needs to know of it. */
struct shell_command {
    struct excerpt span;
    struct excerpt name; /* empty unless it is a simple command that runs something */
    bool is_checked;
    const char *harmless; /* statuses */
};

/* Set the first two members, and zero the rest. */
struct shell_checks {
    enum on_failure on_failure;
    bool uses_job_ids;
    struct excerpt previous;  /* the pipeline whose status $? is */
    ARRAY(struct edit) edits; /* in the order of the text, and made at the end */
    ARRAY(struct shell_function) functions;
    ARRAY(struct shell_function_call) calls;
};

void checks_add(struct shell_checks *checks, const struct shell_command *command,
                bool in_background);
/* The script tests this part's status itself, so it may fail, with the functions that it calls. */
void checks_leave_to_script(struct shell_checks *checks, struct excerpt span);
/* The same for the previous pipeline, if this test has $?. */
void checks_note_test(struct shell_checks *checks, struct excerpt test);
void checks_note_function(struct shell_checks *checks, struct excerpt name, struct excerpt body);
/* Decides on the check of a simple command with these first arguments. */
void checks_classify(struct shell_checks *checks, struct shell_command *command,
                     struct excerpt first, struct excerpt second);
/* `job` reaches up to its &, and `last` is its last pipeline. */
void checks_add_to_job(struct shell_checks *checks, struct excerpt job,
                       const struct shell_command *last);
/* A change that no later part of the script takes back. */
void checks_replace(struct shell_checks *checks, const char *at, size_t length, const char *text);

/* The caller frees the result. */
char *checks_apply(const struct shell_checks *checks, const char *script);
void checks_free(struct shell_checks *checks);
