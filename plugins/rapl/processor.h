/* Ask only when it matters: on older kernels, opening /proc/cpuinfo takes 10 ms. */
#ifndef RAPL_PROCESSOR_H
#define RAPL_PROCESSOR_H

#include <stdbool.h>

/* Hygon's CPUs count as AMD's. */
enum vendor { VENDOR_UNKNOWN, VENDOR_INTEL, VENDOR_AMD };

enum vendor processor_vendor(void);
/* Or Emerald Rapids, which has the same units. */
bool processor_is_sapphire_rapids(void);

#endif
