#include "import/log_cells.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "common/macros.h"

#define DIGITS "0123456789"

/* Nanoseconds in 63 bits end in 2262. */
enum { FIRST_YEAR = 1971, LAST_YEAR = 2200, TM_YEAR_BASE = 1900 };

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* Returns how many digits it took. */
static int take_digits(const char **at, int most, int *number)
{
    int count = 0;
    for (*number = 0; count < most && is_digit(**at); count++)
        *number = *number * 10 + *(*at)++ - '0';
    return count;
}

static int64_t take_fraction(const char **at)
{
    int64_t ns = 0;
    if ((**at != '.' && **at != ',') || !is_digit((*at)[1]))
        return 0;
    ++*at;
    for (int64_t worth = NS_PER_S / 10; is_digit(**at); worth /= 10)
        ns += worth * (*(*at)++ - '0');
    return ns;
}

static void set_unix_time(struct log_time *time, int64_t ns)
{
    time_t seconds = ns / (int64_t)NS_PER_S;
    gmtime_r(&seconds, &time->civil);
    time->fraction_ns = ns % (int64_t)NS_PER_S;
    time->has_date = time->has_clock = true;
}

/* Ten digits are seconds from 2001 on, and each three more are the next smaller unit. */
static bool parse_unix_time(const char *text, struct log_time *time)
{
    size_t digits = strspn(text, DIGITS);
    if (digits < 10 || digits > 19 || digits % 3 != 1 || *text < '1' || *text > '3')
        return false;
    int64_t unit_ns = 1;
    for (size_t i = digits; i < 19; i++)
        unit_ns *= 10;
    const char *at = text + digits;
    int64_t fraction_ns = take_fraction(&at) * unit_ns / (int64_t)NS_PER_S;
    set_unix_time(time, strtoll(text, NULL, 10) * unit_ns + fraction_ns);
    time->has_zone = true;
    return !*at;
}

bool log_time_from_days(double days, struct log_time *time)
{
    const double DAYS_AT_1970 = 25569, DAYS_AT_2001 = 36892, DAYS_AT_2100 = 73051;
    *time = (struct log_time){0};
    if (!(days > DAYS_AT_2001 && days < DAYS_AT_2100))
        return false;
    set_unix_time(time, llround((days - DAYS_AT_1970) * 86400e3) * (int64_t)NS_PER_MS);
    return true;
}

bool log_zone_parse(const char *text, int *seconds)
{
    /* Those that mean one thing: CST and IST do not. */
    static const struct {
        const char *name;
        int hours;
    } ZONES[] = {{"Z", 0},    {"UTC", 0},  {"GMT", 0},  {"CET", 1},  {"CEST", 2}, {"EET", 2},
                 {"EEST", 3}, {"JST", 9},  {"EST", -5}, {"EDT", -4}, {"CDT", -5}, {"MST", -7},
                 {"MDT", -6}, {"PST", -8}, {"PDT", -7}, {"", 0}};
    size_t length = strcspn(text, "+- "), i = 0;
    while (i < COUNT_OF(ZONES) &&
           (strlen(ZONES[i].name) != length || strncasecmp(ZONES[i].name, text, length) != 0))
        i++;
    if (i == COUNT_OF(ZONES) || !*text)
        return false;
    *seconds = ZONES[i].hours * 3600;
    const char *at = text + length + strspn(text + length, " ");
    if (!*at)
        return true;
    char sign = *at++;
    int hours, minutes;
    if ((sign != '+' && sign != '-') || !take_digits(&at, 2, &hours))
        return false;
    at += *at == ':';
    take_digits(&at, 2, &minutes);
    *seconds = (sign == '-' ? -60 : 60) * (hours * 60 + minutes);
    return !*at && hours <= 14 && minutes < 60;
}

