/* Turns the marks of shell scripts into callers, as if each shell had used the region library. */
#pragma once

#include "trace/convert/recording.h"

int marks_add_callers(struct recording *recording);
