/* What the kernel accounts for, in one layout, whichever file or call it came from. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/resource.h>

/* Times are nanoseconds and sizes bytes. */
enum quantity {
    CPU_TIME,
    USER_TIME,
    SYSTEM_TIME,
    FAULTS,
    MINOR_FAULTS,
    MAJOR_FAULTS,
    SWITCHES,
    VOLUNTARY_SWITCHES,
    INVOLUNTARY_SWITCHES,
    DISK_READ,
    DISK_WRITTEN,
    BYTES_READ,
    BYTES_WRITTEN,
    READ_CALLS,
    WRITE_CALLS,
    /* Those above are running counts, and those below are levels. */
    RESIDENT,
    PEAK_RESIDENT,
    THREADS,
    PROCESSES,
    QUANTITY_COUNT,
    FIRST_LEVEL = RESIDENT,
};

typedef uint32_t quantity_set;

#define ONLY(quantity) ((quantity_set)1 << (quantity))
#define SPAN(first, last) (ONLY((last) + 1) - ONLY(first))

enum {
    ALL_COUNTS = SPAN(CPU_TIME, WRITE_CALLS),
    ALL_LEVELS = SPAN(RESIDENT, PROCESSES),
    SWITCH_COUNTS = SPAN(SWITCHES, INVOLUNTARY_SWITCHES),
    IO_COUNTS = SPAN(DISK_READ, WRITE_CALLS),
    RUSAGE_COUNTS = SPAN(CPU_TIME, DISK_WRITTEN),
    MEMORY_LEVELS = SPAN(RESIDENT, PEAK_RESIDENT),
};

enum { KIB = 1024, RUSAGE_BLOCK = 512 };

struct usage {
    quantity_set known;
    uint64_t of[QUANTITY_COUNT];
};

void usage_set(struct usage *usage, enum quantity quantity, uint64_t value);
void usage_add(struct usage *usage, enum quantity quantity, uint64_t value);
void usage_raise(struct usage *usage, enum quantity quantity, uint64_t value);
void usage_add_counts(struct usage *sum, const struct usage *part);
/* Never below 0. */
uint64_t usage_growth(const struct usage *now, const struct usage *first, enum quantity quantity);

/*
 * /proc rounds each live process's user and system time down to 10 ms. This scales both up to the
 * CPU time, as the kernel itself gets them from its counts of ticks.
 */
void usage_scale_times(struct usage *usage);

void usage_add_rusage(struct usage *usage, const struct rusage *rusage);
/* These take the text of /proc/PID/io or /proc/PID/status, and set what it holds. */
void usage_parse_io(struct usage *usage, const char *io);
bool usage_parse_memory(struct usage *usage, const char *status);

/* For the clock ticks in which /proc gives times. */
uint64_t usage_ticks_to_ns(uint64_t ticks);
