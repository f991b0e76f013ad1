/* Babeltrace's CTF writer, sink.ctf.fs, made to take messages as they come instead of pulling. */
#pragma once

#include <babeltrace2/babeltrace.h>

enum { SINK_BATCH = 60 };

struct sink {
    /* What a trace's classes and its messages are created from. */
    bt_self_component *source;
    bt_self_message_iterator *iterator;

    const char *folder;
    char *inner; /* the writer insists on making its folder itself */
    char *metadata_path;
    int metadata;    /* in memory */
    bt_graph *graph; /* NULL after sink_finish */
    const bt_message *queue[SINK_BATCH];
    size_t queued, taken;
};

/* `folder` is empty. */
int sink_open(struct sink *sink, const char *folder);

/* Takes the reference. The message is written later, so a failure may be of an earlier one. */
int sink_put(struct sink *sink, const bt_message *message);

/* Writes the messages that wait. */
int sink_drain(struct sink *sink);

/* Writes the metadata, once all is drained and the trace is released. */
int sink_finish(struct sink *sink);
/* Only after sink_finish, whatever that returned. */
void sink_free(struct sink *sink);
