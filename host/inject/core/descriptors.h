/* Keeps the files that plugins open from taking numbers that the program needs. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Fills the free low numbers, which a program may count on. Pass the result on. */
uint32_t descriptors_hold_low(void);
void descriptors_release(uint32_t held);

/* Many plugins never close a thread's descriptors. The last quarter is left to the program. */
bool descriptors_are_short(void);
