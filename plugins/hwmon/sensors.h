/* Each adds channels to the catalog. */
#ifndef HWMON_SENSORS_H
#define HWMON_SENSORS_H

#include <stdbool.h>

void sensors_add_chips(void);
void sensors_add_frequencies(void);

/* True for "temperature", "fan" and the like. */
bool sensors_is_kind(const char *token);

#endif
