/* The input is NAME:UNIT[@FIELD], and then a meter's lines. Its joules must be numbers, in time
 * order. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "../../plugins/meter/line.h"
#include "../../plugins/meter/track.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void put(void *context, enum track_output output, uint64_t time, double value)
{
    struct track_point *latest = context;
    if (output != TRACK_JOULES)
        return;
    if (time < latest->time || isnan(value))
        abort();
    *latest = (struct track_point){time, value};
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char text[4096] = "";
    memcpy(text, data, size < sizeof text ? size : sizeof text - 1);
    char *rest = text, *line = strsep(&rest, "\n");
    struct meter_spec spec;
    if (meter_spec_parse(&spec, line, strlen(line)))
        return 0;
    struct line_reader reader = {.spec = &spec};
    struct meter_track track = {
        .unit = spec.unit, .begin = 20, .end = 90, .put = put, .context = &(struct track_point){0}};
    double reading;
    while ((line = strsep(&rest, "\n"))) {
        line_clean(line);
        if (line_read(&reader, line, &reading))
            track_add(&track, (uint64_t)(line - text), reading);
    }
    track_finish(&track, NULL, &(struct track_marks){0});
    return 0;
}
