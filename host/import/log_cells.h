/* The times and numbers of a meter's log, as meters and spreadsheets write them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

enum date_order { ORDER_UNKNOWN, ORDER_DAY_FIRST, ORDER_MONTH_FIRST };

struct log_time {
    struct tm civil; /* with ORDER_UNKNOWN, the day is taken to come first */
    int64_t fraction_ns;
    int zone_seconds; /* east of UTC */
    bool has_date, has_clock, has_zone;
    enum date_order shows; /* the only order in which its date can be read, if any */
    bool is_ambiguous;     /* it can be read in both, as two dates */
};

/* A date, a time of day, both, or Unix time in s, ms, us or ns. False if it is none. */
bool log_time_parse(const char *text, enum date_order order, struct log_time *time);
/* A spreadsheet's time: days since 1899-12-30. False unless that is from 2001 to 2099. */
bool log_time_from_days(double days, struct log_time *time);
/* "Z", "UTC", "+01:00", "GMT-5" or "CET". */
bool log_zone_parse(const char *text, int *seconds);

/* Zeroed, it has seen no time. */
struct log_clock {
    struct tm minute;      /* the last that it converted */
    time_t earlier, later; /* they differ in the hour that summer time repeats */
    int64_t previous_ns;
};

/* Nanoseconds since 1970. A time with no zone is in that of TZ. */
int64_t log_clock_ns(struct log_clock *clock, const struct log_time *time);

struct log_number {
    double value;
    const char *unit;  /* the rest of the text */
    char shows;        /* the only decimal mark with which it can be read, or 0 */
    bool is_ambiguous; /* as 1,234 is */
};

/* `mark` is the decimal mark for a number that is ambiguous. False if it is no number. */
bool log_number_parse(const char *text, char mark, struct log_number *number);
