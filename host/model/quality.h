/* Why a figure is less than exact. */
#pragma once

#include "base/text.h"
#include <math.h>
#include <metrihost/extension.h>
#include <stdint.h>

struct json_object;
struct json_writer;

/* Each mark is its reason, or NULL if it does not apply. The texts belong to someone else. */
struct quality {
    const char *estimate, *partial, *invalid;
    double coverage; /* 0 to 1; NaN if unknown or whole */
    uint64_t missed; /* readings */
};

#define QUALITY_EXACT ((struct quality){.coverage = NAN})

/* The first reason for a kind of mark holds. */
void quality_mark(struct quality *quality, enum metrihost_mark mark, const char *reason);
/* Keeps the reasons of `quality`, and takes those that it lacks from `more`. */
void quality_add(struct quality *quality, const struct quality *more);
/* Replaces the reasons with copies that belong to `texts`. */
void quality_keep_reasons(struct texts **texts, struct quality *quality);

/* As members of the open object, leaving out those that do not apply. */
void quality_encode(struct json_writer *json, const struct quality *quality);
/* The texts live as long as `object`. */
struct quality quality_decode(struct json_object *object);