static bool take_clock(const char **at, struct log_time *time)
{
    struct tm *civil = &time->civil;
    take_digits(at, 2, &civil->tm_hour);
    ++*at;
    if (take_digits(at, 2, &civil->tm_min) != 2)
        return false;
    if (**at == ':') {
        ++*at;
        if (take_digits(at, 2, &civil->tm_sec) != 2)
            return false;
        time->fraction_ns = take_fraction(at);
    }
    const char *half = *at + strspn(*at, " ");
    if (strncasecmp(half, "AM", 2) == 0 || strncasecmp(half, "PM", 2) == 0) {
        civil->tm_hour = civil->tm_hour % 12 + (tolower(*half) == 'p' ? 12 : 0);
        *at = half + 2;
    }
    time->has_clock = true;
    return civil->tm_hour < 24 && civil->tm_min < 60 && civil->tm_sec <= 60;
}

/* A date's parts, in the order in which they are written. */
struct date_parts {
    int numbers[3], count;
    int month; /* from 1, if it is named */
    bool begins_with_year, has_dots;
};

static bool take_word(const char **at, struct date_parts *parts, struct log_time *time)
{
    char word[16] = "";
    size_t length = 0;
    while (isalpha((unsigned char)(*at)[length]) && length + 1 < sizeof word)
        length++;
    memcpy(word, *at, length);
    *at += length;
    struct tm named = {0};
    const char *end;
    if (!length || strcmp(word, "T") == 0)
        return length;
    if ((end = strptime(word, "%b", &named)) && !*end)
        return (parts->month = named.tm_mon + 1);
    if ((end = strptime(word, "%a", &named)) && !*end)
        return true;
    return time->has_zone = log_zone_parse(word, &time->zone_seconds);
}

static bool take_date_number(const char **at, struct date_parts *parts)
{
    if (parts->count == 0 && strspn(*at, DIGITS) == 8) {
        for (; parts->count < 3; parts->count++)
            take_digits(at, parts->count ? 2 : 4, &parts->numbers[parts->count]);
        return parts->begins_with_year = true;
    }
    if (parts->count == 3)
        return false;
    int digits = take_digits(at, 4, &parts->numbers[parts->count]);
    parts->begins_with_year |= digits == 4 && parts->count == 0;
    parts->has_dots |= **at == '.';
    parts->count++;
    return digits != 3 && !is_digit(**at);
}

