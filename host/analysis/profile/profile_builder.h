/* A profile in the making: what its steps share. */
#pragma once

#include "analysis/profile/intervals.h"
#include "analysis/summary_builder.h"
#include "base/hash.h"

/* What a stack's innermost frames have to do with an OpenMP runtime. */
enum runtime_state {
    RUNTIME_OUTSIDE,
    RUNTIME_WORKING, /* it hands out iterations or tasks, or takes a lock */
    RUNTIME_WAITING,
    RUNTIME_YIELDING, /* it waits in the C library or the kernel */
};

/* What a stack tells of waiting. */
struct stack_meaning {
    const char *mpi_call; /* NULL outside MPI */
    bool in_team;         /* any frame is an OpenMP runtime's */
    enum runtime_state runtime;
};

struct tree_function {
    struct profile_function public;
    struct {
        const char *name, *module;
    } key;
    struct stack_meaning meaning; /* of this frame alone */
    size_t open;                  /* how often it is on the stack of the node in hand */
    UT_hash_handle hh;
};

struct tree_node {
    struct profile_node public;
    struct tree_key {
        struct tree_node *parent;
        struct tree_function *function;
        const char *file;
        uint64_t line;
    } key;
    struct stack_meaning meaning;
    struct tree_node *last_child, *earlier_sibling;
    bool is_outermost; /* of its function */
    UT_hash_handle hh;
};

struct nested_call {
    uint64_t begin, end;
    const struct call_node *node;
    size_t outer; /* the index of the call around it; 0 if there is none */
};

/* When one thread was in the region that was asked for; for a breakdown, in any region. */
struct region_ranges {
    const struct region_thread *thread;
    ARRAY(struct nested_call) calls; /* as they ended */
    ARRAY(size_t) outermost;         /* among those so far */
};

struct charged_counter {
    struct intervals intervals;
    size_t column; /* in profile.counters, unless it is energy */
};

enum { TEAM_BINS = 256 };

struct team_bin {
    uint32_t samples, computing; /* the latter, inside a parallel region and not waiting */
};

struct profiled_thread {
    const struct trace_sampled_thread *thread;
    int64_t rank;
    bool is_chosen;                           /* by its pid and rank */
    ARRAY(struct charged_counter *) counters; /* that count it */
    ARRAY(const struct region_ranges *) regions;
    bool knows_regions;
    uint64_t unweighed_ns, uncounted_ns; /* of the samples that each pass has left out */
    uint64_t samples, barrier_samples;
    double seconds;
    struct profile_shares mpi_calls;
    struct team_bin *bins; /* NULL unless it was seen in an OpenMP runtime */
    size_t activity;       /* its place in breakdown.threads, plus 1 */
};

struct profile_builder {
    struct summary_builder *summary;
    struct profile *profile;
    uint64_t period_ns;      /* 0 if unknown */
    bool has_charged_energy; /* the chosen rank may lie on a node that measures none */

    struct tree_function *functions; /* a hash table, as is the next */
    struct tree_node *nodes;
    struct tree_node top;                    /* the parent of the roots */
    struct tree_function **function_of;      /* by trace_function.index */
    struct tree_node **node_of[2];           /* by is_cut, then trace_context.index */
    ARRAY(struct profiled_thread *) threads; /* by trace_sampled_thread.index; some are NULL */
    struct breakdown_place *places[BREAKDOWN_AXES]; /* hash tables */
    uint64_t counted;                               /* samples in the breakdown */

    /* Of the host in hand, and of the run in hand. */
    ARRAY(struct charged_counter) counters;
    ARRAY(struct region_ranges) regions;
    const struct part *part;
};

/* tree.c */
void tree_start(struct profile_builder *builder);
/* Finds or adds it. */
struct tree_node *tree_node_of(struct profile_builder *builder, const struct trace_stack *stack);
/* Lists the nodes and functions in the profile, which owns them from then on. */
void tree_finish(struct profile_builder *builder);

/* shares.c. `counters` is the length of `counts`, which is allocated once it is needed. */
void cost_add(struct profile_cost *sum, const struct profile_cost *more, size_t counters);
/* Names are pooled. Each may be added many times. */
void shares_add(struct profile_shares *shares, const char *name, const struct profile_cost *cost);
/* Joins those of one name, and sorts them. */
void shares_finish(struct profile_shares *shares);

/* charging.c */
void charging_choose(struct profile_builder *builder);
/* Reads the counters of the runs on one host. */
int charging_read(struct profile_builder *builder, const struct part_list *host);
void charging_add_thread(struct profile_builder *builder, struct profiled_thread *thread);
void charging_weigh(const struct profiled_thread *thread, const struct trace_stack *stack);
void charging_settle(struct profile_builder *builder);
void charging_charge(struct profile_builder *builder, const struct profiled_thread *thread,
                     const struct trace_stack *stack, struct profile_cost *cost);
void charging_drop(struct profile_builder *builder);

/* region_ranges.c: for the run in hand. */
int region_ranges_read(struct profile_builder *builder);
void region_ranges_add_thread(const struct profile_builder *builder,
                              struct profiled_thread *thread);
bool region_ranges_hold(const struct profiled_thread *thread, uint64_t time);
/* NULL outside all regions. */
const struct call_node *region_ranges_innermost(const struct region_ranges *region, uint64_t time);
void region_ranges_drop(struct profile_builder *builder);

/* breakdown.c. `cost` is that of one sample. */
void breakdown_count(struct profile_builder *builder, struct profiled_thread *thread,
                     const struct tree_node *node, uint64_t time, const struct profile_cost *cost);
void breakdown_finish(struct profile_builder *builder);

/* waiting.c */
struct stack_meaning waiting_of_function(struct summary_builder *summary,
                                         const struct profile_function *function);
struct stack_meaning waiting_of_call(struct stack_meaning callers, struct stack_meaning callee);
void waiting_count(const struct profile_builder *builder, struct profiled_thread *thread,
                   const struct stack_meaning *meaning, uint64_t time, double seconds);
void waiting_finish(struct profile_builder *builder);
