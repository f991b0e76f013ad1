#include "base/decimal.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* `digits` times ten to the `exponent`. */
struct decimal {
    bool negative;
    uint64_t digits;
    int exponent;
    bool rounded; /* then it gets an exponent, since trailing zeros would look exact */
};

enum {
    UINT64_DIGITS = 20,
    MOST_ZEROS = 12,   /* beyond these, a number is written with an exponent */
    EXACT_POWERS = 22, /* of ten, in a double */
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
    /* The compiler inlines a memcpy of constant size. */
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

char *decimal_integer(char *at, __int128 number)
{
    unsigned __int128 magnitude = (unsigned __int128)number;
    if (number < 0) {
        *at++ = '-';
        magnitude = -magnitude;
    }
    if (magnitude <= UINT64_MAX)
        return decimal_unsigned(at, (uint64_t)magnitude);
    char text[DECIMAL_SIZE], *end = text + sizeof text, *start = end;
    for (; magnitude; magnitude /= 10)
        *--start = (char)('0' + magnitude % 10);
    return mempcpy(at, start, (size_t)(end - start));
}

char *decimal_integer_times(char *at, bool negative, uint64_t magnitude, int exponent)
{
    return put_decimal(
        at, (struct decimal){.negative = negative, .digits = magnitude, .exponent = exponent});
}

char *decimal_double_times(char *at, double value, int exponent)
{
    if (isnan(value))
        return stpcpy(at, "NaN");
    if (isinf(value))
        return stpcpy(at, value < 0 ? "-Inf" : "Inf");
    if (value == 0 && signbit(value))
        return stpcpy(at, "-0.0");
    struct decimal number = of_magnitude(fabs(value));
    number.negative = value < 0;
    number.exponent += exponent;
    return put_decimal(at, number);
}

char *decimal_double(char *at, double number)
{
    return decimal_double_times(at, number, 0);
}

char *decimal_seconds(char *at, uint64_t origin, uint64_t time)
{
    bool early = time < origin;
    return decimal_integer_times(at, early, early ? origin - time : time - origin, -9);
}
