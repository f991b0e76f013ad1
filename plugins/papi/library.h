/* libpapi itself. Failures leave their cause with metrihost_fail. */
#pragma once

#include <papi.h>

/* PAPI's perf_event component. */
enum { CPU_COMPONENT = 0 };

/* Makes PAPI ready for the calling thread, also after a fork. For one thread at a time. */
int library_enter(void);
