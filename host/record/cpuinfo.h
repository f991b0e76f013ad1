/* Which CPU this machine has, by the first one in /proc/cpuinfo. */
#pragma once

#include "base/text.h"

/* Such as "AMD EPYC 9654", or NULL. The caller frees it. */
char *cpuinfo_name(void);

/* CPUs of one family encode their events alike. Its name, such as "zen4", or NULL if unknown. */
const char *cpuinfo_family(void);
/* Whether `name` is that of the family, or that of its vendor: intel, amd or arm. */
bool cpuinfo_family_is(const char *family, const char *name);
/* Adds all such names. */
void cpuinfo_list_families(struct strings *names);
