#include "output/decimal.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* `digits` times ten to the `exponent`. */
struct decimal {
    bool negative;
    uint64_t digits;
    int exponent;
    bool rounded; /* so that zeros after the digits would pass for an exact integer */
};

enum {
    UINT64_DIGITS = 20,
    MOST_ZEROS = 12,   /* beyond these, a number is written with an exponent */
    EXACT_POWERS = 22, /* of ten, in a double */
    MOST_SHIFT = 1000,
};

static const double powers_of_ten[EXACT_POWERS + 1] = {
    1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
    1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

/* Writes backwards from `end`, and returns the start. */
static char *digits_before(char *end, uint64_t number)
{
    static const char pairs[] = "00010203040506070809101112131415161718192021222324"
                                "25262728293031323334353637383940414243444546474849"
                                "50515253545556575859606162636465666768697071727374"
                                "75767778798081828384858687888990919293949596979899";
    for (; number >= 100; number /= 100)
        memcpy(end -= 2, pairs + 2 * (number % 100), 2);
    memcpy(end -= 2, pairs + 2 * number, 2);
    return end + (number < 10);
}

char *decimal_unsigned(char *at, uint64_t number)
{
    /* A copy of fixed size needs no call. */
    char text[2 * UINT64_DIGITS];
    const char *start = digits_before(text + UINT64_DIGITS, number);
    memcpy(at, start, UINT64_DIGITS);
    return at + (text + UINT64_DIGITS - start);
}

static char *put_zeros(char *at, int count)
{
    memset(at, '0', MOST_ZEROS);
    return at + count;
}

static char *put_decimal(char *at, struct decimal number)
{
    if (number.negative)
        *at++ = '-';
    if (number.digits == 0 || number.exponent == 0)
        return decimal_unsigned(at, number.digits);
    for (; number.exponent < 0 && number.digits % 10 == 0; number.exponent++)
        number.digits /= 10;

    char text[2 * UINT64_DIGITS];
    const char *digits = digits_before(text + UINT64_DIGITS, number.digits);
    int count = (int)(text + UINT64_DIGITS - digits);
    int before_point = count + number.exponent;
    if (before_point <= 0 && before_point >= -MOST_ZEROS) {
        at = put_zeros(mempcpy(at, "0.", 2), -before_point);
        memcpy(at, digits, UINT64_DIGITS);
        return at + count;
    }
    memcpy(at, digits, UINT64_DIGITS);
    if (number.exponent > (number.rounded ? 0 : MOST_ZEROS) || before_point < 0)
        return at + count + sprintf(at + count, "e%d", number.exponent);
    if (number.exponent >= 0)
        return put_zeros(at + count, number.exponent);
    at[before_point] = '.';
    memcpy(at + before_point + 1, digits + before_point, UINT64_DIGITS);
    return at + count + 1;
}

static struct decimal through_printf(double magnitude)
{
    char text[DECIMAL_SIZE];
    int places = 14;
    do
        snprintf(text, sizeof text, "%.*e", places, magnitude);
    while (strtod(text, NULL) != magnitude && ++places <= 16);
    text[1] = text[0]; /* over the point */
    char *end;
    struct decimal number = {.digits = strtoull(text + 1, &end, 10),
                             .rounded = magnitude >= 0x1p53};
    number.exponent = (int)strtol(end + 1, NULL, 10) - places;
    for (; number.digits % 10 == 0; number.exponent++)
        number.digits /= 10;
    return number;
}

/* mantissa / 2^shift * 10^places, rounded; the product stays below 2^127. */
static uint64_t round_to_places(uint64_t mantissa, int shift, int places)
{
    int first = places / 2;
    unsigned __int128 product = (unsigned __int128)mantissa * (uint64_t)powers_of_ten[first] *
                                (uint64_t)powers_of_ten[places - first];
    return (uint64_t)(((product >> (shift - 1)) + 1) >> 1);
}

/*
 * Seventeen digits always read back. Fewer do if dividing them by their power of ten gives the
 * number: where both are exact doubles, the division rounds as a parser does.
 */
static struct decimal of_magnitude(double magnitude)
{
    if (magnitude < 0x1p53 && magnitude == (double)(int64_t)magnitude)
        return (struct decimal){.digits = (uint64_t)magnitude};
    if (magnitude < 1e-5 || magnitude > 1e14)
        return through_printf(magnitude);

    int binary;
    uint64_t mantissa = (uint64_t)(frexp(magnitude, &binary) * 0x1p53);
    int leading = (binary - 1) * 1233 >> 12; /* the first digit's power of ten, or one less */
    for (int places = 13 - leading;; places++) {
        uint64_t digits = round_to_places(mantissa, 53 - binary, places);
        if (digits >= UINT64_C(10000000000000000) ||
            (digits <= UINT64_C(1) << 53 && (double)digits / powers_of_ten[places] == magnitude))
            return (struct decimal){.digits = digits, .exponent = -places};
    }
}

static char *put_shifted(char *at, enum trace_type type, union trace_value value, int shift)
{
    struct decimal number = {.digits = value.u};
    if (type == TRACE_INT64 && value.i < 0) {
        number = (struct decimal){.negative = true, .digits = -value.u};
    } else if (type == TRACE_DOUBLE) {
        if (!isfinite(value.d))
            return stpcpy(at, isnan(value.d) ? "NaN" : value.d < 0 ? "-Inf" : "Inf");
        if (value.d == 0 && signbit(value.d))
            return stpcpy(at, "-0.0");
        number = of_magnitude(fabs(value.d));
        number.negative = value.d < 0;
    }
    number.exponent += shift;
    return put_decimal(at, number);
}

char *decimal_stored(char *at, enum trace_type type, union trace_value value)
{
    return put_shifted(at, type, value, 0);
}

char *decimal_double(char *at, double number)
{
    return decimal_stored(at, TRACE_DOUBLE, (union trace_value){.d = number});
}

char *decimal_scaled(char *at, const struct trace_metric *metric, union trace_value value)
{
    int64_t exponent = metric->exponent;
    if (exponent == 0 || (metric->base == 10 && exponent > -MOST_SHIFT && exponent < MOST_SHIFT))
        return put_shifted(at, metric->type, value, (int)exponent);
    if (metric->type != TRACE_DOUBLE && exponent > 0 && exponent < 63 &&
        value.u >> (63 - exponent) == 0)
        return decimal_unsigned(at, value.u << exponent);
    return decimal_double(at, trace_scale(metric, trace_number(metric->type, value)));
}

char *decimal_seconds(char *at, uint64_t origin, uint64_t time)
{
    bool early = time < origin;
    return put_decimal(at, (struct decimal){early, early ? origin - time : time - origin, -9});
}
