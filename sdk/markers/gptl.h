/* The calls of GPTL that the adapter takes. Each gives 0 on success. */
#pragma once

#include "markers.h"

EXPORTED int GPTLstart(const char *name);
EXPORTED int GPTLstop(const char *name);
EXPORTED int GPTLstart_handle(const char *name, int *handle);
EXPORTED int GPTLstop_handle(const char *name, int *handle);
EXPORTED int GPTLstartstop_val(const char *name, double seconds);
EXPORTED int GPTLdisable(void);
EXPORTED int GPTLenable(void);
