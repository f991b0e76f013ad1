/* FNV-1a. It tells contents apart, and is no defence against forgery. Campaigns store it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define CHECKSUM_OF_NOTHING UINT64_C(0xCBF29CE484222325)

uint64_t checksum_add(uint64_t sum, const char *bytes, size_t size);
uint64_t checksum_of_text(const char *text);
