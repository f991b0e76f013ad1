/* A run's place in a parallel job: one of its ranks, or the recorder of one of its nodes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "model/facts.h"

struct channel;

/* A run outside any job is no node, and has no rank. The texts belong to someone else. */
struct job_part {
    const char *job_id, *launcher; /* NULL if unknown */
    bool is_node;
    int64_t rank;           /* -1 if it is none */
    int64_t ranks;          /* of the job; 0 if unknown */
    int64_t ranks_on_node;  /* 0 if unknown; not stored */
    int64_t clock_error_ns; /* NTP's bound for its wall clock; negative if there is none */
    bool needs_node;        /* a rank whose node's recorder has metrics */
};

/* All but `needs_node`, which a rank learns later, and then stores with job_part_encode_node. */
void job_part_encode(struct channel *channel, const struct job_part *part);
void job_part_encode_node(struct channel *channel, const struct job_part *part);
struct job_part job_part_decode(const struct facts *facts);
