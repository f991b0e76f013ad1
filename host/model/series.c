#include "model/series.h"

#include <string.h>

#include "base/json_writer.h"
#include "base/stored_json.h"

static const char *const energy_names[] = {
    [ENERGY_IN_TOTAL] = "in_total", [ENERGY_APART] = "apart", [ENERGY_TOTAL] = "total"};

void series_note_encode(struct json_writer *json, const struct series_note *note)
{
    json_write_text(json, "metric", note->metric);
    json_write_text(json, "source", note->source);
    json_write_text(json, "scope", scope_name(note->scope));
    if (note->scope == SCOPE_PROCESS)
        json_write_integer(json, "pid", note->pid);
    quality_encode(json, &note->quality);
    if (note->is_peak)
        json_write_bool(json, "peak", true);
    if (note->energy != ENERGY_NONE)
        json_write_text(json, "energy", energy_names[note->energy]);
}

char *series_note_text(const struct series_note *note)
{
    char *text;
    struct json_writer json = {.stream = xopen_memstream(&text, NULL)};
    json_begin_object(&json, NULL);
    series_note_encode(&json, note);
    json_end_object(&json);
    fclose(json.stream);
    return text;
}

bool series_note_decode(struct json_object *object, struct series_note *note)
{
    *note = (struct series_note){
        .metric = stored_json_text(object, "metric"),
        .source = stored_json_text(object, "source"),
        .pid = (int64_t)stored_json_count(object, "pid"),
        .quality = quality_decode(object),
        .is_peak = stored_json_count(object, "peak"),
    };
    const char *energy = stored_json_text(object, "energy");
    for (enum energy_role role = ENERGY_IN_TOTAL; energy && role <= ENERGY_TOTAL; role++)
        if (strcmp(energy, energy_names[role]) == 0)
            note->energy = role;
    return note->metric && scope_from_name(stored_json_text(object, "scope"), &note->scope);
}
