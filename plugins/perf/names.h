/* From what the user typed to events. Reads sysfs, but opens no counter. */
#pragma once

#include "event.h"

/* Appends the events of a name, a wildcard or a {group}: all of them, or none. */
enum lookup names_parse(struct events *events, const char *token);
