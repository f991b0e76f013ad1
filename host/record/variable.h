#pragma once

/* The name of the variable with a plugin's tokens: SCOREP_METRIC_NAME. The caller frees it. */
char *plugin_variable(const char *name);
