/* The one clock of a run: CLOCK_MONOTONIC, in nanoseconds. Safe inside the target. */
#pragma once

#include <stdint.h>
#include <time.h>

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S UINT64_C(1000000000)

uint64_t clock_now(void);
/* As of the kernel's last tick. It needs no time-stamp counter, which a program may forbid. */
uint64_t clock_coarse_now(void);
uint64_t clock_read(clockid_t clock);
struct timespec clock_timespec(uint64_t ns);
