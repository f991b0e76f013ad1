#include "model/quality.h"

#include "base/json_writer.h"
#include "base/stored_json.h"

void quality_mark(struct quality *quality, enum metrihost_mark mark, const char *reason)
{
    const char **reasons[] = {
        [METRIHOST_MARK_ESTIMATE] = &quality->estimate,
        [METRIHOST_MARK_PARTIAL] = &quality->partial,
        [METRIHOST_MARK_INVALID] = &quality->invalid,
    };
    if (!*reasons[mark])
        *reasons[mark] = reason;
}

void quality_add(struct quality *quality, const struct quality *more)
{
    quality_mark(quality, METRIHOST_MARK_ESTIMATE, more->estimate);
    quality_mark(quality, METRIHOST_MARK_PARTIAL, more->partial);
    quality_mark(quality, METRIHOST_MARK_INVALID, more->invalid);
    quality->coverage = fmin(quality->coverage, more->coverage);
    quality->missed += more->missed;
}

void quality_keep_reasons(struct texts **texts, struct quality *quality)
{
    quality->estimate = texts_keep(texts, quality->estimate);
    quality->partial = texts_keep(texts, quality->partial);
    quality->invalid = texts_keep(texts, quality->invalid);
}

void quality_encode(struct json_writer *json, const struct quality *quality)
{
    if (quality->missed)
        json_write_integer(json, "missed", quality->missed);
    json_write_if_set(json, "estimate", quality->estimate);
    json_write_if_set(json, "partial", quality->partial);
    json_write_if_set(json, "invalid", quality->invalid);
    if (!isnan(quality->coverage))
        json_write_double(json, "coverage", quality->coverage);
}

struct quality quality_decode(struct json_object *object)
{
    return (struct quality){
        .missed = stored_json_count(object, "missed"),
        .estimate = stored_json_text(object, "estimate"),
        .partial = stored_json_text(object, "partial"),
        .invalid = stored_json_text(object, "invalid"),
        .coverage = stored_json_number(object, "coverage"),
    };
}
