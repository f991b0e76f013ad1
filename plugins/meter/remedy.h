#ifndef METER_REMEDY_H
#define METER_REMEDY_H

/* metrihost_fail for a lack of permission: adds how to record as root instead. */
int remedy_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
