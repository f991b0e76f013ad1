/* The source that runs one foreign plugin in a worker process, and survives whatever it does. */
#pragma once

#include "record/session.h"

/*
 * A plugin that refuses stops the run; one that crashes or hangs costs only its own metrics. One
 * that measures its caller is put on session->inside instead.
 */
int worker_prepare(struct session *session, const struct plugin_request *request);
