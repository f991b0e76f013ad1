/* Babeltrace's CTF writer, sink.ctf.fs, made to take messages as they come instead of pulling. */
#pragma once

#include <babeltrace2/babeltrace.h>
#include <stdbool.h>

enum { SINK_BATCH = 60 };

struct sink {
    /* What a trace's classes and its messages are created from. */
    bt_self_component *source;
    bt_self_message_iterator *iterator;
    /* A writer that has failed frees things twice: then release nothing that came from it. */
    bool broken;

    const char *folder;
    char *inner; /* the writer insists on making its folder itself */
    char *metadata_path;
    int metadata; /* in memory */
    bt_graph *graph;
    const bt_message *queue[SINK_BATCH];
    size_t queued, taken;
};

/* `folder` is empty. Free `sink` even if this fails. */
int sink_open(struct sink *sink, const char *folder);

/* Takes the reference. The message is written later, so a failure may be of an earlier one. */
int sink_put(struct sink *sink, const bt_message *message);

/* Writes the messages that wait. */
int sink_drain(struct sink *sink);

/* Writes the metadata, once all is drained and the trace is released. */
int sink_finish(struct sink *sink);
void sink_free(struct sink *sink);
