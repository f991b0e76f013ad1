/* Babeltrace's CTF writer, sink.ctf.fs, made to take messages as they come instead of pulling. */
#pragma once

#include <babeltrace2/babeltrace.h>
#include <stdbool.h>

struct sink;

/* `folder` is empty. Sets `sink` even if it fails. */
int sink_open(const char *folder, struct sink **sink);

/* What a trace's classes and its messages are created from. */
bt_self_component *sink_source(const struct sink *sink);
bt_self_message_iterator *sink_iterator(const struct sink *sink);

/* Takes the reference. The message is written later, so a failure may be of an earlier one. */
int sink_put(struct sink *sink, const bt_message *message);

/* Writes the messages that wait. */
int sink_drain(struct sink *sink);

/* Writes the metadata, once all is drained and the trace is released. */
int sink_finish(struct sink *sink);
/* A writer that has failed frees things twice: then release nothing that came from it. */
bool sink_is_broken(const struct sink *sink);
void sink_free(struct sink *sink);
