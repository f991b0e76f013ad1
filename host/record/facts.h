/* The facts of docs/format.md that are known before a run. */
#pragma once

#include "record/session.h"

void facts_record_request(struct session *session);
void facts_record_machine(struct session *session);
