/* The one rule by which a location's Enter and Leave records become nested calls. */
#pragma once

#include "trace/read/reader.h"

/* Set `trace` and `visitor`; it can then serve one location after another. */
struct pairing {
    struct trace *trace;
    const struct trace_visitor *visitor;
    const struct trace_region **open; /* outermost first */
    size_t depth, room;
};

/* These pass balanced boundaries on to the visitor, and return what that does. */
int pairing_enter(struct pairing *pairing, const struct trace_boundary *enter);
/* It ends the calls inside its own as well. One that has no Enter is passed over. */
int pairing_leave(struct pairing *pairing, const struct trace_boundary *leave);
/* Ends the calls that are open at `time`, that of the location's last record. */
int pairing_end(struct pairing *pairing, const struct trace_location *location, uint64_t time);

void pairing_free(struct pairing *pairing);
