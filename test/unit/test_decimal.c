#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "export/exporter.h"

static const char *text_of(double number)
{
    static char text[DECIMAL_SIZE];
    *decimal_double(text, number) = '\0';
    return text;
}

static const char *scaled(enum value_type type, union value value, int base, int exponent)
{
    static char text[DECIMAL_SIZE];
    struct metric metric = {.type = type, .base = base, .exponent = exponent};
    *decimal_scaled(text, &metric, value) = '\0';
    return text;
}

static void assert_reads_back(double number)
{
    double read = strtod(text_of(number), NULL);
    assert_memory_equal(&read, &number, sizeof number);
}

static void doubles_read_back(void **state)
{
    unsigned short seed[3] = {1, 2, 3};
    for (int i = 0; i < 200000; i++) {
        uint64_t bits = (uint64_t)jrand48(seed) << 32 | (uint32_t)jrand48(seed);
        assert_reads_back(ldexp((double)(bits >> 11), i % 90 - 80));
        assert_reads_back((double)(bits >> (i % 40 + 20)) / pow(10, i % 13));
        double any = (union value){.u = bits}.d;
        if (i % 16 == 0 && !isnan(any))
            assert_reads_back(any);
    }
    for (int power = -70; power <= 70; power++) {
        const double edges[] = {pow(10, power), ldexp(1, power)};
        for (size_t i = 0; i < COUNT_OF(edges); i++) {
            assert_reads_back(edges[i]);
            assert_reads_back(nextafter(edges[i], 0));
            assert_reads_back(nextafter(edges[i], INFINITY));
        }
    }
}

static void doubles_are_short(void **state)
{
    assert_string_equal(text_of(0.1), "0.1");
    assert_string_equal(text_of(-42), "-42");
    assert_string_equal(text_of(1234.5678), "1234.5678");
    assert_string_equal(text_of(0.1 + 0.2), "0.30000000000000004");
    assert_string_equal(text_of(2.5e-7), "0.00000025");
    assert_string_equal(text_of(0x1p60), "1152921504606847e3");
    assert_string_equal(text_of(1e300), "1e300");
    assert_string_equal(text_of(-INFINITY), "-Inf");
    assert_string_equal(text_of(NAN), "NaN");
}

static void scaling_keeps_every_digit(void **state)
{
    union value most = {.u = UINT64_MAX}, least = {.i = INT64_MIN}, few = {.u = 1200};
    assert_string_equal(scaled(TYPE_UINT64, most, 10, -9), "18446744073.709551615");
    assert_string_equal(scaled(TYPE_INT64, least, 10, 12), "-9223372036854775808000000000000");
    assert_string_equal(scaled(TYPE_INT64, least, 10, -999), "-9223372036854775808e-999");
    assert_string_equal(scaled(TYPE_UINT64, few, 10, -2), "12");
    assert_string_equal(scaled(TYPE_UINT64, few, 10, -6), "0.0012");
    assert_string_equal(scaled(TYPE_UINT64, few, 2, 10), "1228800");
    assert_string_equal(scaled(TYPE_UINT64, few, 2, -5), "37.5");
    assert_string_equal(scaled(TYPE_INT64, (union value){.i = -3}, 2, 10), "-3072");
    assert_string_equal(scaled(TYPE_DOUBLE, (union value){.d = 0.1}, 10, -3), "0.0001");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(doubles_read_back),
        cmocka_unit_test(doubles_are_short),
        cmocka_unit_test(scaling_keeps_every_digit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
