/* What is known of the code that was sampled. It defines modules and functions in the journal. */
#pragma once

#include "common/channel.h"
#include "record/stacks/symbols_process.h"

struct code_module;

/* One address. */
struct code_site {
    uint32_t function;
    uint32_t line;
    const char *file; /* "" if it is the function's */
    enum rule_kind rule;
    uint32_t step_count;
    const struct rule_step *steps;
};

/* Set the first three, and zero the rest. */
struct code_table {
    struct channel *channel;
    struct symbols_process *symbols;
    enum lines_effort leaf_lines; /* for the address that a sample fell on */
    struct module_path *paths;
    struct known_site *sites;
    struct known_function *functions;
    struct texts *texts;
    uint32_t path_count;
    uint32_t function_count;
    unsigned warning_count;
};

/* The module that is mapped there. The table owns it. */
struct code_module *code_module_of(struct code_table *table, const struct code_origin *origin,
                                   const char *path);
/* A process's run-time code is a module of its own. This takes the last names from its perf map. */
void code_module_end_jit(struct code_table *table, struct code_module *module);

/* `module` is NULL for an address in no mapping. The result holds until code_table_forget_sites. */
const struct code_site *code_site_at(struct code_table *table, struct code_module *module,
                                     uint64_t offset, bool is_leaf);

size_t code_table_site_count(const struct code_table *table);
void code_table_forget_sites(struct code_table *table);
void code_table_free(struct code_table *table);