static bool settle_date(const struct date_parts *parts, enum date_order order,
                        struct log_time *time)
{
    static const int MONTH_DAYS[] = {31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    const int *n = parts->numbers;
    if (parts->count != (parts->month ? 2 : 3))
        return false;
    int year = n[parts->begins_with_year ? 0 : parts->count - 1];
    int day = n[parts->begins_with_year ? parts->count - 1 : 0];
    int month = parts->month ? parts->month : n[1];
    if (!parts->month && !parts->begins_with_year) {
        if (day > 12 || month > 12)
            time->shows = day > 12 ? ORDER_DAY_FIRST : ORDER_MONTH_FIRST;
        time->is_ambiguous = !time->shows && !parts->has_dots && day != month;
        if ((order ? order : time->shows) == ORDER_MONTH_FIRST) {
            day = n[1];
            month = n[0];
        }
    }
    year += year < 100 ? 2000 : 0;
    time->civil.tm_year = year - TM_YEAR_BASE;
    time->civil.tm_mon = month - 1;
    time->civil.tm_mday = day;
    time->has_date = true;
    return year >= FIRST_YEAR && year <= LAST_YEAR && month >= 1 && month <= 12 && day >= 1 &&
           day <= MONTH_DAYS[month - 1];
}

bool log_time_parse(const char *text, enum date_order order, struct log_time *time)
{
    *time = (struct log_time){0};
    if (strspn(text, DIGITS) > 8)
        return parse_unix_time(text, time);
    struct date_parts parts = {0};
    for (const char *at = text; *at;) {
        bool is_sound = true;
        if (time->has_clock && log_zone_parse(at, &time->zone_seconds)) {
            time->has_zone = true;
            break;
        }
        if (strchr(" -/.,_", *at))
            at++;
        else if (!is_digit(*at))
            is_sound = take_word(&at, &parts, time);
        else if (at[1] == ':' || (is_digit(at[1]) && at[2] == ':'))
            is_sound = !time->has_clock && take_clock(&at, time);
        else
            is_sound = take_date_number(&at, &parts);
        if (!is_sound)
            return false;
    }
    return parts.count || parts.month ? settle_date(&parts, order, time) : time->has_clock;
}

static bool is_same_minute(const struct tm *a, const struct tm *b)
{
    return a->tm_min == b->tm_min && a->tm_hour == b->tm_hour && a->tm_mday == b->tm_mday &&
           a->tm_mon == b->tm_mon && a->tm_year == b->tm_year;
}

/* mktime moves a time that does not exist with this tm_isdst. */
static time_t local_minute(struct tm minute, int is_summer, time_t otherwise)
{
    struct tm moved = minute;
    moved.tm_isdst = is_summer;
    time_t seconds = mktime(&moved);
    return is_same_minute(&moved, &minute) ? seconds : otherwise;
}

int64_t log_clock_ns(struct log_clock *clock, const struct log_time *time)
{
    struct tm minute = time->civil;
    minute.tm_sec = 0;
    int64_t within_ns = time->civil.tm_sec * (int64_t)NS_PER_S + time->fraction_ns;
    if (time->has_zone)
        return (timegm(&minute) - time->zone_seconds) * (int64_t)NS_PER_S + within_ns;
    if (!is_same_minute(&minute, &clock->minute)) {
        clock->minute = minute;
        minute.tm_isdst = -1;
        time_t usual = mktime(&minute);
        clock->earlier = local_minute(clock->minute, minute.tm_isdst ? minute.tm_isdst : 1, usual);
        clock->later = local_minute(clock->minute, 0, usual);
    }
    /* In the repeated hour, the reading is the one nearer to the row before. */
    int64_t earlier_ns = clock->earlier * (int64_t)NS_PER_S + within_ns;
    int64_t later_ns = clock->later * (int64_t)NS_PER_S + within_ns;
    bool is_later = llabs(later_ns - clock->previous_ns) < llabs(earlier_ns - clock->previous_ns);
    return clock->previous_ns = is_later ? later_ns : earlier_ns;
}

static size_t number_length(const char *text)
{
    size_t length = 0;
    while (is_digit(text[length]) || text[length] == '.' || text[length] == ',' ||
           (length && (text[length] == ' ' || text[length] == '\'') && is_digit(text[length + 1])))
        length++;
    return length;
}

/* Of the last '.' or ',': whether it is the decimal mark. */
static bool is_decimal_mark(const char *digits, size_t length, const char *last, char mark,
                            struct log_number *number)
{
    size_t before = (size_t)(last - digits);
    if (memchr(digits, *last, before))
        return false;
    number->is_ambiguous = strspn(digits, DIGITS) == before && before >= 1 && before <= 3 &&
                           *digits != '0' && length == before + 4 && tolower(digits[length]) != 'e';
    return !number->is_ambiguous || *last == mark;
}

bool log_number_parse(const char *text, char mark, struct log_number *number)
{
    *number = (struct log_number){0};
    const char *digits = text + (*text == '-' || *text == '+'), *last = NULL;
    size_t length = number_length(digits);
    char plain[64], *to = plain;
    if (length >= sizeof plain - 8 || !is_digit(digits[*digits == '.' || *digits == ',']))
        return false;
    for (const char *at = digits; at < digits + length; at++)
        if (*at == '.' || *at == ',')
            last = at;
    bool has_mark = last && is_decimal_mark(digits, length, last, mark, number);
    if (last && !number->is_ambiguous)
        number->shows = (*last == '.') == has_mark ? '.' : ',';
    for (const char *at = digits; at < digits + length; at++) {
        if (is_digit(*at))
            *to++ = *at;
        else if (has_mark && at == last)
            *to++ = '.';
        else if (strspn(at + 1, DIGITS) != 3)
            return false; /* no group of thousands */
    }
    const char *end = digits + length;
    size_t sign = tolower(*end) == 'e' ? 1 + (end[1] == '-' || end[1] == '+') : 0;
    size_t exponent = sign ? strspn(end + sign, DIGITS) : 0;
    if (exponent >= 1 && exponent <= 3) {
        to = mempcpy(to, end, sign + exponent);
        end += sign + exponent;
    }
    *to = '\0';
    number->value = (*text == '-' ? -1 : 1) * strtod(plain, NULL);
    number->unit = end + strspn(end, " ");
    return !strpbrk(number->unit, DIGITS);
}
